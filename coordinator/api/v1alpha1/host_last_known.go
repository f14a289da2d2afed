package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The times here are plain text in the schema, for the reason in host_power.go.

// LastKnown lets a host that is off be fenced and woken after a restore or a move.
//
// +structType=atomic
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
	// WipeDisks are the agent's clean.wipeDisks, which a rescue spares and passes on.
	// +optional
	// +listType=atomic
	WipeDisks []string `json:"wipeDisks,omitempty"`
	// SecureErase says that clean.erase is secure, which a rescue passes on too.
	// +optional
	SecureErase bool `json:"secureErase,omitempty"`
	// LastTenant is set once a Machine has run on the host.
	// +optional
	LastTenant *Tenant `json:"lastTenant,omitempty"`
	// Bootstrap is how the host's latest Machine fared.
	// +optional
	Bootstrap *Bootstrap `json:"bootstrap,omitempty"`
}

// Bootstrap tells a host that fails from data that fails. Its times are the coordinator's.
type Bootstrap struct {
	// BindingID is that of the latest Machine.
	// +kubebuilder:validation:MaxLength=64
	BindingID string `json:"bindingID"`
	// Digest is equal for Machines of one namespace with the same image, version and data, join tokens aside.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
	// StartedAt is when the Host was bound.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]`
	StartedAt metav1.Time `json:"startedAt"`
	// SucceededAt is set at the release of a Machine that got its Node.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]`
	SucceededAt *metav1.Time `json:"succeededAt,omitempty"`
	// Failures end with a success, other data or the command host clean.
	// +optional
	Failures *Failures `json:"failures,omitempty"`
}

// Failures are the Machines in a row, all with the same data, that were released without a Node.
type Failures struct {
	// Count is how many.
	Count int32 `json:"count"`
	// Since is when the first was released.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]`
	Since metav1.Time `json:"since"`
	// Cause is the last one's.
	// +kubebuilder:validation:MaxLength=1024
	Cause string `json:"cause"`
	// HeldBack quarantines the host.
	// +optional
	HeldBack bool `json:"heldBack,omitempty"`
}

// HeldBack says that the host takes no more Machines. b may be nil.
func (b *Bootstrap) HeldBack() bool { return b != nil && b.Failures != nil && b.Failures.HeldBack }
