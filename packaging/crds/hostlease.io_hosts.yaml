---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: hosts.hostlease.io
spec:
  group: hostlease.io
  names:
    categories:
    - hostlease
    kind: Host
    listKind: HostList
    plural: hosts
    singular: host
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.binding.machine.name
      name: Machine
      type: string
    - jsonPath: .status.conditions[?(@.type=="AgentConnected")].reason
      name: Agent
      type: string
    - jsonPath: .status.power
      name: Power
      type: string
    - jsonPath: .spec.cordoned
      name: Cordoned
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Fenceable")].status
      name: Fenceable
      priority: 1
      type: string
    - jsonPath: .spec.binding.machine.namespace
      name: Team
      priority: 1
      type: string
    - jsonPath: .status.addresses[0]
      name: Address
      priority: 1
      type: string
    - jsonPath: .spec.binding.cluster
      name: Cluster
      priority: 1
      type: string
    - jsonPath: .status.agentVersion
      name: Version
      priority: 1
      type: string
    - jsonPath: .metadata.labels.hardware\.hostlease\.io/cpus
      name: CPUs
      priority: 1
      type: string
    - jsonPath: .metadata.labels.hardware\.hostlease\.io/memory-gib
      name: Memory-GiB
      priority: 1
      type: string
    - jsonPath: .metadata.labels.hardware\.hostlease\.io/gpus
      name: GPUs
      priority: 1
      type: string
    - jsonPath: .metadata.labels.hardware\.hostlease\.io/model
      name: Model
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].message
      name: Detail
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Host is a server's permission to take part. Its name is the agent's name and
          the name of its Node.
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
            description: |-
              HostSpec may be empty. It holds all that must outlive a backup or a move,
              which drop the status.
            properties:
              binding:
                description: Binding is the Machine that the host works for. The coordinator
                  owns it.
                properties:
                  cluster:
                    description: |-
                      Cluster names the Cluster API Cluster that gets the Node. If it is empty,
                      the Node is in the Host's own cluster.
                    maxLength: 253
                    type: string
                  eraseSeconds:
                    description: |-
                      EraseSeconds is the host's estimate of how long it erases its disks, if the
                      Machine has an image. The agent is silent for that time.
                    format: int64
                    type: integer
                  id:
                    description: ID is random, and the last part of the Machine's
                      providerID.
                    maxLength: 64
                    pattern: ^[a-z0-9-]+$
                    type: string
                  inPlaceAfter:
                    description: InPlaceAfter is another namespace from which the
                      grants let the host pass with no reinstall.
                    properties:
                      namespace:
                        description: Namespace is empty for the Host's own, and "*"
                          if it is not known.
                        maxLength: 63
                        type: string
                    type: object
                  keepFor:
                    description: KeepFor is the pool that gets the host next, if the
                      Machine has hostReuse.
                    type: string
                  machine:
                    description: Machine holds the binding.
                    properties:
                      id:
                        description: ID is the value of its annotation hostlease.io/machine-id.
                        maxLength: 64
                        minLength: 1
                        type: string
                      kind:
                        description: Kind is the kind and API group of the object
                          that holds the binding.
                        enum:
                        - Machine.machine.openshift.io
                        - HostleaseMachine.infrastructure.cluster.x-k8s.io
                        type: string
                      name:
                        description: Name is that object's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace is that object's namespace, if it is
                          not the Host's own.
                        maxLength: 63
                        type: string
                    required:
                    - id
                    - kind
                    - name
                    type: object
                  node:
                    description: Node is set if the Node was adopted, and so was there
                      before the binding.
                    properties:
                      name:
                        description: Name need not be the Host's.
                        maxLength: 253
                        minLength: 1
                        type: string
                      providerID:
                        description: ProviderID is the one that the Node had, if any.
                        maxLength: 512
                        type: string
                    required:
                    - name
                    type: object
                  provisional:
                    description: Provisional is set until the reservation is known
                      to be within its grant's maxHosts. No Machine commits to it
                      before.
                    type: boolean
                  stage:
                    description: Stage is Reserved, then Bound, then Releasing.
                    enum:
                    - Reserved
                    - Bound
                    - Releasing
                    type: string
                required:
                - id
                - machine
                - stage
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a binding cannot be changed
                  rule: self.id == oldSelf.id && self.machine == oldSelf.machine
                - message: a binding's Node cannot be changed
                  rule: has(self.node) == has(oldSelf.node) && (!has(self.node) ||
                    self.node == oldSelf.node)
                - message: a binding's stage only moves forward
                  rule: self.stage == oldSelf.stage || oldSelf.stage == 'Reserved'
                    || self.stage == 'Releasing'
              bios:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  BIOS has wanted settings. A free host applies them with one reboot, and takes
                  no Machine until they hold. It is no place for passwords.
                maxProperties: 512
                type: object
              biosOrder:
                description: BIOSOrder says whether spec.bios may cost a reboot. The
                  coordinator writes it, and an operator may set its state.
                properties:
                  digest:
                    description: Digest stands for spec.bios as it was last seen.
                    maxLength: 64
                    type: string
                  hostUID:
                    description: HostUID is the Host's own, so that a restored copy
                      orders nothing.
                    type: string
                  serial:
                    description: Serial rises with each change. The agent remembers
                      it, which shows a restore of the cluster's etcd.
                    format: int64
                    minimum: 1
                    type: integer
                  state:
                    description: |-
                      State is Held for settings that came with a restored or replaced Host. Set Ordered to
                      have them applied in turn, or Applying to have them applied at once.
                    enum:
                    - Held
                    - Ordered
                    - Next
                    - Applying
                    type: string
                required:
                - hostUID
                - serial
                - state
                type: object
              bmc:
                description: BMC gives fencers an entry for this host, with credentials
                  from a Secret.
                properties:
                  address:
                    description: Address is such as redfish://10.0.0.5 or ipmi://10.0.0.5.
                    maxLength: 512
                    minLength: 1
                    type: string
                  credentialsName:
                    description: |-
                      CredentialsName names a Secret in the Host's namespace, with the keys username
                      and password. Its key ca.crt may hold the BMC's certificate or its CA.
                    maxLength: 253
                    minLength: 1
                    type: string
                  disableCertificateVerification:
                    description: |-
                      DisableCertificateVerification sends the password to whoever answers at the address.
                      It is refused if the Secret has ca.crt.
                    type: boolean
                  fencerSelector:
                    description: |-
                      FencerSelector says which of the Hosts with spec.fencer get the credentials.
                      Without it none does, and {} selects them all.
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
                required:
                - address
                - credentialsName
                type: object
              cordoned:
                description: Cordoned keeps the host from taking a Machine. It keeps
                  the one it has.
                type: boolean
              deletion:
                description: Deletion says what the Host's deletion does. The coordinator
                  owns it.
                properties:
                  eraseID:
                    description: EraseID names the order of host retire --erase. It
                      counts only with the mode Retire.
                    maxLength: 64
                    type: string
                  hostUID:
                    description: HostUID is the Host's own, so that a restored copy
                      orders nothing.
                    type: string
                  mode:
                    description: Mode is Wait once the host was heard after the deletion.
                      The command host retire sets Retire or Force.
                    enum:
                    - Wait
                    - Retire
                    - Force
                    type: string
                required:
                - hostUID
                - mode
                type: object
              enrollmentID:
                description: |-
                  EnrollmentID is named by the host's certificate, which is refused without
                  it. The commands enroll and host approve set it.
                maxLength: 64
                type: string
              fencer:
                description: |-
                  Fencer has the coordinator believe this host's agent about the power of
                  the hosts on its fence list.
                type: boolean
              fencing:
                description: Fencing records what fencers were told to do to this
                  host. The coordinator owns it.
                properties:
                  last:
                    description: Last is the latest attempt that was closed.
                    properties:
                      action:
                        description: Action is what to do.
                        enum:
                        - Clean
                        - CleanKeepingData
                        - PowerOn
                        - PowerOff
                        - PowerCycle
                        - Shutdown
                        - Install
                        type: string
                      cause:
                        description: Cause names the request, the remediation or the
                          release behind it.
                        type: string
                      endedAt:
                        description: EndedAt is when it was closed.
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                        type: string
                      fencer:
                        description: Fencer is the Host whose agent gets the order.
                        type: string
                      id:
                        description: ID is random.
                        type: string
                      instance:
                        description: Instance names that agent's process. No later
                          one is sent the order.
                        type: string
                      message:
                        description: Message is the cause of a failure.
                        type: string
                      startedAt:
                        description: StartedAt is when it was recorded.
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                        type: string
                      state:
                        description: State is Done, once the BMC has confirmed it;
                          else Failed or Unconfirmed.
                        type: string
                    required:
                    - action
                    - cause
                    - fencer
                    - id
                    - instance
                    - startedAt
                    type: object
                  open:
                    description: |-
                      Open are the attempts that their fencers have yet to close. Each may still
                      cut the power, so the host takes no new Machine meanwhile.
                    items:
                      description: Attempt is one order to one fencer.
                      properties:
                        action:
                          description: Action is what to do.
                          enum:
                          - Clean
                          - CleanKeepingData
                          - PowerOn
                          - PowerOff
                          - PowerCycle
                          - Shutdown
                          - Install
                          type: string
                        cause:
                          description: Cause names the request, the remediation or
                            the release behind it.
                          type: string
                        endedAt:
                          description: EndedAt is when it was closed.
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                          type: string
                        fencer:
                          description: Fencer is the Host whose agent gets the order.
                          type: string
                        id:
                          description: ID is random.
                          type: string
                        instance:
                          description: Instance names that agent's process. No later
                            one is sent the order.
                          type: string
                        message:
                          description: Message is the cause of a failure.
                          type: string
                        startedAt:
                          description: StartedAt is when it was recorded.
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                          type: string
                        state:
                          description: State is Done, once the BMC has confirmed it;
                            else Failed or Unconfirmed.
                          type: string
                      required:
                      - action
                      - cause
                      - fencer
                      - id
                      - instance
                      - startedAt
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              ignoreBMCHealth:
                description: |-
                  IgnoreBMCHealth lets the host take a Machine although its BMC reports a
                  critical fault.
                type: boolean
              installation:
                description: Installation is the latest install, with its steps. The
                  coordinator owns it.
                properties:
                  disk:
                    description: Disk is the one that the server has chosen.
                    type: string
                  disks:
                    description: Disks are all that the server has, if it has given
                      up.
                    items:
                      description: FoundDisk has what spec.systemDisk can choose a
                        disk by.
                      properties:
                        model:
                          type: string
                        name:
                          type: string
                        rotational:
                          type: boolean
                        serial:
                          type: string
                        sizeBytes:
                          format: int64
                          type: integer
                        wwn:
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  endedAt:
                    description: EndedAt is when it was done, or failed.
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                    type: string
                  eraseSeconds:
                    description: EraseSeconds is the server's estimate of how long
                      it erases that disk.
                    format: int64
                    type: integer
                  hostUID:
                    description: HostUID is the Host's own, so that a restored copy
                      orders nothing.
                    type: string
                  id:
                    description: ID is random, and is also that of its attempt in
                      spec.fencing.
                    type: string
                  imageKey:
                    description: ImageKey is the public key to which the command seals
                      the image.
                    type: string
                  keeps:
                    description: Keeps is what passes from a rescued host to its new
                      system.
                    properties:
                      keptFor:
                        description: KeptFor is the pool whose data they hold.
                        type: string
                      lastTenant:
                        description: LastTenant is set unless they are known to be
                          clean.
                        properties:
                          namespace:
                            description: Namespace is empty for the Host's own, and
                              "*" if it is not known.
                            maxLength: 63
                            type: string
                        type: object
                      wipeDisks:
                        description: WipeDisks are the old system's clean.wipeDisks.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  manual:
                    description: Manual is the request's.
                    type: boolean
                  message:
                    description: Message is the cause of a failure.
                    type: string
                  network:
                    description: Network is spec.network as of the order.
                    properties:
                      address:
                        description: Address has a prefix length, as in 192.0.2.7/24.
                          Without one, DHCP is asked.
                        maxLength: 64
                        type: string
                      bondMode:
                        description: BondMode makes a bond of the cards.
                        enum:
                        - active-backup
                        - 802.3ad
                        type: string
                      dns:
                        description: DNS are the addresses of name servers.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 3
                        type: array
                        x-kubernetes-list-type: atomic
                      gateway:
                        description: Gateway is the default route's.
                        maxLength: 64
                        type: string
                      macs:
                        description: MACs name one card, or the members of a bond.
                          Without any, each card is tried.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: atomic
                      mtu:
                        description: MTU is the card's own, unless it is set.
                        format: int32
                        maximum: 65535
                        minimum: 1280
                        type: integer
                      vlan:
                        description: VLAN is the tag, if there is one.
                        format: int32
                        maximum: 4094
                        minimum: 1
                        type: integer
                    type: object
                  replaces:
                    description: Replaces is the enrolment that the Host had at the
                      order.
                    type: string
                  requestID:
                    description: RequestID is that of the request behind it.
                    type: string
                  serial:
                    description: Serial is spec.serial as of the order.
                    type: string
                  server:
                    description: Server is the one that has spent the ticket.
                    properties:
                      enrollmentID:
                        description: EnrollmentID is what its certificate names.
                        type: string
                      fingerprint:
                        description: Fingerprint is the SHA-256 of the new system's
                          public key.
                        type: string
                      identity:
                        description: Identity is what the server says of itself.
                        properties:
                          boardSerial:
                            type: string
                          machineID:
                            type: string
                          serial:
                            type: string
                          uuid:
                            type: string
                        type: object
                      journalID:
                        description: JournalID is the new system's.
                        type: string
                    required:
                    - enrollmentID
                    - fingerprint
                    - identity
                    - journalID
                    type: object
                  state:
                    description: State is Running, Done or Failed.
                    type: string
                  steps:
                    description: Steps are those that have begun.
                    items:
                      description: InstallStep is one step, with its start.
                      properties:
                        name:
                          description: Name is Ordered, BuildingMedium, InsertingMedium,
                            Booting, Downloading, Downloaded, Writing or Rebooting.
                          maxLength: 32
                          type: string
                        startedAt:
                          description: StartedAt is when the coordinator heard of
                            it.
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                          type: string
                      required:
                      - name
                      - startedAt
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  systemDisk:
                    description: SystemDisk is spec.systemDisk as of the order.
                    properties:
                      deviceName:
                        description: DeviceName is a name such as /dev/sda, which
                          may change with each boot.
                        maxLength: 256
                        type: string
                      minSizeGigabytes:
                        description: MinSizeGigabytes is in GiB.
                        format: int32
                        minimum: 1
                        type: integer
                      model:
                        description: Model is a part of the disk's model.
                        maxLength: 256
                        type: string
                      rotational:
                        description: Rotational tells a spinning disk from a solid
                          one.
                        type: boolean
                      serialNumber:
                        description: SerialNumber is the disk's own.
                        maxLength: 256
                        type: string
                      wwn:
                        description: WWN is the disk's world wide name.
                        maxLength: 256
                        type: string
                    type: object
                required:
                - hostUID
                - id
                - requestID
                - serial
                - state
                - steps
                - systemDisk
                type: object
                x-kubernetes-map-type: atomic
              journalID:
                description: |-
                  JournalID pins the agent's journal. The coordinator sets it at first
                  contact; an agent with another journal is quarantined.
                maxLength: 64
                type: string
              lastKnown:
                description: LastKnown is what the host last said of itself, for when
                  it is off. The coordinator owns it.
                properties:
                  bootstrap:
                    description: Bootstrap is how the host's latest Machine fared.
                    properties:
                      bindingID:
                        description: BindingID is that of the latest Machine.
                        maxLength: 64
                        type: string
                      digest:
                        description: Digest is equal for Machines of one namespace
                          with the same image, version and data, join tokens aside.
                        maxLength: 64
                        type: string
                      failures:
                        description: Failures end with a success, other data or the
                          command host clean.
                        properties:
                          cause:
                            description: Cause is the last one's.
                            maxLength: 1024
                            type: string
                          count:
                            description: Count is how many.
                            format: int32
                            type: integer
                          heldBack:
                            description: HeldBack quarantines the host.
                            type: boolean
                          since:
                            description: Since is when the first was released.
                            pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                            type: string
                        required:
                        - cause
                        - count
                        - since
                        type: object
                      startedAt:
                        description: StartedAt is when the Host was bound.
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                        type: string
                      succeededAt:
                        description: SucceededAt is set at the release of a Machine
                          that got its Node.
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                        type: string
                    required:
                    - bindingID
                    - digest
                    - startedAt
                    type: object
                  identity:
                    description: Identity is what a fencer's BMC must match.
                    properties:
                      boardSerial:
                        type: string
                      machineID:
                        type: string
                      serial:
                        type: string
                      uuid:
                        type: string
                    type: object
                  keptFor:
                    description: KeptFor is the pool whose data the host holds.
                    type: string
                  lastTenant:
                    description: LastTenant is set once a Machine has run on the host.
                    properties:
                      namespace:
                        description: Namespace is empty for the Host's own, and "*"
                          if it is not known.
                        maxLength: 63
                        type: string
                    type: object
                  offer:
                    description: Offer is set if the host was clean when it was last
                      free.
                    properties:
                      checksumURLs:
                        description: ChecksumURLs says that the agent fetches an image's
                          checksum file.
                        type: boolean
                      formats:
                        description: Formats are the kinds of bootstrap data.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      holdsBMCPasswords:
                        description: HoldsBMCPasswords keeps the host from every other
                          namespace.
                        type: boolean
                      imageDiskBytes:
                        format: int64
                        type: integer
                      imageMemoryBytes:
                        format: int64
                        type: integer
                      imageOnly:
                        description: ImageOnly says that its system came from an earlier
                          Machine's image, so that it takes only Machines with one.
                        type: boolean
                      recordsTenant:
                        description: RecordsTenant says that the agent keeps its last
                          Machine's namespace. Only then may another namespace have
                          the host.
                        type: boolean
                    type: object
                  secureErase:
                    description: SecureErase says that clean.erase is secure, which
                      a rescue passes on too.
                    type: boolean
                  wipeDisks:
                    description: WipeDisks are the agent's clean.wipeDisks, which
                      a rescue spares and passes on.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-map-type: atomic
              maintenance:
                description: |-
                  Maintenance holds health checks off, drains the Node, and keeps the host from
                  taking a Machine. The commands host maintain and host resume set and remove it.
                properties:
                  reason:
                    description: Reason tells others why.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - reason
                type: object
              network:
                description: Network is for an install. Without it, DHCP is asked
                  on each card.
                properties:
                  address:
                    description: Address has a prefix length, as in 192.0.2.7/24.
                      Without one, DHCP is asked.
                    maxLength: 64
                    type: string
                  bondMode:
                    description: BondMode makes a bond of the cards.
                    enum:
                    - active-backup
                    - 802.3ad
                    type: string
                  dns:
                    description: DNS are the addresses of name servers.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: atomic
                  gateway:
                    description: Gateway is the default route's.
                    maxLength: 64
                    type: string
                  macs:
                    description: MACs name one card, or the members of a bond. Without
                      any, each card is tried.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  mtu:
                    description: MTU is the card's own, unless it is set.
                    format: int32
                    maximum: 65535
                    minimum: 1280
                    type: integer
                  vlan:
                    description: VLAN is the tag, if there is one.
                    format: int32
                    maximum: 4094
                    minimum: 1
                    type: integer
                type: object
              remediation:
                description: Remediation is the power cycle that a health check has
                  asked for. The coordinator owns it.
                properties:
                  bindingID:
                    description: BindingID is the binding that it was made under.
                    type: string
                  id:
                    description: ID names this try's power orders.
                    type: string
                  message:
                    description: Message is what went wrong last.
                    type: string
                  node:
                    description: Node is how the Node stood then. A change of it needs
                      no clock to be seen.
                    type: string
                  since:
                    description: Since is when the step began.
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]
                    type: string
                  source:
                    description: Source names the request.
                    type: string
                  step:
                    description: Step is Restarting, PoweringOff, Fenced, PoweringOn,
                      WaitingForNode, Recovered or GaveUp.
                    type: string
                  try:
                    description: Try counts from 1. It is 0 if there was nothing to
                      try.
                    format: int32
                    type: integer
                required:
                - bindingID
                - id
                - since
                - source
                - step
                - try
                type: object
              request:
                description: |-
                  Request is an operator's one-shot order. The coordinator removes it once
                  status.lastRequest has the outcome.
                properties:
                  action:
                    description: Action is what to do.
                    enum:
                    - Clean
                    - CleanKeepingData
                    - PowerOn
                    - PowerOff
                    - PowerCycle
                    - Shutdown
                    - Install
                    type: string
                  bindingID:
                    description: |-
                      BindingID must equal spec.binding.id, or be empty on a Host without a
                      binding. It keeps a request from hitting a later tenant.
                    maxLength: 64
                    type: string
                  id:
                    description: ID is any text that no earlier request to this Host
                      has used.
                    maxLength: 64
                    minLength: 1
                    type: string
                  install:
                    description: Install goes with that action. Removing the request
                      ends an install that is not writing yet.
                    properties:
                      eraseDisks:
                        description: EraseDisks are the serial numbers or WWNs of
                          other disks, which are erased whole.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      format:
                        description: Format is what the image's first boot reads.
                        enum:
                        - cloud-config
                        - ignition
                        type: string
                      hostUID:
                        description: HostUID is the Host's own, so that a restored
                          copy orders nothing.
                        maxLength: 64
                        type: string
                      installationID:
                        description: |-
                          InstallationID confirms spec.installation, which starts only then. The command
                          writes it once, so a snapshot from before starts nothing.
                        maxLength: 64
                        type: string
                      manual:
                        description: Manual says that the operator boots the server,
                          and no fencer does.
                        type: boolean
                      sealedImage:
                        description: SealedImage comes with InstallationID. It has
                          the image's URL and checksum, sealed to the installation's
                          imageKey.
                        format: byte
                        type: string
                    required:
                    - format
                    - hostUID
                    type: object
                  requestedAt:
                    description: RequestedAt is when the request was made.
                    format: date-time
                    type: string
                required:
                - action
                - id
                - requestedAt
                type: object
              revision:
                description: |-
                  Revision rises with each change to what the coordinator owns. The API server
                  refuses any other change to that, such as by 'kubectl replace'.
                format: int64
                maximum: 9007199254740991
                minimum: 1
                type: integer
              serial:
                description: Serial is the server's serial number. An install writes
                  nothing unless the BMC and the server both show it.
                maxLength: 128
                type: string
              systemDisk:
                description: SystemDisk is the disk that an install overwrites.
                properties:
                  deviceName:
                    description: DeviceName is a name such as /dev/sda, which may
                      change with each boot.
                    maxLength: 256
                    type: string
                  minSizeGigabytes:
                    description: MinSizeGigabytes is in GiB.
                    format: int32
                    minimum: 1
                    type: integer
                  model:
                    description: Model is a part of the disk's model.
                    maxLength: 256
                    type: string
                  rotational:
                    description: Rotational tells a spinning disk from a solid one.
                    type: boolean
                  serialNumber:
                    description: SerialNumber is the disk's own.
                    maxLength: 256
                    type: string
                  wwn:
                    description: WWN is the disk's world wide name.
                    maxLength: 256
                    type: string
                type: object
              variables:
                additionalProperties:
                  type: string
                description: |-
                  Variables are for the templates in bootstrap data, as ds.meta_data.KEY.
                  They are read when the host gets its Machine, and are no place for secrets.
                maxProperties: 128
                type: object
                x-kubernetes-validations:
                - message: the providerID is Hostlease's own, by which it finds the
                    Node; remove that variable
                  rule: '!(''providerid'' in self || ''provider_id'' in self || ''provider-id''
                    in self)'
            type: object
            x-kubernetes-validations:
            - message: a Bound binding cannot be removed; it ends with its Machine
              rule: '!has(oldSelf.binding) || has(self.binding) || oldSelf.binding.stage
                != ''Bound'''
            - message: enrollmentID, journalID, binding, fencing, remediation, lastKnown,
                deletion and revision are the coordinator's, and this edit would drop
                or change them. Use 'kubectl apply' with a manifest that leaves them
                out, or this release of 'hostlease-coordinator'
              rule: '!has(oldSelf.revision) || has(self.revision) && (self.revision
                > oldSelf.revision || self.revision == oldSelf.revision && (has(self.enrollmentID)
                ? has(oldSelf.enrollmentID) && self.enrollmentID == oldSelf.enrollmentID
                : !has(oldSelf.enrollmentID)) && (has(self.journalID) ? has(oldSelf.journalID)
                && self.journalID == oldSelf.journalID : !has(oldSelf.journalID))
                && (has(self.binding) ? has(oldSelf.binding) && self.binding == oldSelf.binding
                : !has(oldSelf.binding)) && (has(self.fencing) ? has(oldSelf.fencing)
                && self.fencing == oldSelf.fencing : !has(oldSelf.fencing)) && (has(self.remediation)
                ? has(oldSelf.remediation) && self.remediation == oldSelf.remediation
                : !has(oldSelf.remediation)) && (has(self.lastKnown) ? has(oldSelf.lastKnown)
                && self.lastKnown == oldSelf.lastKnown : !has(oldSelf.lastKnown))
                && (has(self.deletion) ? has(oldSelf.deletion) && self.deletion ==
                oldSelf.deletion : !has(oldSelf.deletion)))'
            - message: installation is the coordinator's, and this edit would drop
                or change it. Use 'kubectl apply' with a manifest that leaves it out,
                or this release of 'hostlease-coordinator'
              rule: '!has(oldSelf.revision) || !has(self.revision) || self.revision
                != oldSelf.revision || (has(self.installation) ? has(oldSelf.installation)
                && self.installation == oldSelf.installation : !has(oldSelf.installation))'
          status:
            description: HostStatus is rebuilt from the spec and the agent's report,
              and has one writer.
            properties:
              addresses:
                description: Addresses are the host's IP addresses, the Node's first.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              agentVersion:
                description: AgentVersion is the release of the agent that reported
                  last.
                type: string
              bmc:
                description: BMC is what the host's own BMC last said.
                properties:
                  health:
                    description: Health is OK, Warning or Critical.
                    type: string
                  manufacturer:
                    type: string
                  model:
                    type: string
                  serial:
                    type: string
                  uuid:
                    type: string
                type: object
              certificateExpires:
                description: CertificateExpires is when the host must have renewed
                  its certificate.
                format: date-time
                type: string
              cleaning:
                description: Cleaning is what the agent's config makes of a release.
                properties:
                  hook:
                    description: Hook is the deprovision hook.
                    type: string
                  keepPaths:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  paths:
                    description: Paths and KeepPaths are given only while somebody
                      else's kubelet uses the host.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  reboot:
                    description: Reboot says that every cleaning ends in a reboot,
                      or that the one under way does.
                    type: boolean
                  wipeDisks:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditions:
                description: Conditions say what the Host waits for, and what ends
                  the wait.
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
              erasure:
                description: Erasure is what the agent says of secure erases.
                properties:
                  disks:
                    description: Disks are those that the last cleaning, or host retire
                      --erase, erased securely and verified.
                    items:
                      description: ErasedDisk is one secure erase.
                      properties:
                        duration:
                          description: Duration includes the verification.
                          type: string
                        finishedAt:
                          description: FinishedAt is by the host's clock.
                          format: date-time
                          type: string
                        method:
                          description: Method is NVMeCryptoFormat, NVMeCryptoSanitize,
                            NVMeBlockSanitize, NVMeFormat or Overwrite.
                          type: string
                        name:
                          description: Name is the entry of clean.wipeDisks.
                          type: string
                      required:
                      - duration
                      - method
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  running:
                    description: Running says that clean.wipeDisks are being erased.
                    type: boolean
                  secure:
                    description: Secure says that clean.erase is secure, which a rescue
                      passes on.
                    type: boolean
                  systemDisks:
                    description: SystemDisks are what host retire --erase would erase
                      besides clean.wipeDisks.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              foreignBoards:
                description: ForeignBoards are the fingerprints of mainboards that
                  fencers found at the BMC while the agent ran on another. They cannot
                  be approved.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              gateURLs:
                description: GateURLs are the addresses of the gate that the agent
                  has learnt and stored.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              identity:
                description: Identity is what the server last said of itself. A fencer's
                  BMC and an adopted Node must match it.
                properties:
                  boardSerial:
                    type: string
                  machineID:
                    type: string
                  serial:
                    type: string
                  uuid:
                    type: string
                type: object
              inventory:
                description: Inventory is the hardware and system that the agent found.
                properties:
                  accelerators:
                    description: Accelerators are GPUs and other processing accelerators.
                    items:
                      description: Accelerator is a GPU or another processing accelerator.
                      properties:
                        address:
                          description: Address is on the PCI bus, as in 0000:3b:00.0.
                          type: string
                        id:
                          description: ID is the vendor's and the device's, as in
                            10de:2330.
                          type: string
                        model:
                          description: Model is from the host's pci.ids, or else the
                            ID.
                          type: string
                      required:
                      - address
                      - id
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  architecture:
                    type: string
                  cpuModel:
                    type: string
                  cpus:
                    description: CPUs counts hardware threads.
                    format: int32
                    type: integer
                  disks:
                    items:
                      description: Disk is a physical block device.
                      properties:
                        model:
                          type: string
                        name:
                          type: string
                        rotational:
                          type: boolean
                        serial:
                          type: string
                        size:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  ephemeralStorage:
                    anyOf:
                    - type: integer
                    - type: string
                    description: EphemeralStorage is the size of the file system that
                      holds the kubelet's folder.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  firmware:
                    description: Firmware has the BIOS's version, and up to 63 more
                      from the host's own Redfish BMC.
                    items:
                      description: Firmware is one part's.
                      properties:
                        name:
                          type: string
                        version:
                          type: string
                      required:
                      - name
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  kernel:
                    type: string
                  manufacturer:
                    type: string
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  model:
                    type: string
                  nics:
                    items:
                      description: NIC is a physical network interface.
                      properties:
                        mac:
                          type: string
                        name:
                          type: string
                        speedMbps:
                          description: SpeedMbps is the link's when the agent started.
                            It is left out if the link was down.
                          format: int32
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  os:
                    type: string
                  secureBoot:
                    description: SecureBoot is Enabled or Disabled for the current
                      boot.
                    type: string
                  serial:
                    type: string
                  uuid:
                    type: string
                type: object
              keptFor:
                description: KeptFor is the pool whose data the host holds.
                type: string
              lastRequest:
                description: LastRequest is how the latest spec.request stands.
                properties:
                  action:
                    description: Action is the request's.
                    enum:
                    - Clean
                    - CleanKeepingData
                    - PowerOn
                    - PowerOff
                    - PowerCycle
                    - Shutdown
                    - Install
                    type: string
                  id:
                    description: ID is the request's.
                    type: string
                  message:
                    description: Message gives the cause of a wait, a refusal or a
                      failure.
                    type: string
                  state:
                    description: State is Pending, Running, Done, Failed, Refused,
                      Expired or Unconfirmed.
                    type: string
                required:
                - action
                - id
                - state
                type: object
              leftovers:
                description: Leftovers are what cleaning could not undo, such as a
                  Pod's writable hostPath. They block nothing.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              offer:
                description: Offer is set if the host was clean and free at its last
                  word, so that it can be woken.
                properties:
                  checksumURLs:
                    description: ChecksumURLs says that the agent fetches an image's
                      checksum file.
                    type: boolean
                  formats:
                    description: Formats are the kinds of bootstrap data.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  holdsBMCPasswords:
                    description: HoldsBMCPasswords keeps the host from every other
                      namespace.
                    type: boolean
                  imageDiskBytes:
                    format: int64
                    type: integer
                  imageMemoryBytes:
                    format: int64
                    type: integer
                  imageOnly:
                    description: ImageOnly says that its system came from an earlier
                      Machine's image, so that it takes only Machines with one.
                    type: boolean
                  recordsTenant:
                    description: RecordsTenant says that the agent keeps its last
                      Machine's namespace. Only then may another namespace have the
                      host.
                    type: boolean
                type: object
              pendingBoards:
                description: PendingBoards are mainboards that wait for 'host approve'.
                items:
                  description: PendingBoard is a mainboard that may have replaced
                    the one in status.identity.
                  properties:
                    address:
                      description: Address is where an agent on it asks from, with
                        the Host's key.
                      type: string
                    fencer:
                      description: Fencer is set instead if only the BMC in that fencer's
                        entry reports it.
                      type: string
                    fingerprint:
                      description: Fingerprint names it to 'host approve'.
                      type: string
                    identity:
                      description: Identity is what its firmware or its BMC says.
                      properties:
                        boardSerial:
                          type: string
                        machineID:
                          type: string
                        serial:
                          type: string
                        uuid:
                          type: string
                      type: object
                    replaced:
                      description: Replaced says that it is the board that the last
                        approval replaced.
                      type: boolean
                    sku:
                      description: SKU is where Dell's BMCs keep the serial number.
                      type: string
                  required:
                  - fingerprint
                  - identity
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              pendingKeys:
                description: PendingKeys wait for 'host approve'.
                items:
                  description: |-
                    PendingKey is a key that our CA signed for this Host's name, and that knocks
                    while the Host names no enrolment.
                  properties:
                    address:
                      description: Address is where it knocks from.
                      type: string
                    enrollmentID:
                      description: EnrollmentID is what its certificate names.
                      type: string
                    fingerprint:
                      description: Fingerprint is the SHA-256 of its public key.
                      type: string
                    identity:
                      description: Identity is what the server says of itself.
                      properties:
                        boardSerial:
                          type: string
                        machineID:
                          type: string
                        serial:
                          type: string
                        uuid:
                          type: string
                      type: object
                  required:
                  - enrollmentID
                  - fingerprint
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              phase:
                description: Phase sums up the conditions.
                enum:
                - Pending
                - Enrolled
                - Available
                - InUse
                - Provisioning
                - Provisioned
                - Failed
                - Unreachable
                - Deprovisioning
                - Lost
                - Quarantined
                - "Off"
                - Maintenance
                - Installing
                type: string
              power:
                description: Power is On, Off, OffUnconfirmed or Unknown. Only a BMC's
                  word makes it Off.
                type: string
              step:
                description: Step is what the host is at, once that has lasted 15
                  seconds.
                properties:
                  name:
                    description: Name is in the agent's words.
                    type: string
                  over:
                    description: Over is how long it has run at least. It is written
                      each time that it has doubled.
                    type: string
                  startedAt:
                    description: StartedAt is when the coordinator first saw it.
                    format: date-time
                    type: string
                required:
                - name
                - over
                - startedAt
                type: object
              steps:
                description: Steps say where the time went in the latest provisioning
                  and cleaning.
                items:
                  description: StepTiming is how long a step took on the host.
                  properties:
                    duration:
                      type: string
                    name:
                      type: string
                  required:
                  - duration
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unknownBindingID:
                description: UnknownBindingID is the binding that the host is provisioned
                  for, if the Host has none. The command adopt takes it over.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        type: object
    selectableFields:
    - jsonPath: .status.phase
    - jsonPath: .status.agentVersion
    - jsonPath: .spec.binding.cluster
    served: true
    storage: true
    subresources:
      status: {}
