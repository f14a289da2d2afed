package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// HostSpec may be empty. It holds all that must outlive a backup or a move,
// which drop the status.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.binding) || has(self.binding) || oldSelf.binding.stage != 'Bound'",message="a Bound binding cannot be removed; it ends with its Machine"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.revision) || has(self.revision) && (self.revision > oldSelf.revision || self.revision == oldSelf.revision && (has(self.enrollmentID) ? has(oldSelf.enrollmentID) && self.enrollmentID == oldSelf.enrollmentID : !has(oldSelf.enrollmentID)) && (has(self.journalID) ? has(oldSelf.journalID) && self.journalID == oldSelf.journalID : !has(oldSelf.journalID)) && (has(self.binding) ? has(oldSelf.binding) && self.binding == oldSelf.binding : !has(oldSelf.binding)) && (has(self.fencing) ? has(oldSelf.fencing) && self.fencing == oldSelf.fencing : !has(oldSelf.fencing)) && (has(self.remediation) ? has(oldSelf.remediation) && self.remediation == oldSelf.remediation : !has(oldSelf.remediation)) && (has(self.lastKnown) ? has(oldSelf.lastKnown) && self.lastKnown == oldSelf.lastKnown : !has(oldSelf.lastKnown)) && (has(self.deletion) ? has(oldSelf.deletion) && self.deletion == oldSelf.deletion : !has(oldSelf.deletion)))",message="enrollmentID, journalID, binding, fencing, remediation, lastKnown, deletion and revision are the coordinator's, and this edit would drop or change them. Use 'kubectl apply' with a manifest that leaves them out, or this release of 'hostlease-coordinator'"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.revision) || !has(self.revision) || self.revision != oldSelf.revision || (has(self.installation) ? has(oldSelf.installation) && self.installation == oldSelf.installation : !has(oldSelf.installation))",message="installation is the coordinator's, and this edit would drop or change it. Use 'kubectl apply' with a manifest that leaves it out, or this release of 'hostlease-coordinator'"
type HostSpec struct {
	// Cordoned keeps the host from taking a Machine. It keeps the one it has.
	// +optional
	Cordoned bool `json:"cordoned,omitempty"`

	// Maintenance holds health checks off, drains the Node, and keeps the host from
	// taking a Machine. The commands host maintain and host resume set and remove it.
	// +optional
	Maintenance *Maintenance `json:"maintenance,omitempty"`

	// IgnoreBMCHealth lets the host take a Machine although its BMC reports a
	// critical fault.
	// +optional
	IgnoreBMCHealth bool `json:"ignoreBMCHealth,omitempty"`

	// Fencer has the coordinator believe this host's agent about the power of
	// the hosts on its fence list.
	// +optional
	Fencer bool `json:"fencer,omitempty"`

	// BMC gives fencers an entry for this host, with credentials from a Secret.
	// +optional
	BMC *BMCAccess `json:"bmc,omitempty"`

	// Variables are for the templates in bootstrap data, as ds.meta_data.KEY.
	// They are read when the host gets its Machine, and are no place for secrets.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="!('providerid' in self || 'provider_id' in self || 'provider-id' in self)",message="the providerID is Hostlease's own, by which it finds the Node; remove that variable"
	Variables map[string]string `json:"variables,omitempty"`

	// Serial is the server's serial number. An install writes nothing unless the BMC and the server both show it.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Serial string `json:"serial,omitempty"`

	// Network is for an install. Without it, DHCP is asked on each card.
	// +optional
	Network *Network `json:"network,omitempty"`

	// SystemDisk is the disk that an install overwrites.
	// +optional
	SystemDisk *DiskHint `json:"systemDisk,omitempty"`

	// BIOS has wanted settings. A free host applies them with one reboot, and takes
	// no Machine until they hold. It is no place for passwords.
	// +optional
	BIOS BIOSSettings `json:"bios,omitempty"`

	// BIOSOrder says whether spec.bios may cost a reboot. The coordinator writes it, and an operator may set its state.
	// +optional
	BIOSOrder *BIOSOrder `json:"biosOrder,omitempty"`

	// Request is an operator's one-shot order. The coordinator removes it once
	// status.lastRequest has the outcome.
	// +optional
	Request *Request `json:"request,omitempty"`

	// EnrollmentID is named by the host's certificate, which is refused without
	// it. The commands enroll and host approve set it.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	EnrollmentID string `json:"enrollmentID,omitempty"`

	// JournalID pins the agent's journal. The coordinator sets it at first
	// contact; an agent with another journal is quarantined.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	JournalID string `json:"journalID,omitempty"`

	// Binding is the Machine that the host works for. The coordinator owns it.
	// +optional
	Binding *Binding `json:"binding,omitempty"`

	// Fencing records what fencers were told to do to this host. The coordinator owns it.
	// +optional
	Fencing *Fencing `json:"fencing,omitempty"`

	// Installation is the latest install, with its steps. The coordinator owns it.
	// +optional
	Installation *Installation `json:"installation,omitempty"`

	// Remediation is the power cycle that a health check has asked for. The coordinator owns it.
	// +optional
	Remediation *Remediation `json:"remediation,omitempty"`

	// LastKnown is what the host last said of itself, for when it is off. The coordinator owns it.
	// +optional
	LastKnown *LastKnown `json:"lastKnown,omitempty"`

	// Deletion says what the Host's deletion does. The coordinator owns it.
	// +optional
	Deletion *Deletion `json:"deletion,omitempty"`

	// Revision rises with each change to what the coordinator owns. The API server
	// refuses any other change to that, such as by 'kubectl replace'.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740991
	Revision int64 `json:"revision,omitempty"`
}

// Revise must go with each change to what the coordinator owns.
func (s *HostSpec) Revise() { s.Revision++ }

// DeletionMode is what a Host's deletion does to its server.
//
// +kubebuilder:validation:Enum=Wait;Retire;Force
type DeletionMode string

// The modes.
const (
	// DeletionWait does nothing: the host was alive, so the Host waits for its Machine.
	DeletionWait DeletionMode = "Wait"
	// DeletionRetire is the order to drain, clean and fail the Machine.
	DeletionRetire DeletionMode = "Retire"
	// DeletionForce is that, and the operator's word that a silent server is off.
	DeletionForce DeletionMode = "Force"
)

// Deletion counts only while the Host is being deleted.
type Deletion struct {
	// Mode is Wait once the host was heard after the deletion. The command host retire sets Retire or Force.
	Mode DeletionMode `json:"mode"`
	// HostUID is the Host's own, so that a restored copy orders nothing.
	HostUID types.UID `json:"hostUID"`
	// EraseID names the order of host retire --erase. It counts only with the mode Retire.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	EraseID string `json:"eraseID,omitempty"`
}
