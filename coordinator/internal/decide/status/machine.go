package status

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// OfMachine returns the status of f.Tenant(), and false if the Machine is
// about to get a host and a write now would be wasted.
func OfMachine(f *Facts, step binding.Step) (binding.MachineStatus, bool) {
	m := f.Tenant()
	if step.Failure != nil {
		failed := *f.Facts
		m = new(*m)
		m.Failure, failed.Machine = step.Failure, m
		f = &Facts{&failed, f.Powering, f.Scheduling, nil}
	}
	s := binding.MachineStatus{
		Now: f.Now, Failure: m.Failure, Conditions: f.withStep(f.progress(step.Wait)),
		Drained: f.Drain.Done && !f.Drain.Maintenance || f.Stage() == v1alpha1.StageReleasing,
	}
	s.Reinstalling = f.ReinstallProgress() != "" && !f.ReinstallHung
	if f.Node != nil && m.Provisioned() && f.Node.ProviderID == f.ProviderID() && f.BindingID() != "" {
		s.Node = f.Node
	}
	if c := f.DeletedAloneWait(); c != nil && !f.Leaving() && !f.Paused() {
		s.Conditions = append(s.Conditions, *c)
	}
	if f.Host != nil {
		if s.KeepAgentCondition = f.BrieflyAway; !f.BrieflyAway {
			s.Conditions = append(s.Conditions, f.agentCondition())
		}
		if c := f.Powering.Remediated(); c != nil {
			s.Conditions = append(s.Conditions, *c)
		}
		if r := f.Report(); r != nil && m.Host != "" && f.Stage() == v1alpha1.StageBound {
			s.Hostname, s.IPs, s.HostLabels = f.NodeName(), r.Addresses, f.Host.Labels
		}
	}
	for _, c := range []*binding.Condition{f.hostDown(m), f.Unreadable()} {
		if c != nil {
			s.Conditions = append(s.Conditions, *c)
		}
	}
	return s, len(s.Conditions) > 0 || m.Paused || m.Host != ""
}

// hostDown is nil unless a provisioned Machine's host is off or lost. It goes by
// what the Host shows, so a brief absence or a new coordinator changes nothing.
func (f *Facts) hostDown(m *binding.Machine) *binding.Condition {
	down := func(reason v1alpha1.Reason, format string, args ...any) *binding.Condition {
		return binding.False(v1alpha1.HostReachable, reason, format, args...)
	}
	nodeReady := f.Node != nil && f.Node.Ready
	switch {
	case !m.Provisioned() || m.Failure != nil || f.Leaving():
		return nil
	case f.Host == nil && f.Node != nil && !nodeReady:
		return down(v1alpha1.ReasonHostUnreachable, "Host %s is missing, and its Node is not Ready", f.Key.Name)
	case f.Host == nil:
		return nil
	case f.Host.Status.Power == v1alpha1.PowerOff:
		return down(v1alpha1.ReasonHostOff, "Host %s is off", f.Key.Name)
	case f.Host.Status.Power == v1alpha1.PowerOffUnconfirmed:
		return down(v1alpha1.ReasonHostOff, "Host %s was told to power off, and has not come back", f.Key.Name)
	}
	if agent := f.Shown(v1alpha1.AgentConnected); agent != nil && !agent.True && !nodeReady {
		return down(v1alpha1.ReasonHostUnreachable, "The agent of host %s is silent, and no Ready Node is seen on it", f.Key.Name)
	}
	return nil
}
