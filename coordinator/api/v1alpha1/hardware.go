package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// The coordinator keeps these labels of a Host as its inventory says.
const (
	HardwareLabelPrefix = "hardware.hostlease.io/"

	ArchLabel         = HardwareLabelPrefix + "arch"
	CPUsLabel         = HardwareLabelPrefix + "cpus"
	MemoryGiBLabel    = HardwareLabelPrefix + "memory-gib"
	GPUsLabel         = HardwareLabelPrefix + "gpus"
	GPUModelLabel     = HardwareLabelPrefix + "gpu-model"
	ManufacturerLabel = HardwareLabelPrefix + "manufacturer"
	ModelLabel        = HardwareLabelPrefix + "model"
)

// Minimum is the least hardware that a Machine takes.
type Minimum struct {
	// CPU counts logical processors.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is compared with the Host's label memory-gib.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// GPUs counts GPUs and other accelerators.
	// +optional
	// +kubebuilder:validation:Minimum=0
	GPUs int32 `json:"gpus,omitempty"`
}
