package power

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func (f *Facts) releasePowerOff() Operation {
	return Operation{Action: v1alpha1.ActionPowerOff, Cause: "release/" + f.BindingID(), Evidence: binding.MachineScope | binding.NodeObject | binding.MachineObject | binding.HostObject}
}

// forRelease powers off the dead host of a Machine that somebody deleted. Nothing
// is asked of it while the Host or the Machine is paused.
func (f *Facts) forRelease() Operation {
	var (
		// An uninstall, a restored Machine without its owners, or an agent or Node
		// that names another binding, is no order.
		ordered    = f.DeletionMeant
		vouchedFor = f.Forced()
		agentLives = f.Agent.Report != nil || f.Agent.Problem != nil
	)
	if !ordered || vouchedFor || agentLives || f.fenced() || !f.looksOff() && !f.looksDead() {
		return Operation{}
	}
	return f.releasePowerOff()
}

// looksOff rests on a reading that may be old, so the BMC is asked again. Under
// a hook that takes a power-off that somebody ordered.
func (f *Facts) looksOff() bool {
	last := f.fencing().Last
	return f.off() && (!f.Machine.HasHooks || last != nil && last.Action == v1alpha1.ActionPowerOff)
}

// looksDead spares a host whose silence is expected, and one that a hook guards.
func (f *Facts) looksDead() bool {
	last, request := f.fencing().Last, f.Host.Status.LastRequest
	var (
		starting  = f.recent(last) && last.Action != v1alpha1.ActionPowerOff && request != nil && last.Cause == requestCause(request.ID)
		rebooting = f.Stage() == v1alpha1.StageReleasing && f.Host.Status.Cleaning.Reboot && !f.Lost
		unused    = f.Machine.Host == ""
	)
	return f.KubeletSilent && !f.BrieflyAway && !f.MayBeWriting && !starting && !rebooting && !unused && !f.Machine.HasHooks
}

// fenced says that the deletion may go on at once: no second writer is left.
func (f *Facts) fenced() bool {
	return f.Binding() != nil && f.Leaving && f.confirmedOff(f.releasePowerOff().Cause) || f.seenOff()
}

// seenOff goes by a fencer's own reading, since nobody has ordered a power-off.
func (f *Facts) seenOff() bool {
	return f.Unheard && f.Etcd == nil && f.off() && f.KubeletSilent && f.Host.Spec.Request == nil && f.Host.Spec.Remediation == nil && !f.attemptAwaited()
}
