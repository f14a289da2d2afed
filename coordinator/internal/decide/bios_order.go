package decide

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// keepBIOSOrder brings spec.biosOrder up to date. The write has a precondition, so a stale Host does no harm.
func (f *Facts) keepBIOSOrder() (_ binding.Step, due bool) {
	if f.Host == nil || f.HostPaused() || f.HostDeleting() || len(f.Host.Spec.BIOS) == 0 && f.Host.Spec.BIOSOrder == nil {
		return binding.Step{}, false
	}
	wanted, invalid := f.WantedBIOS()
	was := binding.BIOSOrderOf(f.Host)
	o := was
	note := func(state v1alpha1.BIOSOrderState) {
		o = v1alpha1.BIOSOrder{State: state, HostUID: f.Host.UID, Digest: wanted.Digest(), Serial: max(f.Now.UnixMilli(), was.Serial+1)}
	}
	edited, r := was.Serial == 0 || was.Digest != wanted.Digest(), f.Report()
	switch {
	case f.copiedWithBIOS():
		note(v1alpha1.BIOSHeld)
	case edited && was.State == v1alpha1.BIOSApplying: // the host may still be away
		note(v1alpha1.BIOSApplying)
	case edited:
		note(v1alpha1.BIOSOrdered)
	case was.State != v1alpha1.BIOSHeld && (f.replacesAHost() || r != nil && r.BIOS.Serial > was.Serial):
		note(v1alpha1.BIOSHeld)
	default:
		o.State = f.nextBIOSState(was, invalid != nil)
	}
	return binding.Step{Action: binding.SetBIOSOrder, BIOSOrder: &o}, o != was
}

// copiedWithBIOS says that the Host was created from another, with spec.bios in it.
func (f *Facts) copiedWithBIOS() bool {
	if o := f.Host.Spec.BIOSOrder; o != nil {
		return o.HostUID != f.Host.UID
	}
	return f.Host.Generation == 1 && f.Host.Spec.JournalID != ""
}

// replacesAHost says that a new Host meets an agent that has taken orders before.
func (f *Facts) replacesAHost() bool {
	r := f.Agent.Report
	return f.Host.Spec.JournalID == "" && r != nil && (r.Answered != "" || r.Binding != "" || r.Deprovisioned != "" || r.BIOS.Serial != 0)
}

// nextBIOSState gives the turn to one Host at a time, with any number of coordinators: of two
// that ask for it, the later one sees the earlier. The first by name then stays in line.
func (f *Facts) nextBIOSState(o v1alpha1.BIOSOrder, invalid bool) v1alpha1.BIOSOrderState {
	r, others := f.Report(), f.BIOSTurn
	answered := r != nil && r.BIOS.Serial == o.Serial
	switch o.State {
	case v1alpha1.BIOSHeld:
		if answered && r.BIOS.State == lease.BIOSApplied { // a later difference is a tenant's doing
			return v1alpha1.BIOSOrdered
		}
	case v1alpha1.BIOSOrdered:
		if answered && others.Applying == "" && others.Next == "" && f.mayRebootForBIOS() {
			return v1alpha1.BIOSNext
		}
	case v1alpha1.BIOSNext:
		if others.Applying != "" || others.Next != "" && others.Next < f.Key.Name || !f.mayRebootForBIOS() {
			return v1alpha1.BIOSOrdered
		}
		if others.Current && others.Next == "" {
			return v1alpha1.BIOSApplying
		}
	case v1alpha1.BIOSApplying:
		excused := f.Host.Spec.Cordoned || f.InMaintenance()
		if excused || (answered || invalid) && f.backFromBIOS() && !f.mayRebootForBIOS() {
			return v1alpha1.BIOSOrdered
		}
	}
	return o.State
}

// backFromBIOS says that the host is up, and on its way to no reboot.
func (f *Facts) backFromBIOS() bool {
	r := f.Report()
	if r == nil || f.Agent.Order != nil {
		return false
	}
	switch r.BIOS.State {
	case lease.BIOSApplying, lease.BIOSChecking:
		return false
	case lease.BIOSApplied, lease.BIOSDiffers: // a host that is going down makes no claim
		return f.Agent.Claim != nil || r.State != lease.Idle
	}
	return true
}
