package lifecycle

import (
	"cmp"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// PlanDrain returns what is left for the coordinator to do.
func (f *Facts) PlanDrain() binding.DrainPlan {
	m := f.Tenant()
	switch evictAll := (binding.DrainStage{Wanted: true}); {
	case m == nil:
		return binding.DrainPlan{Evict: evictAll, Maintenance: f.Maintaining()}
	case f.Maintaining(): // what lets a deletion skip Pods does not let a shutdown
		return binding.DrainPlan{Evict: evictAll, Detach: m.Drain.Detach, Maintenance: true}
	}
	plan := m.Drain.DrainPlan
	drained := m.Drain.DrainedNode != "" && (f.Node == nil || f.Node.Name == m.Drain.DrainedNode)
	plan.Evict.Wanted = !m.SkipDrain && !drained
	return plan
}

// awaitOwnerDrain waits for Cluster API's drain, which never ends on a dead host.
// That we cannot reach a cluster says nothing of whether core can.
func awaitOwnerDrain(f *Facts, m *binding.Machine) binding.Step {
	switch {
	case m.OwnerSkipsDrain:
	case f.ClockRanOut() && f.Stale(f.confirmLost()):
		return f.Read(f.confirmLost())
	case f.GivenUp(), f.NodesWaived && f.hostGivenUp(m):
		return binding.Step{Action: binding.SkipDrain}
	case f.Host != nil && f.AgentSilent() && !f.BrieflyAway:
		return binding.WaitFor(f.silenceWait())
	case f.NodesDown != nil:
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonClusterUnreachable,
			"Cluster API runs its hooks and its drain first, and for the coordinator %v. If Cluster API is cut off too, mend that; or to go on with no drain, run %s",
			f.NodesDown, f.skipDrainCommand(m)))
	case f.ClockRanOut() && f.orphanStateWait() != nil:
		return binding.WaitFor(f.orphanStateWait())
	}
	return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonDraining, "Cluster API runs its hooks and its drain first. To see what holds them, run %s",
		m.Known().Command("describe")))
}

// hostGivenUp says that the Machine failed when its host was retired or lost.
func (f *Facts) hostGivenUp(m *binding.Machine) bool {
	return f.Host == nil && m.Failure != nil && (m.Failure.Reason == v1alpha1.ReasonHostDeleted || m.Failure.Reason == v1alpha1.ReasonHostLost)
}

// hooksAndDrain runs what comes before the host is taken away: hooks and the drain.
func hooksAndDrain(f *Facts) (binding.Step, bool) {
	if f.ClockRanOut() && f.Stale(f.confirmLost()) {
		return f.Read(f.confirmLost()), true
	}
	m := f.Tenant()
	// Hooks guard even a dead host, which is cleaned if it returns. Forgetting it destroys nothing.
	hooked := m != nil && !f.vouchedFor()
	if hooked && f.preDrainHeld(m) {
		return binding.WaitFor(f.hookWait(m, "preDrain", m.PreDrainHooks)), true
	}
	if step, ok := drainNode(f); ok {
		return step, true
	}
	if hooked && len(m.PreTerminateHooks) > 0 {
		return binding.WaitFor(f.hookWait(m, "preTerminate", m.PreTerminateHooks)), true
	}
	return binding.Step{}, false
}

func drainNode(f *Facts) (binding.Step, bool) {
	switch plan := f.PlanDrain(); {
	case f.GivenUp():
		return binding.Step{}, false
	case f.NodesDown != nil && plan.Evict.Wanted:
		c := f.unreachableWait(plan.Evict)
		return binding.WaitFor(c), c != nil
	case !plan.Evict.Wanted && !plan.Detach.Wanted, !f.RunsNode(), f.Drain.Done:
		return binding.Step{}, false
	case f.Stale(f.confirmNode()):
		return f.Read(f.confirmNode()), true
	}
	return binding.Step{Action: binding.DrainNode, Wait: f.drainWait()}, true
}

// unreachableWait holds the cleaning of a host whose Pods cannot be seen, for as
// long as the Machine lets a drain take.
func (f *Facts) unreachableWait(evict binding.DrainStage) *binding.Condition {
	m := f.Tenant()
	timedOut := m != nil && m.OwnerDeleting && evict.Timeout > 0 && f.Now.Sub(cmp.Or(evict.Since, m.DeletedAt)) >= evict.Timeout
	switch {
	case !f.started(), f.Cleaned(), timedOut:
		return f.clusterWait()
	case f.AgentSilent() && !f.BrieflyAway:
		return f.silenceWait()
	}
	wayOut := "to give the server up, power it off and run " + f.ForceCommand()
	if m != nil {
		wayOut = "to clean the host with no drain, run " + f.skipDrainCommand(m)
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonClusterUnreachable, "Host %s may be running Pods, and cannot be drained: %v. Mend that; or %s", f.Key.Name, f.NodesDown, wayOut)
}

func (f *Facts) skipDrainCommand(m *binding.Machine) string {
	target, annotations := m.Known(), "machine.cluster.x-k8s.io/exclude-node-draining=true machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach=true"
	if m.Drain.OwnerMissing {
		target = m.Ref.Key
	}
	if m.Ref.Kind == v1alpha1.OpenShiftMachine && m.Owner == "" {
		annotations = "machine.openshift.io/exclude-node-draining=true"
	}
	return strings.TrimSuffix(target.Command("annotate --overwrite"), "'") + " " + annotations + "'"
}

// preDrainHeld follows each API: only OpenShift skips these hooks with the drain.
func (f *Facts) preDrainHeld(m *binding.Machine) bool {
	mayHaveNode := m.LinkedNode != nil || f.RunsNode() || f.NodesDown != nil && f.started()
	return len(m.PreDrainHooks) > 0 && (!m.SkipDrain || m.Owner != "") && mayHaveNode
}

func (f *Facts) hookWait(m *binding.Machine, kind string, hooks []string) *binding.Condition {
	if m.Owner != "" && !m.OwnerDeleting {
		return binding.False(v1alpha1.Released, v1alpha1.ReasonHookPresent,
			"The Machine has %s hooks, whose owners act only once it is deleted: %s. Run %s", kind, strings.Join(hooks, ", "), m.DeleteCommand())
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonHookPresent,
		"Waiting for the owners of these %s hooks to remove them: %s. To go on without them, remove them with %s",
		kind, strings.Join(hooks, ", "), m.Known().Command("edit"))
}

func (f *Facts) drainWait() *binding.Condition {
	c := binding.False(v1alpha1.Released, v1alpha1.ReasonDraining, "Draining Node %s", f.Node.Name)
	if f.Drain.Problem != "" {
		c.Message += ": " + f.Drain.Problem + ". To give up on its Pods, run " + f.Node.Command("delete")
	}
	if f.Host != nil && f.AgentSilent() && !f.BrieflyAway {
		c.Message += ". " + f.silenceWait().Message
	}
	return c
}
