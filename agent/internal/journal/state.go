package journal

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// State is all that a journal holds. Bootstrap data is never part of it.
type State struct {
	ID lease.JournalID `json:"id"`
	// Job is zero on a free host.
	Job Job `json:"job,omitzero"`
	// Deprovisioned is the last binding of which nothing is left.
	Deprovisioned lease.BindingID `json:"deprovisioned,omitempty"`
	// Answered is as in [lease.Report]. It is kept so that a restart costs no new challenge.
	Answered lease.RequestID `json:"answered,omitempty"`
	// Finished lists the bindings that must never run again, newest last.
	Finished []lease.BindingID `json:"finished,omitempty"`
	// Requests lists the one-shot orders that were taken. The last is reported.
	Requests []lease.RequestResult `json:"requests,omitempty"`
	// KeptFor is the pool whose data the disks of clean.wipeDisks hold.
	KeptFor lease.Pool `json:"keptFor,omitempty"`
	// LastTenant is whose Machine last ran on this system. No cleaning clears it.
	// It is written even if nil: a journal without the key is an older one.
	LastTenant *lease.Tenant `json:"lastTenant"`
	// Power is set from a power order's arrival until the BMC has answered.
	Power Power `json:"power,omitzero"`
	BIOS  BIOS  `json:"bios,omitzero"`
	// Timings are as in [lease.Report]. StepStarted is when the job's step began.
	Timings     []lease.Timing `json:"timings,omitempty"`
	StepStarted time.Time      `json:"stepStarted,omitzero"`
}

// BootID is the kernel's, which changes at each boot.
type BootID string

// Power is a power order that may have reached the BMC.
type Power struct {
	Request lease.RequestID `json:"request"`
	Verb    lease.Verb      `json:"verb"`
	BootID  BootID          `json:"bootID"`
}

// BIOS is what the Host's spec.bios wants.
type BIOS struct {
	Wanted lease.BIOSSettings `json:"wanted,omitempty"`
	// Serial is the last order's. It shows the coordinator a Host that has gone back in time.
	Serial int64 `json:"serial,omitempty"`
	// Settled says that they have had their reboot, or have held, since the last tenant came.
	Settled bool `json:"settled,omitempty"`
}

// JobID is random. It keeps what one job's steps leave on disk from being
// taken for another's.
type JobID string

// Job is the provisioning or cleaning that the host is doing, or last did.
type Job struct {
	ID    JobID `json:"id"`
	Phase Phase `json:"phase"`
	// Binding is empty when a free host is cleaned.
	Binding           lease.BindingID `json:"binding,omitempty"`
	Machine           string          `json:"machine,omitempty"`
	ProviderID        string          `json:"providerID,omitempty"`
	KubernetesVersion string          `json:"kubernetesVersion,omitempty"`
	// Tenant is the Machine's, until cleaning begins.
	Tenant lease.Tenant `json:"tenant,omitzero"`
	// Format is that of the stored bootstrap data.
	Format lease.Format `json:"format,omitempty"`
	// Adopted says that the tenant was here before the binding.
	Adopted bool `json:"adopted,omitempty"`
	// HostReuse has the bootstrap keep what is on the disks of clean.wipeDisks.
	HostReuse bool `json:"hostReuse,omitempty"`
	// KeepDisks has a cleaning spare clean.wipeDisks.
	KeepDisks bool `json:"keepDisks,omitempty"`

	// Request is the one-shot order behind a cleaning, and RequestBinding the
	// binding that it named.
	Request        lease.RequestID `json:"request,omitempty"`
	RequestBinding lease.BindingID `json:"requestBinding,omitempty"`

	// FailedTries counts the tries at cleaning that failed.
	FailedTries int    `json:"failedTries,omitempty"`
	Failure     string `json:"failure,omitempty"`
	// BootID is the boot that a cleaning or a reinstall has to leave behind.
	BootID BootID `json:"bootID,omitempty"`
	// Stopped is as in [lease.Report].
	Stopped bool `json:"stopped,omitempty"`
}

// Phase is how far a Job has come.
type Phase string

// The phases.
const (
	Free               Phase = ""
	Refused            Phase = "refused" // nothing was started, so there is nothing to undo
	ProvisionHook      Phase = "provisionHook"
	Bootstrap          Phase = "bootstrap"
	Download           Phase = "download"
	Staged             Phase = "staged"    // the image waits for the order to write it
	Reinstall          Phase = "reinstall" // the new system's journal starts at the next phase
	FirstBoot          Phase = "firstBoot"
	Provisioned        Phase = "provisioned"
	ProvisioningFailed Phase = "provisioningFailed"
	DeprovisionHook    Phase = "deprovisionHook"
	Removal            Phase = "removal"
	Reboot             Phase = "reboot"
	CleaningFailed     Phase = "cleaningFailed"
)

// Provisioning reports whether the bootstrap data has yet to be applied in full.
func (p Phase) Provisioning() bool { return p == ProvisionHook || p == Bootstrap || p.Imaging() }

// Imaging reports whether the phase is one of provisioning from an image.
func (p Phase) Imaging() bool { return p.Staging() || p == FirstBoot }

// Staging reports whether an image is on its way, and the old system is as it was.
func (p Phase) Staging() bool { return p == Download || p == Staged || p == Reinstall }

// Cleaning reports whether cleaning is under way.
func (p Phase) Cleaning() bool { return p == DeprovisionHook || p == Removal || p == Reboot }

// Working reports whether the phase has a step to run.
func (p Phase) Working() bool { return p.Provisioning() || p.Cleaning() || p.Erasing() }

// Equal reports whether two states say the same.
func (s State) Equal(other State) bool {
	return s.ID == other.ID && s.Job == other.Job && s.Power == other.Power && s.Deprovisioned == other.Deprovisioned && s.KeptFor == other.KeptFor &&
		s.Answered == other.Answered && slices.Equal(s.Finished, other.Finished) && slices.Equal(s.Requests, other.Requests) &&
		slices.Equal(s.Timings, other.Timings) && s.StepStarted.Equal(other.StepStarted) && reflect.DeepEqual(s.LastTenant, other.LastTenant) &&
		s.BIOS.Settled == other.BIOS.Settled && s.BIOS.Serial == other.BIOS.Serial && maps.Equal(s.BIOS.Wanted, other.BIOS.Wanted)
}

func (s State) validate() error {
	atRest := []Phase{Refused, Provisioned, ProvisioningFailed, CleaningFailed}
	switch phase := s.Job.Phase; {
	case s.ID == "":
		return errors.New("it has no ID")
	case s.Job != Job{} && !phase.Working() && !slices.Contains(atRest, phase):
		return fmt.Errorf("its phase %.40q is unknown", phase)
	case s.Job.FailedTries < 0:
		return errors.New("its count of failed tries is negative")
	}
	_, err := s.StepStarted.MarshalText() // Go reads times that it cannot write
	return err
}
