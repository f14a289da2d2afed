package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Host is a server's permission to take part. Its name is the agent's name and
// the name of its Node.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hostlease
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=".spec.binding.machine.name"
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=".status.conditions[?(@.type==\"AgentConnected\")].reason"
// +kubebuilder:printcolumn:name="Power",type=string,JSONPath=".status.power"
// +kubebuilder:printcolumn:name="Cordoned",type=boolean,JSONPath=".spec.cordoned"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Fenceable",type=string,priority=1,JSONPath=".status.conditions[?(@.type==\"Fenceable\")].status"
// +kubebuilder:printcolumn:name="Team",type=string,priority=1,JSONPath=".spec.binding.machine.namespace"
// +kubebuilder:printcolumn:name="Address",type=string,priority=1,JSONPath=".status.addresses[0]"
// +kubebuilder:printcolumn:name="Detail",type=string,priority=1,JSONPath=".status.conditions[?(@.type==\"Available\")].message"
type Host struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec HostSpec `json:"spec"`
	// +optional
	Status HostStatus `json:"status,omitzero"`
}

// HostList is a list of Hosts.
//
// +kubebuilder:object:root=true
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Host `json:"items"`
}

// HostSpec may be empty. It holds all that must outlive a backup or a move,
// which drop the status.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.binding) || has(self.binding) || oldSelf.binding.stage != 'Bound'",message="a Bound binding cannot be removed; it ends with its Machine"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.revision) || has(self.revision) && (self.revision > oldSelf.revision || self.revision == oldSelf.revision && (has(self.enrollmentID) ? has(oldSelf.enrollmentID) && self.enrollmentID == oldSelf.enrollmentID : !has(oldSelf.enrollmentID)) && (has(self.journalID) ? has(oldSelf.journalID) && self.journalID == oldSelf.journalID : !has(oldSelf.journalID)) && (has(self.binding) ? has(oldSelf.binding) && self.binding == oldSelf.binding : !has(oldSelf.binding)) && (has(self.fencing) ? has(oldSelf.fencing) && self.fencing == oldSelf.fencing : !has(oldSelf.fencing)) && (has(self.remediation) ? has(oldSelf.remediation) && self.remediation == oldSelf.remediation : !has(oldSelf.remediation)) && (has(self.lastKnown) ? has(oldSelf.lastKnown) && self.lastKnown == oldSelf.lastKnown : !has(oldSelf.lastKnown)) && (has(self.deletion) ? has(oldSelf.deletion) && self.deletion == oldSelf.deletion : !has(oldSelf.deletion)))",message="enrollmentID, journalID, binding, fencing, remediation, lastKnown, deletion and revision are the coordinator's, and this edit would drop or change them. Use 'kubectl apply' with a manifest that leaves them out, or this release of 'hostlease-coordinator'"
type HostSpec struct {
	// Cordoned keeps the host from taking a Machine. It keeps the one it has.
	// +optional
	Cordoned bool `json:"cordoned,omitempty"`

	// IgnoreBMCHealth lets the host take a Machine although its BMC reports a
	// critical fault.
	// +optional
	IgnoreBMCHealth bool `json:"ignoreBMCHealth,omitempty"`

	// Fencer has the coordinator believe this host's agent about the power of
	// the hosts on its fence list.
	// +optional
	Fencer bool `json:"fencer,omitempty"`

	// Variables are for the templates in bootstrap data, as ds.meta_data.KEY.
	// They are read when the host gets its Machine, and are no place for secrets.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="!('providerid' in self || 'provider_id' in self || 'provider-id' in self)",message="the providerID is Hostlease's own, by which it finds the Node; remove that variable"
	Variables map[string]string `json:"variables,omitempty"`

	// Request is an operator's one-shot order. The coordinator removes it once
	// status.lastRequest has the outcome.
	// +optional
	Request *Request `json:"request,omitempty"`

	// EnrollmentID is named by the host's certificate, which is refused without
	// it. The commands enroll and host approve set it.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	EnrollmentID string `json:"enrollmentID,omitempty"`

	// JournalID pins the agent's journal. The coordinator sets it at first
	// contact; an agent with another journal is quarantined.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	JournalID string `json:"journalID,omitempty"`

	// Binding is the Machine that the host works for. The coordinator owns it.
	// +optional
	Binding *Binding `json:"binding,omitempty"`

	// Fencing records what fencers were told to do to this host. The coordinator owns it.
	// +optional
	Fencing *Fencing `json:"fencing,omitempty"`

	// Remediation is the power cycle that a health check has asked for. The coordinator owns it.
	// +optional
	Remediation *Remediation `json:"remediation,omitempty"`

	// LastKnown is what the host last said of itself, for when it is off. The coordinator owns it.
	// +optional
	LastKnown *LastKnown `json:"lastKnown,omitempty"`

	// Deletion says what the Host's deletion does. The coordinator owns it.
	// +optional
	Deletion *Deletion `json:"deletion,omitempty"`

	// Revision rises with each change to what the coordinator owns. The API server
	// refuses any other change to that, such as by 'kubectl replace'.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740991
	Revision int64 `json:"revision,omitempty"`
}

// Revise must go with each change to what the coordinator owns.
func (s *HostSpec) Revise() { s.Revision++ }

// LastKnown lets a host that is off be fenced and woken after a restore or a move.
type LastKnown struct {
	// Identity is what a fencer's BMC must match.
	// +optional
	Identity Identity `json:"identity,omitzero"`
	// Offer is set if the host was clean when it was last free.
	// +optional
	Offer *Offer `json:"offer,omitempty"`
	// KeptFor is the pool whose data the host holds.
	// +optional
	KeptFor string `json:"keptFor,omitempty"`
	// LastTenant is set once a Machine has run on the host.
	// +optional
	LastTenant *Tenant `json:"lastTenant,omitempty"`
}

// DeletionMode is what a Host's deletion does to its server.
//
// +kubebuilder:validation:Enum=Wait;Retire;Force
type DeletionMode string

// The modes.
const (
	// DeletionWait does nothing: the host was alive, so the Host waits for its Machine.
	DeletionWait DeletionMode = "Wait"
	// DeletionRetire is the order to drain, clean and fail the Machine.
	DeletionRetire DeletionMode = "Retire"
	// DeletionForce is that, and the operator's word that a silent server is off.
	DeletionForce DeletionMode = "Force"
)

// Deletion counts only while the Host is being deleted.
type Deletion struct {
	// Mode is Wait once the host was heard after the deletion. The command host retire sets Retire or Force.
	Mode DeletionMode `json:"mode"`
	// HostUID is the Host's own, so that a restored copy orders nothing.
	HostUID types.UID `json:"hostUID"`
}

// Stage is how far a binding has come. It only moves forward.
//
// +kubebuilder:validation:Enum=Reserved;Bound;Releasing
type Stage string

// The stages.
const (
	// StageReserved holds the Host until the Machine commits. Nothing is ordered.
	StageReserved Stage = "Reserved"
	// StageBound orders provisioning.
	StageBound Stage = "Bound"
	// StageReleasing orders deprovisioning.
	StageReleasing Stage = "Releasing"
)

// Binding pairs a Host with a Machine.
//
// +kubebuilder:validation:XValidation:rule="self.id == oldSelf.id && self.machine == oldSelf.machine",message="a binding cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.node) == has(oldSelf.node) && (!has(self.node) || self.node == oldSelf.node)",message="a binding's Node cannot be changed"
// +kubebuilder:validation:XValidation:rule="self.stage == oldSelf.stage || oldSelf.stage == 'Reserved' || self.stage == 'Releasing'",message="a binding's stage only moves forward"
type Binding struct {
	// ID is random, and the last part of the Machine's providerID.
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]+$`
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`

	// Stage is Reserved, then Bound, then Releasing.
	Stage Stage `json:"stage"`

	// Machine holds the binding.
	Machine MachineReference `json:"machine"`

	// Cluster names the Cluster API Cluster that gets the Node. If it is empty,
	// the Node is in the Host's own cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster,omitempty"`

	// Node is set if the Node was adopted, and so was there before the binding.
	// +optional
	Node *AdoptedNode `json:"node,omitempty"`

	// KeepFor is the pool that gets the host next, if the Machine has hostReuse.
	// +optional
	KeepFor string `json:"keepFor,omitempty"`

	// Provisional is set until the reservation is known to be within its grant's maxHosts. No Machine commits to it before.
	// +optional
	Provisional bool `json:"provisional,omitempty"`

	// InPlaceAfter is another namespace from which the grants let the host pass with no reinstall.
	// +optional
	InPlaceAfter *Tenant `json:"inPlaceAfter,omitempty"`

	// EraseSeconds is the host's estimate of how long it erases its disks, if the
	// Machine has an image. The agent is silent for that time.
	// +optional
	EraseSeconds int64 `json:"eraseSeconds,omitempty"`
}

// AdoptedNode names a Node that was running before its Machine.
type AdoptedNode struct {
	// Name need not be the Host's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// ProviderID is the one that the Node had, if any.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`
}

// MachineKind tells the Machine APIs apart.
//
// +kubebuilder:validation:Enum=Machine.machine.openshift.io;HostleaseMachine.infrastructure.cluster.x-k8s.io
type MachineKind string

// The kinds that hold a binding.
const (
	OpenShiftMachine  MachineKind = "Machine.machine.openshift.io"
	ClusterAPIMachine MachineKind = "HostleaseMachine.infrastructure.cluster.x-k8s.io"
)

// MachineReference names a Machine without its UID, which a restore changes.
type MachineReference struct {
	// Kind is the kind and API group of the object that holds the binding.
	Kind MachineKind `json:"kind"`
	// Namespace is that object's namespace, if it is not the Host's own.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is that object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// ID is the value of its annotation hostlease.io/machine-id.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`
}

// Action is what a Request asks for.
//
// +kubebuilder:validation:Enum=Clean;CleanKeepingData;PowerOn;PowerOff;PowerCycle
type Action string

// The actions.
const (
	// ActionClean cleans whatever the host holds, and lifts a quarantine.
	ActionClean Action = "Clean"
	// ActionCleanKeepingData spares the disks that are kept for a pool.
	ActionCleanKeepingData Action = "CleanKeepingData"
	// ActionPowerOn is done if the agent is connected, and otherwise needs a fencer.
	ActionPowerOn Action = "PowerOn"
	// ActionPowerOff and ActionPowerCycle cut the power, with no drain.
	ActionPowerOff   Action = "PowerOff"
	ActionPowerCycle Action = "PowerCycle"
)

// Cleans reports whether the action is one of the two cleanings.
func (a Action) Cleans() bool { return a == ActionClean || a == ActionCleanKeepingData }

// Request runs at most once, and lapses 10 minutes after it was made, so that
// a returning host or a restored backup runs nothing.
type Request struct {
	// ID is any text that no earlier request to this Host has used.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`

	// Action is what to do.
	Action Action `json:"action"`

	// BindingID must equal spec.binding.id, or be empty on a Host without a
	// binding. It keeps a request from hitting a later tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	BindingID string `json:"bindingID,omitempty"`

	// RequestedAt is when the request was made.
	RequestedAt metav1.Time `json:"requestedAt"`
}
