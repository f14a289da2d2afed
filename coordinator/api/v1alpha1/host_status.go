package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase sums up a Host for people. Programs should read the conditions.
//
// +kubebuilder:validation:Enum=Pending;Enrolled;Available;InUse;Provisioning;Provisioned;Failed;Unreachable;Deprovisioning;Lost;Quarantined;Off;Maintenance;Installing
type Phase string

// The phases.
const (
	PhasePending        Phase = "Pending"
	PhaseEnrolled       Phase = "Enrolled"
	PhaseAvailable      Phase = "Available"
	PhaseInUse          Phase = "InUse"
	PhaseProvisioning   Phase = "Provisioning"
	PhaseProvisioned    Phase = "Provisioned"
	PhaseFailed         Phase = "Failed"
	PhaseUnreachable    Phase = "Unreachable"
	PhaseDeprovisioning Phase = "Deprovisioning"
	PhaseLost           Phase = "Lost"
	PhaseQuarantined    Phase = "Quarantined"
	PhaseOff            Phase = "Off"
	PhaseMaintenance    Phase = "Maintenance"
)

// Power is a host's power state, as its BMC gave it.
type Power string

// The power states.
const (
	// PowerUnknown means that no BMC has said.
	PowerUnknown Power = "Unknown"
	PowerOn      Power = "On"
	PowerOff     Power = "Off"
	// PowerOffUnconfirmed means that a power-off was ordered, and nobody saw it.
	PowerOffUnconfirmed Power = "OffUnconfirmed"
)

// BMC is what a host's own BMC knows of it.
//
// +kubebuilder:validation:Optional
type BMC struct {
	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	Serial       string `json:"serial,omitempty"`
	UUID         string `json:"uuid,omitempty"`
	// Health is OK, Warning or Critical.
	Health string `json:"health,omitempty"`
}

// HostStatus is rebuilt from the spec and the agent's report, and has one writer.
//
// +structType=atomic
type HostStatus struct {
	// Phase sums up the conditions.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// Power is On, Off, OffUnconfirmed or Unknown. Only a BMC's word makes it Off.
	// +optional
	Power Power `json:"power,omitempty"`

	// BMC is what the host's own BMC last said.
	// +optional
	BMC BMC `json:"bmc,omitzero"`

	// Conditions say what the Host waits for, and what ends the wait.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// PendingKeys wait for 'host approve'.
	// +optional
	// +listType=atomic
	PendingKeys []PendingKey `json:"pendingKeys,omitempty"`

	// PendingBoards are mainboards that wait for 'host approve'.
	// +optional
	// +listType=atomic
	PendingBoards []PendingBoard `json:"pendingBoards,omitempty"`

	// ForeignBoards are the fingerprints of mainboards that fencers found at the BMC while the agent ran on another. They cannot be approved.
	// +optional
	// +listType=atomic
	ForeignBoards []string `json:"foreignBoards,omitempty"`

	// LastRequest is how the latest spec.request stands.
	// +optional
	LastRequest *RequestStatus `json:"lastRequest,omitempty"`

	// Step is what the host is at, once that has lasted 15 seconds.
	// +optional
	Step *RunningStep `json:"step,omitempty"`

	// Steps say where the time went in the latest provisioning and cleaning.
	// +optional
	// +listType=atomic
	Steps []StepTiming `json:"steps,omitempty"`

	// CertificateExpires is when the host must have renewed its certificate.
	// +optional
	CertificateExpires *metav1.Time `json:"certificateExpires,omitempty"`

	// AgentVersion is the release of the agent that reported last.
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`

	// Addresses are the host's IP addresses, the Node's first.
	// +optional
	// +listType=atomic
	Addresses []string `json:"addresses,omitempty"`

	// GateURLs are the addresses of the gate that the agent has learnt and stored.
	// +optional
	// +listType=atomic
	GateURLs []string `json:"gateURLs,omitempty"`

	// Inventory is the hardware and system that the agent found.
	// +optional
	Inventory *Inventory `json:"inventory,omitempty"`

	// Identity is what the server last said of itself. A fencer's BMC and an adopted Node must match it.
	// +optional
	Identity Identity `json:"identity,omitzero"`

	// Cleaning is what the agent's config makes of a release.
	// +optional
	Cleaning Cleaning `json:"cleaning,omitzero"`

	// Erasure is what the agent says of secure erases.
	// +optional
	Erasure Erasure `json:"erasure,omitzero"`

	// Leftovers are what cleaning could not undo, such as a Pod's writable hostPath. They block nothing.
	// +optional
	// +listType=atomic
	Leftovers []string `json:"leftovers,omitempty"`

	// Offer is set if the host was clean and free at its last word, so that it can be woken.
	// +optional
	Offer *Offer `json:"offer,omitempty"`

	// KeptFor is the pool whose data the host holds.
	// +optional
	KeptFor string `json:"keptFor,omitempty"`

	// UnknownBindingID is the binding that the host is provisioned for, if the Host has none. The command adopt takes it over.
	// +optional
	UnknownBindingID string `json:"unknownBindingID,omitempty"`
}

// Identity tells one server from another. A maker's placeholder is left out.
//
// +kubebuilder:validation:Optional
type Identity struct {
	UUID        string `json:"uuid,omitempty"`
	Serial      string `json:"serial,omitempty"`
	BoardSerial string `json:"boardSerial,omitempty"`
	MachineID   string `json:"machineID,omitempty"`
}

// Cleaning says what a release removes.
//
// +kubebuilder:validation:Optional
type Cleaning struct {
	// Paths and KeepPaths are given only while somebody else's kubelet uses the host.
	// +listType=atomic
	Paths []string `json:"paths,omitempty"`
	// +listType=atomic
	KeepPaths []string `json:"keepPaths,omitempty"`
	// +listType=atomic
	WipeDisks []string `json:"wipeDisks,omitempty"`
	// Hook is the deprovision hook.
	Hook string `json:"hook,omitempty"`
	// Reboot says that every cleaning ends in a reboot, or that the one under way does.
	Reboot bool `json:"reboot,omitempty"`
}

// Offer says which Machines a free host can take.
//
// +kubebuilder:validation:Optional
type Offer struct {
	// Formats are the kinds of bootstrap data.
	// +listType=atomic
	Formats          []string `json:"formats,omitempty"`
	ImageDiskBytes   int64    `json:"imageDiskBytes,omitempty"`
	ImageMemoryBytes int64    `json:"imageMemoryBytes,omitempty"`
	// ImageOnly says that its system came from an earlier Machine's image, so that it takes only Machines with one.
	ImageOnly bool `json:"imageOnly,omitempty"`
	// ChecksumURLs says that the agent fetches an image's checksum file.
	ChecksumURLs bool `json:"checksumURLs,omitempty"`
	// RecordsTenant says that the agent keeps its last Machine's namespace. Only then may another namespace have the host.
	RecordsTenant bool `json:"recordsTenant,omitempty"`
	// HoldsBMCPasswords keeps the host from every other namespace.
	HoldsBMCPasswords bool `json:"holdsBMCPasswords,omitempty"`
}

// RunningStep is a long step of provisioning or cleaning.
type RunningStep struct {
	// Name is in the agent's words.
	Name string `json:"name"`
	// StartedAt is when the coordinator first saw it.
	StartedAt metav1.Time `json:"startedAt"`
	// Over is how long it has run at least. It is written each time that it has doubled.
	Over metav1.Duration `json:"over"`
}

// StepTiming is how long a step took on the host.
type StepTiming struct {
	Name     string          `json:"name"`
	Duration metav1.Duration `json:"duration"`
}

// RequestState is how far a Request got.
type RequestState string

// The states of a Request. All but the first two are final.
const (
	RequestPending RequestState = "Pending"
	RequestRunning RequestState = "Running"
	RequestDone    RequestState = "Done"
	RequestFailed  RequestState = "Failed"
	RequestRefused RequestState = "Refused"
	RequestExpired RequestState = "Expired"
	// RequestUnconfirmed means that it may have been carried out, and nobody saw it.
	RequestUnconfirmed RequestState = "Unconfirmed"
)

// RequestStatus answers a Request.
type RequestStatus struct {
	// ID is the request's.
	ID string `json:"id"`
	// Action is the request's.
	Action Action `json:"action"`
	// State is Pending, Running, Done, Failed, Refused, Expired or Unconfirmed.
	State RequestState `json:"state"`
	// Message gives the cause of a wait, a refusal or a failure.
	// +optional
	Message string `json:"message,omitempty"`
}

// Inventory describes a host. What the agent cannot learn is left out.
//
// +kubebuilder:validation:Optional
type Inventory struct {
	Architecture string `json:"architecture,omitempty"`
	CPUModel     string `json:"cpuModel,omitempty"`
	// CPUs counts hardware threads.
	CPUs   int32             `json:"cpus,omitempty"`
	Memory resource.Quantity `json:"memory,omitempty"`
	OS     string            `json:"os,omitempty"`
	Kernel string            `json:"kernel,omitempty"`
	// EphemeralStorage is the size of the file system that holds the kubelet's folder.
	EphemeralStorage *resource.Quantity `json:"ephemeralStorage,omitempty"`

	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	Serial       string `json:"serial,omitempty"`
	UUID         string `json:"uuid,omitempty"`

	// +listType=atomic
	Disks []Disk `json:"disks,omitempty"`
	// +listType=atomic
	NICs []NIC `json:"nics,omitempty"`
	// Accelerators are GPUs and other processing accelerators.
	// +listType=atomic
	Accelerators []Accelerator `json:"accelerators,omitempty"`
	// Firmware has the BIOS's version, and up to 63 more from the host's own Redfish BMC.
	// +listType=atomic
	Firmware []Firmware `json:"firmware,omitempty"`
	// SecureBoot is Enabled or Disabled for the current boot.
	SecureBoot string `json:"secureBoot,omitempty"`
}

// Disk is a physical block device.
type Disk struct {
	Name       string            `json:"name"`
	Size       resource.Quantity `json:"size,omitempty"`
	Model      string            `json:"model,omitempty"`
	Serial     string            `json:"serial,omitempty"`
	Rotational bool              `json:"rotational,omitempty"`
}

// NIC is a physical network interface.
type NIC struct {
	Name string `json:"name"`
	MAC  string `json:"mac,omitempty"`
	// SpeedMbps is the link's when the agent started. It is left out if the link was down.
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
