package v1alpha1

// ConditionType names a condition on a Host or a Machine.
type ConditionType string

// The condition types.
const (
	// AgentConnected, on Hosts and bound Machines, is true while the agent
	// holds its lease. It turns false only after a pause.
	AgentConnected ConditionType = "AgentConnected"
	// Available, on Hosts, is true while the host can take a Machine.
	Available ConditionType = "Available"
	// BMCReady, on Hosts, is true while the agent can use its own BMC.
	BMCReady ConditionType = "BMCReady"
	// Fenceable, on Hosts, is true while another host's agent can power this one.
	// It has the reasons of BMCReady, and two of its own.
	Fenceable ConditionType = "Fenceable"
	// DataKept, on free Hosts, exists while the host holds one pool's data.
	DataKept ConditionType = "DataKept"
	// Remediated, on Hosts and Machines, exists while a health check asks for a
	// power cycle. Its reason is a RemediationStep.
	Remediated ConditionType = "Remediated"
	// Provisioned, on Machines and bound Hosts, is true once the bootstrap
	// data has been applied.
	Provisioned ConditionType = "Provisioned"
	// HostReachable, on provisioned Machines, exists while the host is off, or
	// its agent is silent and its Node is not Ready.
	HostReachable ConditionType = "HostReachable"
	// SpecValid, on running Machines and their Hosts, exists while an edit has made the Machine's spec invalid.
	// On a HostleaseCluster it is about that object's own spec.
	SpecValid ConditionType = "SpecValid"
	// Misplaced, on OpenShift Machines, is true in a namespace that another
	// provider serves. Such a Machine gets no host.
	Misplaced ConditionType = "Misplaced"
	// CSRApprovalNeeded, on OpenShift Machines, is true once OpenShift no
	// longer approves the kubelet's certificate by itself.
	CSRApprovalNeeded ConditionType = "CSRApprovalNeeded"
	// Unreadable, on any object, exists while a field of its spec has a value
	// that the API server takes and the coordinator cannot.
	Unreadable ConditionType = "Unreadable"
	// Released, on both, is false while a deletion or a release waits.
	Released ConditionType = "Released"
)

// Reason is the stable code of a condition.
type Reason string

// Reasons of Released, for a secure erase.
const (
	ReasonErasing       Reason = "Erasing"
	ReasonErasingSystem Reason = "ErasingSystem"
	ReasonEraseFailed   Reason = "EraseFailed"
)

// Reasons of AgentConnected.
const (
	ReasonConnected        Reason = "Connected"
	ReasonDisconnected     Reason = "Disconnected"
	ReasonUnreadableRecord Reason = "UnreadableRecord"
	ReasonEtcdUnavailable  Reason = "EtcdUnavailable"
)

// Reasons of Available, besides those of AgentConnected.
const (
	ReasonAvailable      Reason = "Available"
	ReasonBound          Reason = "Bound"
	ReasonCordoned       Reason = "Cordoned"
	ReasonDeleting       Reason = "Deleting"
	ReasonInUse          Reason = "InUse"
	ReasonNodeExists     Reason = "NodeExists"
	ReasonMachineExists  Reason = "MachineExists"
	ReasonNotClaiming    Reason = "NotClaiming"
	ReasonUncleanable    Reason = "Uncleanable"
	ReasonRequestPending Reason = "RequestPending"
	ReasonCleaning       Reason = "Cleaning"
	ReasonCriticalFault  Reason = "CriticalFault"
	ReasonOff            Reason = "Off"
	ReasonFencingOpen    Reason = "FencingOpen"

	// These five are quarantines.
	ReasonJournalDamaged   Reason = "JournalDamaged"
	ReasonJournalChanged   Reason = "JournalChanged"
	ReasonUnknownBinding   Reason = "UnknownBinding"
	ReasonCleaningFailed   Reason = "CleaningFailed"
	ReasonRepeatedFailures Reason = "RepeatedFailures"
)

// Reasons of HostReachable.
const (
	ReasonHostOff         Reason = "HostOff"
	ReasonHostUnreachable Reason = "HostUnreachable"
)

// Reasons of BMCReady.
const (
	ReasonBMCReady        Reason = "Ready"
	ReasonNoBMC           Reason = "NoBMC"
	ReasonBMCFailing      Reason = "Failing"
	ReasonBMCUnauthorized Reason = "Unauthorized"
	ReasonBMCUnproven     Reason = "OwnershipUnproven"
	ReasonForeignBMC      Reason = "ForeignBMC"
)

// Reasons of Fenceable, besides those of BMCReady.
const (
	ReasonNoFencer         Reason = "NoFencer"
	ReasonFencerNotAllowed Reason = "FencerNotAllowed"
)

// ReasonUnreadable is of Unreadable, and of what waits because of it.
const ReasonUnreadable Reason = "UnreadableField"

// ReasonKeptForPool is of DataKept.
const ReasonKeptForPool Reason = "KeptForPool"

// Reasons of Provisioned.
const (
	ReasonProvisioned          Reason = "Provisioned"
	ReasonProvisioning         Reason = "Provisioning"
	ReasonNoHostAvailable      Reason = "NoHostAvailable"
	ReasonBootstrapDataMissing Reason = "BootstrapDataMissing"
	ReasonMachineMissing       Reason = "MachineMissing"
	ReasonHostMissing          Reason = "HostMissing"
	ReasonMisplaced            Reason = "Misplaced"
	ReasonPaused               Reason = "Paused"

	// These four are final for a Machine.
	ReasonInvalidConfiguration Reason = "InvalidConfiguration"
	ReasonProvisioningFailed   Reason = "ProvisioningFailed"
	ReasonHostDeleted          Reason = "HostDeleted"
	ReasonHostLost             Reason = "HostLost"
)

// Reasons of Released, besides Cleaning, CleaningFailed and EtcdUnavailable.
const (
	ReasonHookPresent        Reason = "HookPresent"
	ReasonDraining           Reason = "Draining"
	ReasonHostSilent         Reason = "HostSilent"
	ReasonAgentSilent        Reason = "AgentSilent"
	ReasonStatefulWorkload   Reason = "StatefulWorkload"
	ReasonClusterUnreachable Reason = "ClusterUnreachable"
	ReasonNodeFinalizer      Reason = "NodeFinalizer"
	ReasonMachineFinalizer   Reason = "MachineFinalizer"
	ReasonMachineNotDeleted  Reason = "MachineNotDeleted"
	ReasonBindingDisputed    Reason = "BindingDisputed"
	ReasonMachineInUse       Reason = "MachineInUse"
)

// ReasonRetrying, on Provisioned or Released, means that a call to Kubernetes
// or etcd failed and will be made again.
const ReasonRetrying Reason = "Retrying"
