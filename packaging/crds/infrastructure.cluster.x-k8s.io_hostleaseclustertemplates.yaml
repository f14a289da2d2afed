---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: hostleaseclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - hostlease
    kind: HostleaseClusterTemplate
    listKind: HostleaseClusterTemplateList
    plural: hostleaseclustertemplates
    singular: hostleaseclustertemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostleaseClusterTemplate is for ClusterClasses.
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
            description: HostleaseClusterTemplateSpec holds the template.
            properties:
              template:
                description: HostleaseClusterTemplateResource is what each copy starts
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
                    description: HostleaseClusterSpec may be empty.
                    properties:
                      controlPlaneEndpoint:
                        description: ControlPlaneEndpoint is needed unless the Cluster
                          or its control plane gives one.
                        properties:
                          host:
                            maxLength: 512
                            minLength: 1
                            type: string
                          port:
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - host
                        - port
                        type: object
                      controlPlaneHostSelector:
                        description: |-
                          ControlPlaneHostSelector should equal the control plane's hostSelector. Only failure
                          domains with a matching Host are offered to the control plane; without it, all are.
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
                      failureDomainLabel:
                        description: FailureDomainLabel names a label of Hosts. Each
                          of its values is a failure domain.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                    type: object
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
