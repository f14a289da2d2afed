package binding

import (
	"slices"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// nextLeaving takes a binding whose Machine or Host is deleted to Releasing.
func nextLeaving(f Facts) Step {
	if m := f.Tenant(); f.hostDeleting() && m != nil && m.Failure == nil {
		return fail(v1alpha1.ReasonHostDeleted, "Host %s was deleted. A Machine never gets a second host, so delete this one", f.HostName)
	}
	if m := f.Tenant(); m != nil && m.Vacating && !m.Deleting && !f.hostDeleting() {
		return nextVacating(f, m)
	}
	if step, ok := vacate(f); ok {
		return step
	}
	return f.advance(v1alpha1.StageReleasing)
}

// nextVacating waits for Cluster API's drain, which never ends on a dead host,
// or without the API server.
func nextVacating(f Facts, m *Machine) Step {
	switch {
	case f.clockRanOut() && !m.Hurried && f.stale(f.confirmLost()):
		return f.read(f.confirmLost())
	// Core may reach a cluster that we cannot, so its drain gets its own time.
	case (f.givenUp() || f.NodesWaived && f.Now.Sub(m.DeletedAt) >= f.LostTimeout) && !m.Hurried:
		return Step{Action: SkipDrain}
	case f.clusterWait() != nil && !m.Hurried:
		return rest(f.clusterWait())
	case f.Host != nil && f.agentSilent() && !f.Blip && !m.Hurried:
		return rest(f.silenceWait())
	case f.clockRanOut() && f.orphanStateWait() != nil && !m.Hurried:
		return rest(f.orphanStateWait())
	}
	return rest(notYet(v1alpha1.Released, v1alpha1.ReasonDraining, "Cluster API runs its hooks and its drain first. To see what holds them, run %s",
		f.machineCommand("describe", m.known())))
}

// vacate runs what comes before the host is taken away: hooks and the drain.
func vacate(f Facts) (Step, bool) {
	if f.clockRanOut() && f.stale(f.confirmLost()) {
		return f.read(f.confirmLost()), true
	}
	m := f.Tenant()
	// Hooks guard the host. Forgetting one that is dead destroys nothing.
	hooked := m != nil && (!f.hostDeleting() || !f.givenUp())
	if hooked && f.preDrainHeld(m) {
		return rest(f.hookWait(m, "preDrain", m.PreDrainHooks)), true
	}
	drains := !f.givenUp() && (m == nil || !m.SkipDrain)
	if c := f.clusterWait(); c != nil && drains {
		return rest(c), true
	}
	if drains && f.runsNode() && !f.Drain.Done {
		if f.stale(f.confirmNode()) {
			return f.read(f.confirmNode()), true
		}
		return Step{Action: DrainNode, Wait: f.drainWait()}, true
	}
	if hooked && len(m.PreTerminateHooks) > 0 {
		return rest(f.hookWait(m, "preTerminate", m.PreTerminateHooks)), true
	}
	return Step{}, false
}

func (f Facts) preDrainHeld(m *Machine) bool {
	return len(m.PreDrainHooks) > 0 && !m.SkipDrain && (m.LinkedNode != nil || f.ownsNode())
}

func (f Facts) hookWait(m *Machine, kind string, hooks []string) *Condition {
	return notYet(v1alpha1.Released, v1alpha1.ReasonHookPresent,
		"Waiting for the owners of these %s hooks to remove them: %s. To go on without them, remove them with %s",
		kind, strings.Join(hooks, ", "), f.machineCommand("edit", m.known()))
}

func (f Facts) drainWait() *Condition {
	c := notYet(v1alpha1.Released, v1alpha1.ReasonDraining, "Draining Node %s", f.Node.Name)
	if f.Drain.Problem != "" {
		c.Message += ": " + f.Drain.Problem + ". To give up on its Pods, run " + f.Node.command("delete")
	}
	if f.Host != nil && f.agentSilent() && !f.Blip {
		c.Message += ". " + f.silenceWait().Message
	}
	return c
}

// nextReleasing has the host cleaned, and then lets go of the Node, the Machine
// and the Host, in that order.
func nextReleasing(f Facts) Step {
	m := f.Tenant()
	if m != nil && !m.Deleting && m.Failure == nil {
		if f.stale(MachineObject) {
			return f.read(MachineObject)
		}
		return fail(v1alpha1.ReasonHostLost, "Host %s was released. A Machine never gets a second host, so delete this one", f.HostName)
	}
	stopped, step := stopHost(f)
	if !stopped {
		return step
	}
	if m == nil && !f.cleaned() && !f.hostDeleting() && !f.ownsNode() {
		return step // all that can be done is done
	}
	if remove, ok := removeNode(f); ok {
		return remove
	}
	if m != nil && m.Deleting && m.Finalized {
		if release := releaseMachine(f, m); release.Action != Rest || !f.hostDeleting() {
			return release
		}
	}
	switch {
	case f.hostDeleting():
		return Step{Action: ReleaseHost, Event: f.unfenced()}
	case !f.cleaned():
		return step
	case f.stale(MachineObject):
		return f.read(MachineObject)
	case m != nil && m.Deleting:
		return rest(notYet(v1alpha1.Released, v1alpha1.ReasonMachineFinalizer,
			"The host is clean, but another finalizer holds Machine %s. If its owner is gone, remove it with %s", m.Ref.Name, f.machineCommand("edit", m.Ref)))
	}
	// Cluster API's own Machine outlives ours, and deletes the Node by name when it goes.
	if i := slices.IndexFunc(f.Others, func(o *Machine) bool { return o.Ref.ID == "" && o.Ref.Name == f.Binding().Machine.Name }); m == nil && i >= 0 {
		m = f.Others[i]
	}
	if m != nil {
		return rest(notYet(v1alpha1.Released, v1alpha1.ReasonMachineNotDeleted,
			"The host is clean, but Machine %s still names it. Run %s", m.Ref.Name, f.deleteCommand(m)))
	}
	return Step{Action: SetBinding, Event: &Event{Reason: "Released", Message: "The host is clean of Machine " + f.Binding().Machine.Name}}
}

// stopHost says whether the Node may go. The step is what to do if not, and
// otherwise what the Host is left waiting for.
func stopHost(f Facts) (stopped bool, step Step) {
	cleaning := notYet(v1alpha1.Released, v1alpha1.ReasonCleaning, "Host %s is being cleaned", f.HostName)
	switch {
	case f.cleaned():
		return true, Step{}
	case !f.agentSilent() && f.reports(lease.Deprovisioning), f.cleanRunning():
		return false, rest(cleaning)
	case f.reports(lease.CleaningFailed):
		c := f.quarantine()
		c.Type = v1alpha1.Released
		return f.report().Stopped || f.hostDeleting(), rest(c)
	case !f.agentSilent():
		o := lease.Order{Verb: lease.Deprovision, Binding: lease.BindingID(f.BindingID()), Pool: f.keptFor()}
		if o.Pool != "" {
			o.Verb = lease.DeprovisionKeeping
		}
		return false, f.order(o, HostObject, cleaning)
	case f.clockRanOut() && f.stale(f.confirmLost()):
		return false, f.read(f.confirmLost())
	}
	return f.givenUp(), rest(f.silenceWait())
}

// removeNode is done once an uncached read finds no Node of ours. That read
// follows the agent's report, so it also finds a Node that a lost host's kubelet
// registered again before it was stopped.
func removeNode(f Facts) (Step, bool) {
	if c := f.clusterWait(); c != nil {
		return rest(c), true
	}
	if !f.ownsNode() || f.Node.Deleting && !f.Node.Strippable {
		if f.stale(NodeObject) {
			return f.read(NodeObject), true
		}
		if !f.ownsNode() {
			return Step{}, false
		}
		return rest(notYet(v1alpha1.Released, v1alpha1.ReasonNodeFinalizer,
			"Node %s is held by finalizer %s. If its owner is gone, remove it with %s, or add it to --strip-node-finalizers",
			f.Node.Name, strings.Join(f.Node.Held, ", "), f.Node.command("edit"))), true
	}
	if f.stale(f.confirmNode()) {
		return f.read(f.confirmNode()), true
	}
	return Step{Action: RemoveNode}, true
}

func releaseMachine(f Facts, m *Machine) Step {
	switch {
	case f.preDrainHeld(m):
		return rest(f.hookWait(m, "preDrain", m.PreDrainHooks))
	case len(m.PreTerminateHooks) > 0:
		return rest(f.hookWait(m, "preTerminate", m.PreTerminateHooks))
	}
	return Step{Action: ReleaseMachine, Event: f.unfenced()}
}
