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
		f = &Facts{&failed, f.Powering, f.Scheduling}
	}
	s := binding.MachineStatus{
		Now: f.Now, Failure: m.Failure, Conditions: f.progress(step.Wait),
		Drained: f.Drain.Done || f.Stage() == v1alpha1.StageReleasing,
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
	if c := f.Unreadable(); c != nil {
		s.Conditions = append(s.Conditions, *c)
	}
	return s, len(s.Conditions) > 0 || m.Paused || m.Host != ""
}
