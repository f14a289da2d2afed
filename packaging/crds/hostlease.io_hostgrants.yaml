---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hostgrants.hostlease.io
spec:
  group: hostlease.io
  names:
    categories:
    - hostlease
    kind: HostGrant
    listKind: HostGrantList
    plural: hostgrants
    singular: hostgrant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: For
      type: string
    - jsonPath: .status.usedHosts
      name: Used
      type: integer
    - jsonPath: .spec.maxHosts
      name: Max
      type: integer
    - jsonPath: .status.selectedHosts
      name: Selected
      type: integer
    - jsonPath: .spec.reserved
      name: Reserved
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HostGrant lets the Cluster API Machines of one namespace have Hosts. It counts
          only in the namespace of the Hosts.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HostGrantSpec may be changed at any time. That takes nothing
              from a running Machine.
            properties:
              hostSelector:
                description: HostSelector limits the grant to Hosts with matching
                  labels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: write each operator as In, NotIn, Exists or DoesNotExist,
                    in that letter case
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn'', ''Exists'', ''DoesNotExist''])'
                - message: In and NotIn need values; add one, or use Exists or DoesNotExist
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator != ''In'' && e.operator != ''NotIn'' || has(e.values)
                    && size(e.values) > 0)'
                - message: Exists and DoesNotExist take no values; remove them, or
                    use In or NotIn
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator != ''Exists'' && e.operator != ''DoesNotExist'' ||
                    !has(e.values) || size(e.values) == 0)'
                - message: a key in matchExpressions is empty or too long; write a
                    label's key, such as rack or example.com/rack
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    size(e.key) > 0 && size(e.key) <= 317)'
                - message: a key in matchLabels is one that no label can have; write
                    it like rack or example.com/rack
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, k.matches(''^([a-z0-9.-]+/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$''))'
                - message: a value in matchLabels is longer than a label's 63 characters;
                    copy it from the Host
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, size(self.matchLabels[k])
                    <= 63)'
                - message: matchLabels is empty, as when a label has no value, and
                    would select every Host; write the value, or leave matchLabels
                    out
                  rule: '!has(self.matchLabels) || size(self.matchLabels) > 0'
              inPlaceReuse:
                description: InPlaceReuse lets these Hosts pass, with no reinstall,
                  to and from other namespaces whose grants say the same.
                type: boolean
              maxHosts:
                description: MaxHosts is how many the namespace may hold. A host counts
                  until it is clean, and while it keeps a pool's data.
                format: int32
                minimum: 0
                type: integer
              namespace:
                description: Namespace has the Machines.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              reserved:
                description: Reserved keeps these Hosts from every namespace that
                  has no reserving grant for them.
                type: boolean
            required:
            - namespace
            type: object
          status:
            description: HostGrantStatus shows the grant's use.
            properties:
              conditions:
                description: Conditions has Accepted.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              selectedHosts:
                description: SelectedHosts is how many Hosts the selector matches.
                format: int32
                type: integer
              usedHosts:
                description: UsedHosts is what counts against maxHosts.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
