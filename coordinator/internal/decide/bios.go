package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// nextForBIOS tells the agent of spec.bios, and has the host whose turn it is apply a
// difference. The agent's journal sees to it that this costs one reboot at most.
// It takes the place of a step that only waits, and never that of another order.
func (f *Facts) nextForBIOS(idle binding.Step) binding.Step {
	r, order := f.Report(), binding.BIOSOrderOf(f.Host)
	if r == nil || order.Serial == 0 && r.BIOS.Digest == "" {
		return idle
	}
	atRest := r.State == lease.Idle && f.Binding() == nil || f.Reports(lease.Provisioned) && !f.Leaving()
	inboxTaken := f.Agent.Order != nil && f.Agent.Order.Verb() != lease.SetBIOS
	wanted, err := f.WantedBIOS()
	if err != nil || !atRest || inboxTaken || !r.Knows(lease.SetBIOS) || !f.CanTakeRequest() {
		return idle
	}
	o, evidence := lease.BIOSOrder{Settings: wanted, Serial: order.Serial}, binding.HostObject
	switch {
	case r.BIOS.Digest != wanted.Digest() || r.BIOS.Serial != order.Serial:
	case order.State == v1alpha1.BIOSApplying && f.mayRebootForBIOS():
		if o.Step, evidence = lease.BIOSStage, binding.RequestEvidence; r.BIOS.Staged {
			o.Step = lease.BIOSReboot
		}
	case f.Agent.Order == nil: // else an order with no step takes back the one that waits
		return idle
	}
	o.Request = lease.RequestID(fmt.Sprintf("%s-%d-%s", cmp.Or(o.Step, "compare"), o.Serial, wanted.Digest()))
	o.Expires = f.Now.Add(binding.RequestLifetime)
	return f.Send(o, evidence, idle.Wait)
}

// mayRebootForBIOS says that only the difference keeps the host from a Machine, and that no other host depends on it.
func (f *Facts) mayRebootForBIOS() bool {
	r := f.Report()
	if r == nil || r.BIOS.State != lease.BIOSDiffers {
		return false
	}
	fencer := r.Fencer
	if fencer != nil && slices.ContainsFunc(fencer.Targets, func(t lease.Target) bool { return t.Attempt.Outcome == lease.Running }) {
		return false
	}
	why := f.ForScheduling().Unavailable()
	return f.Agent.Claim != nil && why != nil && why.Reason == v1alpha1.ReasonBIOSDiffers
}
