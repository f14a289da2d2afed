---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: hostleasemachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - hostlease
    kind: HostleaseMachineTemplate
    listKind: HostleaseMachineTemplateList
    plural: hostleasemachinetemplates
    singular: hostleasemachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostleaseMachineTemplate is for MachineDeployments and control
          planes.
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
            description: HostleaseMachineTemplateSpec holds the template.
            properties:
              template:
                description: HostleaseMachineTemplateResource is what each copy starts
                  as.
                properties:
                  metadata:
                    description: TemplateMeta is given to each object that is made
                      from a template.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: HostleaseMachineSpec may be empty.
                    properties:
                      hostReuse:
                        description: HostReuse keeps a released host, with its clean.wipeDisks
                          unwiped, for this pool alone.
                        type: boolean
                      hostSelector:
                        description: HostSelector limits the Machine to Hosts with
                          matching labels.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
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
                        - message: In and NotIn need values; add one, or use Exists
                            or DoesNotExist
                          rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                            e.operator != ''In'' && e.operator != ''NotIn'' || has(e.values)
                            && size(e.values) > 0)'
                        - message: Exists and DoesNotExist take no values; remove
                            them, or use In or NotIn
                          rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                            e.operator != ''Exists'' && e.operator != ''DoesNotExist''
                            || !has(e.values) || size(e.values) == 0)'
                        - message: a key in matchExpressions is empty or too long;
                            write a label's key, such as rack or example.com/rack
                          rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                            size(e.key) > 0 && size(e.key) <= 317)'
                        - message: a key in matchLabels is one that no label can have;
                            write it like rack or example.com/rack
                          rule: '!has(self.matchLabels) || self.matchLabels.all(k,
                            k.matches(''^([a-z0-9.-]+/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$''))'
                        - message: a value in matchLabels is longer than a label's
                            63 characters; copy it from the Host
                          rule: '!has(self.matchLabels) || self.matchLabels.all(k,
                            size(self.matchLabels[k]) <= 63)'
                      image:
                        description: Image reinstalls the host. Without one it is
                          provisioned in place.
                        properties:
                          checksum:
                            description: |-
                              Checksum is the SHA-256 or SHA-512 of the file as served: its digits, sha256:HEX,
                              a line that sha256sum prints, or the URL of a checksum file, which the host fetches.
                            type: string
                          checksumType:
                            description: 'ChecksumType is Metal3''s field, and is
                              not needed: sha256, sha512 or auto.'
                            type: string
                          diskFormat:
                            description: DiskFormat is Metal3's later name for format.
                            type: string
                          format:
                            description: 'Format is Metal3''s field, and is not needed:
                              raw or qcow2. The content decides.'
                            type: string
                          size:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Size is the unpacked size. If it is given, a host with less free memory or
                              a smaller disk is passed over; else it finds out during the download.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          url:
                            description: 'URL is where the host gets it: https, http
                              or file.'
                            type: string
                        required:
                        - checksum
                        - url
                        type: object
                      minimum:
                        description: Minimum limits it to Hosts with that much hardware.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: CPU counts logical processors.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          gpus:
                            description: GPUs counts GPUs and other accelerators.
                            format: int32
                            minimum: 0
                            type: integer
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: Memory is compared with the Host's label
                              memory-gib.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        type: object
                      providerID:
                        description: ProviderID is set by the coordinator once the
                          host is provisioned.
                        maxLength: 512
                        type: string
                      spreadBy:
                        description: SpreadBy is a label of Hosts. The Machine's pool
                          spreads evenly over its values. The default is the cluster's
                          failureDomainLabel.
                        maxLength: 317
                        type: string
                    type: object
                type: object
            required:
            - template
            type: object
          status:
            description: HostleaseMachineTemplateStatus lets the autoscaler scale
              from zero.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity is the least CPU, memory, disk and GPUs among
                  the matching Hosts.
                type: object
              conditions:
                description: Conditions has Unreadable, if the template is.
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
              nodeInfo:
                description: NodeInfo describes the Nodes that a template gives.
                properties:
                  architecture:
                    description: Architecture is left out if the matching Hosts differ
                      in it.
                    type: string
                  operatingSystem:
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
