package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BMCAccess is how fencers reach a host's BMC, in Metal3's form.
type BMCAccess struct {
	// Address is such as redfish://10.0.0.5 or ipmi://10.0.0.5.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Address string `json:"address"`

	// CredentialsName names a Secret in the Host's namespace, with the keys username
	// and password. Its key ca.crt may hold the BMC's certificate or its CA.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	CredentialsName string `json:"credentialsName"`

	// FencerSelector says which of the Hosts with spec.fencer get the credentials.
	// Without it none does, and {} selects them all.
	// +optional
	FencerSelector *metav1.LabelSelector `json:"fencerSelector,omitempty"`

	// DisableCertificateVerification sends the password to whoever answers at the address.
	// It is refused if the Secret has ca.crt.
	// +optional
	DisableCertificateVerification bool `json:"disableCertificateVerification,omitempty"`
}

// Reasons of Fenceable, for a Host with spec.bmc.
const (
	ReasonInvalidCredentials Reason = "InvalidCredentials"
	ReasonNoFencerSelected   Reason = "NoFencerSelected"
)
