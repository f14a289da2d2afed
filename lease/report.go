package lease

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// BindingID names one pairing of a host and a Machine. It is never reused.
type BindingID string

// JournalID names an agent's journal. A host that loses its state gets another.
type JournalID string

// RequestID names an operator's one-shot order.
type RequestID string

// Pool names a group of Machines that take each other's place.
type Pool string

// Tenant is the namespace of a Machine. It is empty for the Host's own.
type Tenant struct {
	Namespace string `json:"namespace,omitempty"`
}

// State is what an agent's journal and its host say.
type State string

// The states. Those from Provisioning to CleaningFailed are about [Report.Binding].
const (
	Idle               State = "idle"
	InUse              State = "inUse" // holds a kubelet's or etcd's data that is not ours
	Provisioning       State = "provisioning"
	Provisioned        State = "provisioned"
	ProvisioningFailed State = "provisioningFailed"
	Deprovisioning     State = "deprovisioning"
	CleaningFailed     State = "cleaningFailed"
	JournalDamaged     State = "journalDamaged"
)

var states = []State{Idle, InUse, Provisioning, Provisioned, ProvisioningFailed, Deprovisioning, CleaningFailed, JournalDamaged}

// Report is what an agent says about its host. It lives as long as the lease.
type Report struct {
	// Nonce is set by the Presence.
	Nonce Nonce `json:"nonce"`
	// Journal is empty only in state JournalDamaged.
	Journal JournalID `json:"journal,omitempty"`
	State   State     `json:"state"`
	// Binding is the binding that the host works for, or is being cleaned of.
	Binding BindingID `json:"binding,omitempty"`
	// Deprovisioned is the last binding of which nothing is left on the host.
	Deprovisioned BindingID `json:"deprovisioned,omitempty"`
	// Answered is the last [ChallengeOrder] that the agent took.
	Answered RequestID `json:"answered,omitempty"`
	// Stopped says, in state CleaningFailed, that the kubelet and every
	// container are stopped all the same.
	Stopped bool `json:"stopped,omitempty"`
	// Untouched says, in state ProvisioningFailed, that nothing was started.
	Untouched bool `json:"untouched,omitempty"`
	// Staged says, in state Provisioning, that the host waits for a [WriteImageOrder].
	Staged bool `json:"staged,omitempty"`
	// KeptFor is the pool whose data the host's disks hold.
	KeptFor Pool `json:"keptFor,omitempty"`
	// LastTenant is whose Machine last ran on this system, or whose image is on its way. It is nil if the journal knows of none.
	LastTenant *Tenant `json:"lastTenant,omitempty"`
	// Blocked is why the agent can take no order, such as a full disk.
	Blocked string `json:"blocked,omitempty" lease:"message"`
	// Message is the running step, the cause of a failure, or why the host
	// makes no claim.
	Message string `json:"message,omitempty" lease:"message"`
	// Uncleanable says, in state Idle, why the host could not be cleaned after a
	// Machine, and what mends that. Such a host makes no claim.
	Uncleanable string `json:"uncleanable,omitempty" lease:"message"`
	// Leftovers are what cleaning could not undo, one line each. Nothing is decided by them.
	Leftovers []string `json:"leftovers,omitempty" lease:"lines"`
	// Timings are the finished steps of the latest provisioning and cleaning, in order.
	Timings []Timing `json:"timings,omitempty"`
	// Request is how the last one-shot order stands.
	Request *RequestResult `json:"request,omitempty"`
	// OrderProblem is set by the Presence while it cannot read its order.
	OrderProblem string `json:"orderProblem,omitempty" lease:"message"`

	// Logs is set by the Presence. An older agent has none.
	Logs *LogStatus `json:"logs,omitempty"`

	// Renew is set by the Presence: a DER certificate that wants a successor.
	Renew []byte `json:"renew,omitempty"`

	// CertificateExpires is set by the Presence.
	CertificateExpires time.Time `json:"certificateExpires,omitzero"`

	// Gates are the addresses that the agent has learnt and stored. It is nil if the agent learns none.
	Gates *Gates `json:"gates,omitempty"`

	AgentVersion string `json:"agentVersion,omitempty"`
	// Verbs are those that the agent takes. An older agent lists few or none: ask [Report.Knows].
	Verbs []Verb `json:"verbs,omitempty"`
	// Addresses are the host's IP addresses, the Node's first.
	Addresses []string  `json:"addresses,omitempty"`
	Inventory Inventory `json:"inventory,omitzero"`
	BMC       BMC       `json:"bmc,omitzero"`
	BIOS      BIOS      `json:"bios,omitzero"`
	// Server is from DMI, and MachineID from /etc/machine-id.
	Server    Server   `json:"server,omitzero"`
	MachineID string   `json:"machineID,omitempty"`
	Cleaning  Cleaning `json:"cleaning,omitzero"`
	// Erasure is zero for an older agent.
	Erasure Erasure `json:"erasure,omitzero"`
	// Fencer is nil unless the agent powers other hosts.
	Fencer *Fencer `json:"fencer,omitempty"`
}

// Cleaning is what the host's config makes of a release.
type Cleaning struct {
	// Paths and KeepPaths are given only in state InUse, for whoever adopts the host.
	Paths     []string `json:"paths,omitempty"`
	KeepPaths []string `json:"keepPaths,omitempty"`
	WipeDisks []string `json:"wipeDisks,omitempty"`
	Hook      string   `json:"hook,omitempty"`
	// Reboot says that every cleaning ends in a reboot, or that the one under way does.
	Reboot bool `json:"reboot,omitempty"`
}

// maxListed bounds the lists, which are copied into the Host.
const maxListed = 128

func (r Report) validate() error {
	switch {
	case max(len(r.Addresses), len(r.Timings), len(r.Inventory.Disks), len(r.Inventory.NICs), len(r.Inventory.Accelerators),
		len(r.Cleaning.Paths), len(r.Cleaning.KeepPaths), len(r.Cleaning.WipeDisks), len(r.Erasure.SystemDisks), len(r.Erasure.Disks), len(r.Inventory.Firmware)) > maxListed:
		return fmt.Errorf("a list in it has over %d entries", maxListed)
	case r.Nonce == "":
		return errors.New("it has no nonce")
	case !slices.Contains(states, r.State):
		return fmt.Errorf("state %.40q is unknown", r.State)
	case r.Journal == "" && r.State != JournalDamaged:
		return errors.New("it names no journal")
	}
	return cmp.Or(checkTime(r.CertificateExpires), r.Fencer.validate())
}

// Timing is how long a step took.
type Timing struct {
	Step     string        `json:"step"`
	Duration time.Duration `json:"nanoseconds"`
}

// Outcome is how far a one-shot order got.
type Outcome string

// The outcomes. All but Running are final.
const (
	Running Outcome = "running"
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	Refused Outcome = "refused"
	// Unconfirmed means that the order may have been carried out, and nobody saw it.
	Unconfirmed Outcome = "unconfirmed"
)

// RequestResult answers a one-shot order.
type RequestResult struct {
	ID      RequestID `json:"id"`
	Outcome Outcome   `json:"outcome"`
	Message string    `json:"message,omitempty" lease:"message"`
}

// Claim is a free host's bid for a Machine. The oldest that fits wins.
type Claim struct {
	// Formats are the kinds of bootstrap data that the host can apply.
	Formats []Format `json:"formats"`
	// Critical voids the claim, unless an operator has waived that on the Host,
	// which the agent cannot read. It says that the BMC reports a critical fault.
	Critical bool `json:"critical,omitempty"`
	// Room is zero on a host that takes no image.
	Room Room `json:"room,omitzero"`
	// ChecksumURLs says that the agent fetches an image's checksum file. Some agents do not.
	ChecksumURLs bool `json:"checksumURLs,omitempty"`
	// NoImage is why a host that names a disk for images takes none.
	NoImage string `json:"noImage,omitempty" lease:"message"`
	// ImageOnly says that the host's system came from an earlier Machine's image.
	ImageOnly bool `json:"imageOnly,omitempty"`
	// RecordsTenant says that the agent reports [Report.LastTenant] and HoldsBMCPasswords. Some agents do not.
	RecordsTenant bool `json:"recordsTenant,omitempty"`
	// HoldsBMCPasswords says that a tenant would find a BMC's password on the host.
	HoldsBMCPasswords bool `json:"holdsBMCPasswords,omitempty"`
}

// Room is what a host has for an image, which it unpacks in memory.
type Room struct {
	DiskBytes   int64 `json:"diskBytes"`
	MemoryBytes int64 `json:"memoryBytes"`
	// EraseSeconds is the host's estimate of how long a reinstall erases its disks.
	EraseSeconds int64 `json:"eraseSeconds,omitempty"`
}

func (c Claim) validate() error {
	if len(c.Formats) == 0 {
		return errors.New("it names no format")
	}
	return nil
}
