package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Erasure is what the agent says of secure erases.
type Erasure struct {
	// SystemDisks are what host retire --erase would erase besides clean.wipeDisks.
	// +optional
	// +listType=atomic
	SystemDisks []string `json:"systemDisks,omitempty"`
	// Secure says that clean.erase is secure, which a rescue passes on.
	// +optional
	Secure bool `json:"secure,omitempty"`
	// Running says that clean.wipeDisks are being erased.
	// +optional
	Running bool `json:"running,omitempty"`
	// Disks are those that the last cleaning, or host retire --erase, erased securely and verified.
	// +optional
	// +listType=atomic
	Disks []ErasedDisk `json:"disks,omitempty"`
}

// ErasedDisk is one secure erase.
type ErasedDisk struct {
	// Name is the entry of clean.wipeDisks.
	Name string `json:"name"`
	// Method is NVMeCryptoFormat, NVMeCryptoSanitize, NVMeBlockSanitize, NVMeFormat or Overwrite.
	Method string `json:"method"`
	// FinishedAt is by the host's clock.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
	// Duration includes the verification.
	Duration metav1.Duration `json:"duration"`
}
