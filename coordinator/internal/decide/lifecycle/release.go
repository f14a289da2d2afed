package lifecycle

import (
	"slices"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// nextLeaving takes a binding whose Machine is deleted, or whose Host is retired, to Releasing.
func nextLeaving(f *Facts) binding.Step {
	if m := f.Tenant(); f.Retiring() && m != nil && m.Failure == nil {
		return f.failHostDeleted()
	}
	if c := f.disputeWait(); c != nil {
		return binding.WaitFor(c)
	}
	if m := f.Tenant(); m != nil && m.OwnerDeleting && !m.Deleting && !f.Retiring() {
		return awaitOwnerDrain(f, m)
	}
	if step, ok := hooksAndDrain(f); ok {
		return step
	}
	return f.advance(v1alpha1.StageReleasing)
}

// nextReleasing has the host cleaned, and then lets go of the Node, the Machine
// and the Host, in that order.
func nextReleasing(f *Facts) binding.Step {
	m := f.Tenant()
	if m != nil && !m.Deleting && m.Failure == nil {
		if f.Stale(binding.MachineObject) {
			return f.Read(binding.MachineObject)
		}
		return fail(v1alpha1.ReasonHostLost, "Host %s was released. A Machine never gets a second host, so delete this one", f.Key.Name)
	}
	stopped, step := stopHost(f)
	if !stopped {
		return step
	}
	if m == nil && !f.Cleaned() && !f.HostDeleting() && !f.OwnsNode() {
		return step // all that can be done is done
	}
	if remove, ok := removeNode(f); ok {
		return remove
	}
	if m != nil && m.Deleting && m.Finalized {
		if release := releaseMachine(f, m); release.Action != binding.Wait || !f.Retiring() {
			return release
		}
	}
	switch {
	// Whoever retires a host counts on its cleaning.
	case f.HostDeleting() && (f.Cleaned() || f.DeletionMode() != v1alpha1.DeletionRetire):
		return f.releaseHost()
	case !f.Cleaned():
		return step
	case f.Stale(binding.MachineObject):
		return f.Read(binding.MachineObject)
	case m != nil && m.Deleting:
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonMachineFinalizer,
			"The host is clean, but another finalizer holds Machine %s. If its owner is gone, remove it with %s", m.Ref.Name, m.Ref.Command("edit")))
	}
	// Cluster API's own Machine outlives ours, and deletes the Node by name when it goes.
	if i := slices.IndexFunc(f.OtherMachines, func(o *binding.Machine) bool { return o.Ref == binding.MachineRef{Key: binding.MachineOf(f.Host).Key} }); m == nil && i >= 0 {
		m = f.OtherMachines[i]
	}
	if m != nil {
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonMachineNotDeleted,
			"The host is clean, but Machine %s still names it. Run %s", m.Ref.Name, m.DeleteCommand()))
	}
	return binding.Step{Action: binding.SetBinding, Tenant: f.tenantAfterRelease()}
}

// stopHost says whether the Node may go. The step is what to do if not, and
// otherwise what the Host is left waiting for.
func stopHost(f *Facts) (stopped bool, step binding.Step) {
	cleaning := f.cleaningWait()
	switch {
	case f.Cleaned(), f.vouchedFor():
		return true, binding.Step{}
	case !f.AgentSilent() && f.Reports(lease.Deprovisioning), f.CleanRunning():
		return false, binding.WaitFor(cleaning)
	case f.Reports(lease.CleaningFailed):
		c := f.Quarantine()
		c.Type = v1alpha1.Released
		c.Message += ". To give the server up instead, make sure that the host is off and run " + f.ForceCommand()
		return f.Report().Stopped || f.Forced(), binding.WaitFor(c)
	case !f.AgentSilent():
		return false, f.deprovision(cleaning)
	case f.ClockRanOut() && f.Stale(f.confirmLost()):
		return false, f.Read(f.confirmLost())
	}
	return f.GivenUp(), binding.WaitFor(f.silenceWait())
}

func releaseMachine(f *Facts, m *binding.Machine) binding.Step {
	switch {
	case f.preDrainHeld(m):
		return binding.WaitFor(f.hookWait(m, "preDrain", m.PreDrainHooks))
	case len(m.PreTerminateHooks) > 0:
		return binding.WaitFor(f.hookWait(m, "preTerminate", m.PreTerminateHooks))
	}
	return binding.Step{Action: binding.RemoveMachineFinalizer, Event: f.unfenced()}
}

// removeNode is done once an uncached read finds no Node of ours. That read
// follows the agent's report, so it also finds a Node that a lost host's kubelet
// registered again before it was stopped.
func removeNode(f *Facts) (binding.Step, bool) {
	if c := f.clusterWait(); c != nil {
		return binding.WaitFor(c), true
	}
	if !f.OwnsNode() || f.Node.Deleting && !f.Node.Strippable {
		if f.Stale(binding.NodeObject) {
			return f.Read(binding.NodeObject), true
		}
		if !f.OwnsNode() {
			return binding.Step{}, false
		}
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonNodeFinalizer,
			"Node %s is held by finalizer %s. If its owner is gone, remove it with %s, or add it to --strip-node-finalizers",
			f.Node.Name, strings.Join(f.Node.Held, ", "), f.Node.Command("edit"))), true
	}
	if f.Stale(f.confirmNode()) {
		return f.Read(f.confirmNode()), true
	}
	return binding.Step{Action: binding.RemoveNode}, true
}

// nextOrphanLeaving is the deletion of a Machine whose Host is missing.
func nextOrphanLeaving(f *Facts, m *binding.Machine) binding.Step {
	if step, ok := hooksAndDrain(f); ok {
		return step
	}
	if (m.Failure == nil || f.OwnsNode()) && !f.ClockRanOut() {
		if f.Etcd != nil {
			return binding.WaitFor(f.EtcdDown(v1alpha1.Released))
		}
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonHostMissing,
			"Host %s is missing, so nothing can clean it. Unless it is restored, the deletion ends by itself after %s", f.Key.Name, f.LostTimeout))
	}
	if c := f.orphanStateWait(); c != nil {
		return binding.WaitFor(c)
	}
	if step, ok := removeNode(f); ok {
		return step
	}
	return releaseMachine(f, m)
}
