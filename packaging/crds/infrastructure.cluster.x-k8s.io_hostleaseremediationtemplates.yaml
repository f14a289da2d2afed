---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hostleaseremediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - hostlease
    kind: HostleaseRemediationTemplate
    listKind: HostleaseRemediationTemplateList
    plural: hostleaseremediationtemplates
    singular: hostleaseremediationtemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostleaseRemediationTemplate is for MachineHealthChecks.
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
            default: {}
            description: HostleaseRemediationTemplateSpec holds the template.
            properties:
              template:
                default: {}
                description: HostleaseRemediationTemplateResource is what each copy
                  starts as.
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
                    description: HostleaseRemediationSpec may be empty.
                    properties:
                      timeoutSeconds:
                        default: 600
                        description: TimeoutSeconds bounds each step of a try. Make
                          it longer than a boot.
                        format: int32
                        minimum: 1
                        type: integer
                      tries:
                        default: 3
                        description: Tries is how many power cycles are tried before
                          it gives up.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
