package power

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// wanted lets an operator's request go first.
func (f *Facts) wanted() Operation {
	if f.Installation().Running() {
		return Operation{}
	}
	if f.Host.Spec.Request != nil {
		return f.forRequest()
	}
	return cmp.Or(f.forRelease(), f.forRemediation())
}

func (f *Facts) releasePowerOff() Operation {
	return Operation{Action: v1alpha1.ActionPowerOff, Cause: "release/" + f.BindingID(), Evidence: binding.MachineScope | binding.NodeObject | binding.MachineObject | binding.HostObject}
}

// forRelease powers off the dead host of a Machine that somebody deleted. A paused
// Host or Machine never gets here, since the lifecycle stops it first.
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
// a guard that takes a power-off that somebody ordered.
func (f *Facts) looksOff() bool {
	last := f.fencing().Last
	return f.off() && (!f.guarded() || last != nil && last.Action == v1alpha1.ActionPowerOff)
}

// looksDead spares a host whose silence is expected, and one that is guarded. No host
// looks dead while its cluster is unreachable, since nothing then shows its kubelet.
// Nor does one whose agent has only just gone: reconcile.New sets that grace.
func (f *Facts) looksDead() bool {
	last, request := f.fencing().Last, f.Host.Status.LastRequest
	var (
		starting  = f.recent(last) && last.Action != v1alpha1.ActionPowerOff && request != nil && last.Cause == requestCause(request.ID)
		rebooting = f.Stage() == v1alpha1.StageReleasing && f.Host.Status.Cleaning.Reboot && !f.Lost
		unused    = f.Machine.Host == ""
	)
	return f.KubeletSilent && !f.BrieflyAway && !f.MayBeWriting && !starting && !rebooting && !unused && !f.guarded()
}

// guarded says that a hook's owner, or whoever maintains the host, may need it running.
func (f *Facts) guarded() bool { return f.Machine.HasHooks || f.Maintenance.Holds }

func (f *Facts) remediable() bool {
	return f.Stage() == v1alpha1.StageBound && f.Machine != nil && !f.Leaving
}

// startRemediation takes up a health check's request. nextRemediationStep holds that back while the
// Machine is not remediable, the host is in maintenance, an operator's request is open, or etcd is down.
func (f *Facts) startRemediation() (binding.Step, bool) {
	switch {
	case f.Remediation == nil:
		return binding.Step{}, false
	case f.outdated() && f.Remediation.Annotation: // a health check that still means it will ask again
		return binding.Step{Action: binding.ClearUnhealthy}, true
	case f.outdated():
		return binding.Step{}, false
	case f.Remediation.Old && f.Stale(binding.NodeObject): // the Node's return may be what ended the earlier request
		return f.Read(binding.NodeObject), true
	}
	first := v1alpha1.Remediation{Source: f.Remediation.ID, BindingID: f.BindingID(), ID: f.NewID}
	if !f.Machine.Provisioned() || f.Machine.Failure != nil {
		first.Message = "the Machine is not provisioned, so a power cycle could only harm it"
		return f.giveUp(first), true
	}
	return f.nextTry(first, f.Remediation, ""), true
}

// outdated says that nothing shows an old request to be right still.
func (f *Facts) outdated() bool { return f.Remediation.Old && (f.Node == nil || !f.KubeletSilent) }

// forRemediation is what the remediation's current step wants. An agent that answers restarts
// its own host, with no fencer. After its last try a remediation gives up, and wants nothing.
func (f *Facts) forRemediation() Operation {
	switch r := f.Host.Spec.Remediation; {
	case r == nil || r.BindingID != f.BindingID() || !f.remediable() || f.stepOverdue(r) || f.Maintenance.Holds:
	case r.Step == v1alpha1.RemediationRestarting && f.asked() != nil && f.restartsItself(r):
		if answer, _ := f.ownAnswer(r); answer.ID == "" {
			own := lease.OneShot{Binding: lease.BindingID(r.BindingID), Request: lease.RequestID(r.ID), Expires: f.Now.Add(binding.RequestLifetime)}
			return Operation{Action: v1alpha1.ActionPowerCycle, Cause: r.ID, Evidence: remediationEvidence, Own: own}
		}
	case r.Step == v1alpha1.RemediationPoweringOff && f.asked() != nil && !f.confirmedOff(r.ID) && !f.restartsItself(r) && !f.cameBack(r):
		return Operation{Action: v1alpha1.ActionPowerOff, Cause: r.ID, Evidence: remediationEvidence}
	case r.Step == v1alpha1.RemediationPoweringOn && !f.poweredOn(r):
		return Operation{Action: v1alpha1.ActionPowerOn, Cause: r.ID, Evidence: binding.HostObject}
	}
	return Operation{}
}

// restartsItself says that this try can go through the host's own agent.
func (f *Facts) restartsItself(r *v1alpha1.Remediation) bool {
	_, failed := f.ownAnswer(r)
	return !f.AgentSilent() && f.Report().BMC.State == lease.BMCReady && !failed && !f.attempted(r.ID)
}
