package v1alpha1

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
// +structType=atomic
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
