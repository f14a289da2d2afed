package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The times here are plain text in the schema, for the reason in host_power.go.

// PhaseInstalling and ReasonInstalling say that 'host install' is under way.
const (
	PhaseInstalling  Phase  = "Installing"
	ReasonInstalling Reason = "Installing"
)

// InstallTerms go with the action Install.
type InstallTerms struct {
	// HostUID is the Host's own, so that a restored copy orders nothing.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Type=string
	HostUID types.UID `json:"hostUID"`
	// InstallationID confirms spec.installation, which starts only then. The command
	// writes it once, so a snapshot from before starts nothing.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	InstallationID string `json:"installationID,omitempty"`
	// SealedImage comes with InstallationID. It has the image's URL and checksum, sealed to the installation's imageKey.
	// +optional
	SealedImage []byte `json:"sealedImage,omitempty"`
	// Format is what the image's first boot reads.
	// +kubebuilder:validation:Enum=cloud-config;ignition
	Format string `json:"format"`
	// EraseDisks are the serial numbers or WWNs of other disks, which are erased whole.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	EraseDisks []string `json:"eraseDisks,omitempty"`
	// Manual says that the operator boots the server, and no fencer does.
	// +optional
	Manual bool `json:"manual,omitempty"`
}

// InstallStepName is how far an installation has come.
//
// +kubebuilder:validation:MaxLength=32
type InstallStepName string

// The steps, in their order. Nothing is changed on the server before InstallWriting.
const (
	InstallOrdered     InstallStepName = "Ordered"
	InstallBuilding    InstallStepName = "BuildingMedium"
	InstallInserting   InstallStepName = "InsertingMedium"
	InstallBooting     InstallStepName = "Booting"
	InstallDownloading InstallStepName = "Downloading"
	InstallDownloaded  InstallStepName = "Downloaded"
	InstallWriting     InstallStepName = "Writing"
	InstallRebooting   InstallStepName = "Rebooting"
)

var installSteps = []InstallStepName{
	InstallOrdered, InstallBuilding, InstallInserting, InstallBooting, InstallDownloading, InstallDownloaded, InstallWriting, InstallRebooting,
}

// InstallStep is one step, with its start.
type InstallStep struct {
	// Name is Ordered, BuildingMedium, InsertingMedium, Booting, Downloading, Downloaded, Writing or Rebooting.
	Name InstallStepName `json:"name"`
	// StartedAt is when the coordinator heard of it.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]`
	StartedAt metav1.Time `json:"startedAt"`
}

// Installation is the latest 'host install'. It holds no secret.
//
// +structType=atomic
type Installation struct {
	// ID is random, and is also that of its attempt in spec.fencing.
	ID string `json:"id"`
	// RequestID is that of the request behind it.
	RequestID string `json:"requestID"`
	// HostUID is the Host's own, so that a restored copy orders nothing.
	HostUID types.UID `json:"hostUID"`
	// ImageKey is the public key to which the command seals the image.
	// +optional
	ImageKey string `json:"imageKey,omitempty"`
	// Manual is the request's.
	// +optional
	Manual bool `json:"manual,omitempty"`
	// Serial is spec.serial as of the order.
	Serial string `json:"serial"`
	// SystemDisk is spec.systemDisk as of the order.
	SystemDisk DiskHint `json:"systemDisk"`
	// Network is spec.network as of the order.
	// +optional
	Network *Network `json:"network,omitempty"`
	// Replaces is the enrolment that the Host had at the order.
	// +optional
	Replaces string `json:"replaces,omitempty"`
	// Keeps is what passes from a rescued host to its new system.
	// +optional
	Keeps KeptData `json:"keeps,omitzero"`

	// State is Running, Done or Failed.
	State RequestState `json:"state"`
	// Message is the cause of a failure.
	// +optional
	Message string `json:"message,omitempty"`
	// Steps are those that have begun.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Steps []InstallStep `json:"steps"`
	// EndedAt is when it was done, or failed.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]`
	EndedAt metav1.Time `json:"endedAt,omitzero"`

	// Server is the one that has spent the ticket.
	// +optional
	Server *InstalledServer `json:"server,omitempty"`
	// Disk is the one that the server has chosen.
	// +optional
	Disk string `json:"disk,omitempty"`
	// EraseSeconds is the server's estimate of how long it erases that disk.
	// +optional
	EraseSeconds int64 `json:"eraseSeconds,omitempty"`
	// Disks are all that the server has, if it has given up.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Disks []FoundDisk `json:"disks,omitempty"`
}

// KeptData says which disks hold data, and whose that is.
type KeptData struct {
	// WipeDisks are the old system's clean.wipeDisks.
	// +optional
	// +listType=atomic
	WipeDisks []string `json:"wipeDisks,omitempty"`
	// KeptFor is the pool whose data they hold.
	// +optional
	KeptFor string `json:"keptFor,omitempty"`
	// LastTenant is set unless they are known to be clean.
	// +optional
	LastTenant *Tenant `json:"lastTenant,omitempty"`
}

// InstalledServer is what the Host names from the step Writing on.
type InstalledServer struct {
	// Fingerprint is the SHA-256 of the new system's public key.
	Fingerprint string `json:"fingerprint"`
	// EnrollmentID is what its certificate names.
	EnrollmentID string `json:"enrollmentID"`
	// JournalID is the new system's.
	JournalID string `json:"journalID"`
	// Identity is what the server says of itself.
	Identity Identity `json:"identity"`
}

// FoundDisk has what spec.systemDisk can choose a disk by.
//
// +kubebuilder:validation:Optional
type FoundDisk struct {
	Name       string `json:"name,omitempty"`
	SizeBytes  int64  `json:"sizeBytes,omitempty"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty"`
	WWN        string `json:"wwn,omitempty"`
	Rotational bool   `json:"rotational,omitempty"`
}

// Running says that it has not ended. i may be nil.
func (i *Installation) Running() bool { return i != nil && i.State == RequestRunning }

// Step is the latest.
func (i *Installation) Step() (last InstallStep) {
	if len(i.Steps) > 0 {
		last = i.Steps[len(i.Steps)-1]
	}
	return last
}

// Reached says that it has come to that step, or further.
func (i *Installation) Reached(step InstallStepName) bool {
	return slices.Index(installSteps, i.Step().Name) >= slices.Index(installSteps, step)
}

// Begin notes a step, unless it was reached before.
func (i *Installation) Begin(step InstallStepName, now metav1.Time) {
	if !i.Reached(step) {
		i.Steps = append(i.Steps, InstallStep{step, now})
	}
}
