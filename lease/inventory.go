package lease

// Inventory describes a host. What the agent cannot learn is left empty.
type Inventory struct {
	// Architecture is in Go's spelling, as on a Node.
	Architecture string `json:"architecture,omitempty"`
	CPUModel     string `json:"cpuModel,omitempty"`
	// CPUs counts hardware threads.
	CPUs        int32  `json:"cpus,omitempty"`
	MemoryBytes int64  `json:"memoryBytes,omitempty"`
	OS          string `json:"os,omitempty"`
	Kernel      string `json:"kernel,omitempty"`

	// These four come from DMI.
	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	Serial       string `json:"serial,omitempty"`
	UUID         string `json:"uuid,omitempty"`

	Disks []Disk `json:"disks,omitempty"`
	NICs  []NIC  `json:"nics,omitempty"`
}

// Disk is a physical block device.
type Disk struct {
	Name       string `json:"name"`
	SizeBytes  int64  `json:"sizeBytes,omitempty"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty"`
	Rotational bool   `json:"rotational,omitempty"`
}

// NIC is a physical network interface.
type NIC struct {
	Name string `json:"name"`
	MAC  string `json:"mac,omitempty"`
}
