package lifecycle

import (
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Kubernetes and Cluster API act on what a restore brings back. None of that is an order.

// worksFor is the binding that the agent reports, or "". After a restore of etcd it may be an old one.
func (f *Facts) worksFor() string {
	if r := f.Agent.Report; r != nil && (f.Host == nil || f.Report() != nil) {
		return string(r.Binding)
	}
	return ""
}

func (f *Facts) worksForAnother() bool { return f.worksFor() != "" && f.worksFor() != f.BindingID() }

func (f *Facts) nodeOfAnother() bool {
	return f.Node != nil && binding.HostOf(f.Node.ProviderID) == f.Key.Name && f.Node.ProviderID != f.ProviderID()
}

// contradicted says that the agent or the Node names another binding. Any of the three may be the old one.
func (f *Facts) contradicted() bool {
	m := f.Tenant()
	return m != nil && m.Provisioned() && f.BindingID() != "" && (f.worksForAnother() || f.nodeOfAnother())
}

// supplanted says that it is the Machine: a second witness shows that its host has moved on.
func (f *Facts) supplanted() bool {
	switch {
	case f.BindingID() == "":
		return false
	case !f.worksForAnother():
		return f.Host == nil && f.nodeOfAnother() && f.worksFor() == ""
	}
	return string(f.Agent.Report.Deprovisioned) == f.BindingID() || f.nodeOfAnother() && (f.Host == nil || f.Node.ProviderID == binding.ProviderID(f.Key.Name, f.worksFor(), nil))
}

// disowned says that the garbage collector deletes the Machine, or is about to,
// because a restore gave an owner another UID.
func (f *Facts) disowned() bool {
	m := f.Tenant()
	return m != nil && (m.Origin == binding.RestoredOrphan || m.Origin != binding.Native && f.MissingOwner != "") && !f.supplanted()
}

// initialize marks a Machine as ours, and a restored one as whole again once all its owners are there.
func initialize(f *Facts) (binding.Step, bool) {
	m := f.Tenant()
	switch {
	case m == nil || m.Deleting:
		return binding.Step{}, false
	case m.Origin == binding.Restored && m.Unhealthy: // a health check that still means it will ask again
		return binding.Step{Action: binding.ClearUnhealthy}, true
	case m.Origin == binding.Restored && f.Stale(binding.MachineScope):
		return f.Read(binding.MachineScope), true
	}
	whole := !f.disowned() && m.Origin != binding.RestoredOrphan
	return binding.Step{Action: binding.InitializeMachine, Whole: whole}, !m.Finalized || m.Ref.ID == "" || m.Origin == binding.Restored && whole
}

// shieldNode keeps Cluster API's core, which drains and deletes Nodes by name
// alone, from one whose end nobody ordered.
func shieldNode(f *Facts) (binding.Step, bool) {
	m := f.Tenant()
	if m == nil || !m.OwnerFinalized {
		return binding.Step{}, false
	}
	vouched := f.worksFor() != "" && !f.worksForAnother()
	if m.Origin != binding.Native && (m.OwnerDeleting || m.Guarded) && f.Stale(binding.MachineScope|binding.MachineObject) {
		return f.Read(binding.MachineScope | binding.MachineObject), true
	}
	unmeant := m.OwnerDeleting && f.disowned() && !f.MachinesUninstalling && !f.leavingAnyway()
	switch {
	case !m.Guarded:
		return binding.Step{Action: binding.GuardOwner}, unmeant || f.contradicted() && !vouched
	case vouched && !unmeant:
		return binding.Step{Action: binding.UnguardOwner}, true
	case !m.OwnerDeleting:
		return binding.Step{}, false
	}
	// Core's hooks go with its part, so a guard that rested on one glance is not enough.
	heardOut := f.disputeWait() == nil && (f.Host == nil || !f.AgentSilent() || m.SkipDrain || f.Retiring())
	return binding.Step{Action: binding.RemoveOwnerFinalizer}, unmeant || f.supplanted() || heardOut
}
