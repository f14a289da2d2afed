package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// BIOSSettings are strings, numbers or booleans, by the vendor's names.
//
// +kubebuilder:validation:MaxProperties=512
type BIOSSettings map[string]apiextensionsv1.JSON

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
	ReasonBIOSApplying    Reason = "BIOSApplying"
	ReasonBIOSNotApplied  Reason = "BIOSNotApplied"
	ReasonBIOSInvalid     Reason = "BIOSInvalid"
	ReasonBIOSUnsupported Reason = "BIOSUnsupported"
	ReasonBIOSFailing     Reason = "BIOSFailing"
)
