---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: hostleaseremediations.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - hostlease
    kind: HostleaseRemediation
    listKind: HostleaseRemediationList
    plural: hostleaseremediations
    singular: hostleaseremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.try
      name: Try
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HostleaseRemediation has the host of the Machine of the same name
          power-cycled. A health check of either Machine API makes it, and deletes it
          once the Node is well.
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
            description: HostleaseRemediationSpec may be empty.
            properties:
              timeoutSeconds:
                default: 600
                description: TimeoutSeconds bounds each step of a try. Make it longer
                  than a boot.
                format: int32
                minimum: 1
                type: integer
              tries:
                default: 3
                description: Tries is how many power cycles are tried before it gives
                  up.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            type: object
          status:
            description: HostleaseRemediationStatus is for people. No health check
              reads it.
            properties:
              message:
                description: Message says what it waits for, or why it gave up.
                type: string
              phase:
                description: Phase is Ignored, or the step in the Host's spec.remediation.
                type: string
              try:
                description: Try counts from 1.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
