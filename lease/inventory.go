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
	// EphemeralBytes is the size of the file system that holds the kubelet's folder.
	EphemeralBytes int64 `json:"ephemeralBytes,omitempty"`

	// These four come from DMI.
	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	Serial       string `json:"serial,omitempty"`
	UUID         string `json:"uuid,omitempty"`

	Disks        []Disk        `json:"disks,omitempty"`
	NICs         []NIC         `json:"nics,omitempty"`
	Accelerators []Accelerator `json:"accelerators,omitempty"`

	Firmware []Firmware `json:"firmware,omitempty"`
	// SecureBoot is Enabled or Disabled for the current boot.
	SecureBoot string `json:"secureBoot,omitempty"`
	// FirmwarePartial says that those two lack what the BMC has yet to tell this agent.
	FirmwarePartial bool `json:"firmwarePartial,omitempty"`
}

// Firmware is one part's.
type Firmware struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Disk is a physical block device.
type Disk struct {
	Name       string `json:"name"`
	SizeBytes  int64  `json:"sizeBytes,omitempty"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty"`
	WWN        string `json:"wwn,omitempty"`
	Rotational bool   `json:"rotational,omitempty"`
}

// NIC is a physical network interface.
type NIC struct {
	Name string `json:"name"`
	MAC  string `json:"mac,omitempty"`
	// SpeedMbps is the link's when the agent started, or zero if it was down.
	SpeedMbps int32 `json:"speedMbps,omitempty"`
}

// Accelerator is a GPU or another processing accelerator.
type Accelerator struct {
	// Address is on the PCI bus, as in 0000:3b:00.0.
	Address string `json:"address"`
	// ID is the vendor's and the device's, as in 10de:2330.
	ID string `json:"id"`
	// Model is from the host's pci.ids, or else the ID.
	Model string `json:"model,omitempty"`
}
