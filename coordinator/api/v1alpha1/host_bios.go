package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
)

// BIOSSettings are strings, numbers or booleans, by the vendor's names.
//
// +kubebuilder:validation:MaxProperties=512
type BIOSSettings map[string]apiextensionsv1.JSON

// BIOSOrder tells an edit of spec.bios from a restore, and has hosts reboot in turn.
type BIOSOrder struct {
	// State is Held for settings that came with a restored or replaced Host. Set Ordered to
	// have them applied in turn, or Applying to have them applied at once.
	State BIOSOrderState `json:"state"`
	// HostUID is the Host's own, so that a restored copy orders nothing.
	HostUID types.UID `json:"hostUID"`
	// Digest stands for spec.bios as it was last seen.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest,omitempty"`
	// Serial rises with each change. The agent remembers it, which shows a restore of the cluster's etcd.
	// +kubebuilder:validation:Minimum=1
	Serial int64 `json:"serial"`
}

// BIOSOrderState is how far a host is from a reboot for spec.bios.
//
// +kubebuilder:validation:Enum=Held;Ordered;Next;Applying
type BIOSOrderState string

// The states.
const (
	// BIOSHeld only shows a difference.
	BIOSHeld BIOSOrderState = "Held"
	// BIOSOrdered applies a difference once the host is free, in its turn.
	BIOSOrdered BIOSOrderState = "Ordered"
	// BIOSNext asks for the turn, which another Host may be asking for too.
	BIOSNext BIOSOrderState = "Next"
	// BIOSApplying has the turn, until the host is back.
	BIOSApplying BIOSOrderState = "Applying"
)

// Firmware is one part's.
type Firmware struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// BIOSApplied, on Hosts with spec.bios, is true while the BIOS has those values.
const BIOSApplied ConditionType = "BIOSApplied"

// Reasons of BIOSApplied. Available shows all but the first too.
const (
	ReasonBIOSApplied     Reason = "BIOSApplied"
	ReasonBIOSChecking    Reason = "BIOSChecking"
	ReasonBIOSDiffers     Reason = "BIOSDiffers"
	ReasonBIOSNotOrdered  Reason = "BIOSNotOrdered"
	ReasonBIOSApplying    Reason = "BIOSApplying"
	ReasonBIOSNotApplied  Reason = "BIOSNotApplied"
	ReasonBIOSInvalid     Reason = "BIOSInvalid"
	ReasonBIOSUnsupported Reason = "BIOSUnsupported"
	ReasonBIOSFailing     Reason = "BIOSFailing"
)
