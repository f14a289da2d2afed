package decide

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// nextForBIOS tells the agent of spec.bios, and has an available host apply a
// difference. The agent's journal sees to it that this costs one reboot at most.
// It takes the place of a step that only waits, and never that of another order.
func (f *Facts) nextForBIOS(idle binding.Step) binding.Step {
	r := f.Report()
	if r == nil || len(f.Host.Spec.BIOS) == 0 && r.BIOS.Digest == "" {
		return idle
	}
	atRest := r.State == lease.Idle && f.Binding() == nil || f.Reports(lease.Provisioned) && !f.Leaving()
	inboxTaken := f.Agent.Order != nil && f.Agent.Order.Verb() != lease.SetBIOS
	wanted, err := f.WantedBIOS()
	if err != nil || !atRest || inboxTaken || !r.Knows(lease.SetBIOS) || !f.CanTakeRequest() {
		return idle
	}
	o := lease.BIOSOrder{Settings: wanted}
	o.Request, o.Expires = lease.RequestID("compare-"+wanted.Digest()), f.Now.Add(binding.RequestLifetime)
	switch {
	case r.BIOS.Digest != wanted.Digest():
		return f.Send(o, binding.HostObject, idle.Wait)
	case r.BIOS.State == lease.BIOSDiffers && f.mayRebootForBIOS():
		o.Request, o.Apply = lease.RequestID("apply-"+wanted.Digest()), true
		return f.Send(o, binding.RequestEvidence, idle.Wait)
	}
	return idle
}

// mayRebootForBIOS says that only the difference keeps the host from a Machine, and that no other host depends on it.
func (f *Facts) mayRebootForBIOS() bool {
	fencer := f.Report().Fencer
	if fencer != nil && slices.ContainsFunc(fencer.Targets, func(t lease.Target) bool { return t.Attempt.Outcome == lease.Running }) {
		return false
	}
	why := f.ForScheduling().Unavailable()
	return f.Agent.Claim != nil && why != nil && why.Reason == v1alpha1.ReasonBIOSDiffers
}
