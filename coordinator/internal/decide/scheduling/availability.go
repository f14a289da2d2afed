// Package scheduling decides which hosts are available, and which waiting Machine gets which.
package scheduling

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/lease"
)

// Facts is what decides whether a host can take a Machine.
type Facts struct {
	*binding.HostFacts
	Power power.State
	// Machine is the host's, or nil. Leaving says that its binding's end is ordered.
	Machine *binding.Machine
	Leaving bool
	// KeptFor is the pool that alone may have the host, or will once it is released.
	KeptFor binding.Pool
	// Quarantine is nil unless the lifecycle holds the host back, and so are the others, which are for a free one.
	Quarantine, PauseWait, StillNamed *binding.Condition
	// Pool has the host, and is not about to give it up.
	Pool binding.Pool
	// WriteFailed sends a Host to the end of the line, or the oldest Machine would get no other.
	WriteFailed bool
	// FormerDeleting says that the Machine that still names it is on its way out.
	FormerDeleting bool
}

// Unavailable says why the Host cannot take a Machine, or returns nil.
func (f *Facts) Unavailable() *binding.Condition {
	const available = v1alpha1.Available
	if c := f.Quarantine; c != nil {
		return c
	}
	if b := f.Binding(); b != nil {
		if m := f.Machine; m != nil && m.Failure != nil {
			return binding.False(available, v1alpha1.ReasonBound, "Bound to Machine %s, which has failed (%s)", b.Machine.Name, m.Failure.Reason)
		}
		return binding.False(available, v1alpha1.ReasonBound, "Bound to Machine %s", b.Machine.Name)
	}
	if c := f.Power.Open; c != nil {
		return c
	}
	if f.InMaintenance() {
		return f.MaintenanceWait()
	}
	if f.Power.Off {
		return binding.False(available, v1alpha1.ReasonOff, "The host is off. If it was clean, a Machine that waits wakes it; or run %s", f.HostCommand("power on"))
	}
	if c := f.Disconnected(); c != nil {
		c.Type = available
		return c
	}
	r, bios := f.Agent.Report, f.BIOSWait()
	switch {
	case f.HostPaused():
		return f.PauseWait
	case f.HostDeleting():
		return binding.False(available, v1alpha1.ReasonDeleting, "The Host is being deleted")
	case r.State == lease.InUse:
		return binding.False(available, v1alpha1.ReasonInUse, "%s. To keep a running Node, run %s; to erase it all, run %s", binding.Quote(r.Message), f.AdoptCommand(), f.HostCommand("clean"))
	case r.State == lease.Deprovisioning:
		return binding.False(available, v1alpha1.ReasonCleaning, "The host is being cleaned")
	case f.Host.Spec.Request != nil:
		return binding.False(available, v1alpha1.ReasonRequestPending, "Request %s has no outcome yet", f.Host.Spec.Request.ID)
	case f.StillNamed != nil:
		return f.StillNamed
	case f.Host.Spec.Cordoned:
		return binding.False(available, v1alpha1.ReasonCordoned, "The Host is cordoned. To undo that, run %s", f.HostCommand("uncordon"))
	case r.Uncleanable != "":
		return binding.False(available, v1alpha1.ReasonUncleanable, "The host could not be cleaned after a Machine, so it takes none: %s", binding.Quote(r.Uncleanable))
	case r.State == lease.Idle && f.Agent.Claim == nil && bios != nil && bios.Reason != v1alpha1.ReasonBIOSDiffers:
		return bios
	case r.State != lease.Idle || f.Agent.Claim == nil:
		return binding.False(available, v1alpha1.ReasonNotClaiming, "The agent makes no claim: %s", binding.Quote(r.Message))
	case f.Agent.Claim.Critical && !f.Host.Spec.IgnoreBMCHealth:
		return binding.False(available, v1alpha1.ReasonCriticalFault, "The BMC reports a critical fault. See its event log; to use the host all the same, run %s",
			f.EnableCommand(f.Key.Name, "ignoreBMCHealth"))
	case f.Report() == nil:
		return binding.False(available, v1alpha1.ReasonNotClaiming, "The agent's journal is not pinned yet")
	case f.ReportPredatesRelease():
		return binding.False(available, v1alpha1.ReasonNotClaiming,
			"The agent has yet to show that its claim is current, as for a new Host or after a restore. If that lasts, run %s; without --keep-data if it keeps none", f.KeepDataCommand())
	}
	return bios
}

// Offer is what the host could take, as of its last word.
func (f *Facts) Offer() *v1alpha1.Offer {
	r, claim := f.Agent.Report, f.Agent.Claim
	switch {
	case f.Binding() != nil, f.Recorded().Bootstrap.HeldBack(), r != nil && (r.State != lease.Idle || r.Uncleanable != "" || f.Quarantine != nil), claim != nil && claim.Critical && !f.Host.Spec.IgnoreBMCHealth:
		return nil
	case claim == nil:
		return f.Recorded().Offer
	}
	o := &v1alpha1.Offer{ImageDiskBytes: claim.Room.DiskBytes, ImageMemoryBytes: claim.Room.MemoryBytes, ImageOnly: claim.ImageOnly}
	o.ChecksumURLs, o.RecordsTenant, o.HoldsBMCPasswords = claim.ChecksumURLs, claim.RecordsTenant, claim.HoldsBMCPasswords
	for _, format := range claim.Formats[:min(len(claim.Formats), 8)] {
		o.Formats = append(o.Formats, binding.Quote(string(format)))
	}
	return o
}

func claimOf(o *v1alpha1.Offer) *lease.Claim {
	c := &lease.Claim{Room: lease.Room{DiskBytes: o.ImageDiskBytes, MemoryBytes: o.ImageMemoryBytes}, ImageOnly: o.ImageOnly}
	c.ChecksumURLs, c.RecordsTenant, c.HoldsBMCPasswords = o.ChecksumURLs, o.RecordsTenant, o.HoldsBMCPasswords
	for _, format := range o.Formats {
		c.Formats = append(c.Formats, lease.Format(format))
	}
	return c
}

// readiness is how a host that is not free may become so.
type readiness uint8

const (
	unchanging readiness = iota
	// returning is on its way back from a Machine, for that one's pool.
	returning
	starting
	// poweredOff is clean and off, and a fencer can turn it on.
	poweredOff
)

// readiness is for a host that is unavailable.
func (f *Facts) readiness() readiness {
	if f.Host.Spec.Cordoned || f.InMaintenance() || f.HostPaused() || f.HostDeleting() || f.Quarantine != nil {
		return unchanging
	}
	if f.KeptFor != (binding.Pool{}) && f.returning() {
		return returning
	}
	req, started := f.Host.Spec.Request, f.Power.Started
	switch {
	case f.Offer() == nil || f.StillNamed != nil:
	case req != nil && req.Action == v1alpha1.ActionPowerOn, req == nil && started != nil && started.State == v1alpha1.RequestDone:
		return starting
	case req == nil && started == nil && f.Power.Off && f.Power.Open == nil:
		return poweredOff
	}
	return unchanging
}

var passingBIOSWaits = []v1alpha1.Reason{v1alpha1.ReasonBIOSChecking, v1alpha1.ReasonBIOSDiffers, v1alpha1.ReasonBIOSApplying}

// returning leaves out a dead host, for which its pool could wait for ever.
func (f *Facts) returning() bool {
	r, bios := f.Report(), f.BIOSWait()
	switch {
	case f.Power.Open != nil, r != nil && r.Uncleanable != "", bios != nil && !slices.Contains(passingBIOSWaits, bios.Reason):
		return false
	case f.Binding() == nil && r == nil:
		return bios != nil && bios.Reason == v1alpha1.ReasonBIOSApplying && !f.Power.Off
	case f.Binding() == nil:
		return r.State == lease.Idle && (f.Agent.Claim == nil || f.FormerDeleting || f.Challenge() != "" || bios != nil)
	case r == nil:
		return f.Stage() == v1alpha1.StageReleasing && f.Host.Status.Cleaning.Reboot && f.Machine != nil && !f.Power.Off
	}
	return f.Leaving && f.Obstacle() == ""
}
