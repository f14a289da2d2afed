package lifecycle

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// These hold a deletion for a cause outside it. Each names its cause, and the way out.

// PauseWait names what holds up a paused binding or Host.
func (f *Facts) PauseWait(t v1alpha1.ConditionType) *binding.Condition {
	if f.Host != nil && binding.Uninstalled(f.Host) {
		return binding.False(t, v1alpha1.ReasonPaused, "Hostlease was uninstalled. To take that back, run 'hostlease-coordinator uninstall --undo --namespace %s'", f.Key.Namespace)
	}
	if c := f.Unreadable(); c != nil {
		return binding.False(t, c.Reason, "%s", c.Message)
	}
	if f.HostPaused() {
		return binding.False(t, v1alpha1.ReasonPaused, "The Host is paused, or being moved. To unpause it, run 'kubectl -n %s annotate hosts.hostlease.io %s %s-'",
			f.Key.Namespace, f.Key.Name, binding.PausedAnnotation)
	}
	m := f.Tenant()
	return binding.False(t, v1alpha1.ReasonPaused, "Machine %s or its Cluster is paused. Unpause that, as with %s", m.Ref.Name, m.Ref.Command("edit"))
}

// disputeWait holds a deletion while nothing shows whose Pods a drain or a cleaning would hit.
func (f *Facts) disputeWait() *binding.Condition {
	m := f.Tenant()
	switch {
	case !f.contradicted() || f.supplanted() || f.Cleaned() || f.GivenUp() || !f.PlanDrain().Evict.Wanted || f.KubeletSilent() && !m.Guarded:
		return nil
	case f.Host != nil && f.AgentSilent():
		return f.silenceWait()
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonBindingDisputed,
		"The agent or the Node of host %s names another binding than this Machine's, as after a restore. If that lasts, drain the Node yourself unless it serves another Machine, and run %s",
		f.Key.Name, f.skipDrainCommand(m))
}

// clusterWait holds what needs the Nodes of a cluster that does not answer.
func (f *Facts) clusterWait() *binding.Condition {
	if f.NodesDown == nil || f.NodesWaived {
		return nil
	}
	return binding.False(f.waitType(), v1alpha1.ReasonClusterUnreachable, "Waiting for up to %s, because %v", f.LostTimeout, f.NodesDown)
}

// silenceWait is for a host whose agent takes no order.
func (f *Facts) silenceWait() *binding.Condition {
	const released = v1alpha1.Released
	agent := "The agent is silent"
	if why := f.Obstacle(); why != "" {
		agent = "The agent can take no order (" + binding.Quote(why) + ")"
	} else if q := f.Quarantine(); q != nil {
		agent = "The agent has lost its journal (" + string(q.Reason) + ")"
	}
	if f.reinstalling() && f.Agent.Report == nil {
		agent += ", perhaps because the host is writing its image"
	}
	wayOut := f.wayOut()
	switch {
	case f.Etcd != nil:
		return f.EtcdDown(released)
	case f.awaitsOnlyCleaning() && f.Power.Off:
		return binding.False(released, v1alpha1.ReasonHostSilent,
			"The host is off, and was never cleaned. To forget it, run %s; to have it cleaned, run %s. %s", f.ForceCommand(), f.HostCommand("power on"), f.rescueAdvice())
	case f.awaitsOnlyCleaning():
		return binding.False(released, v1alpha1.ReasonHostSilent,
			"%s, and the host was never cleaned. It is cleaned when the agent returns; to forget it, make sure that the host is off and run %s. %s", agent, f.ForceCommand(), f.rescueAdvice())
	case f.Power.Awaited:
		return f.Power.Wait
	case f.NodesDown != nil:
		return binding.False(released, v1alpha1.ReasonClusterUnreachable, "%s, and %v. %s", agent, f.NodesDown, wayOut)
	case !f.KubeletSilent():
		return binding.False(released, v1alpha1.ReasonAgentSilent, "%s, but the kubelet of Node %s is alive. %s", agent, f.Node.Name, wayOut)
	case f.Stateful != "":
		return binding.False(released, v1alpha1.ReasonStatefulWorkload,
			"%s, and the kubelet is silent, but the host may still be writing to %s. %s", agent, f.Stateful, wayOut)
	}
	return binding.False(released, v1alpha1.ReasonHostSilent,
		"%s, and the kubelet is silent. The deletion ends by itself after %s of that, unless the Node has volumes or StatefulSet Pods", agent, f.SilenceLimit())
}

// wayOut ends a wait for a host that may still be running.
func (f *Facts) wayOut() string {
	text := "Bring the agent back, or make sure that the host is off and run " + f.ForceCommand()
	if f.Power.Fenceable {
		text = "Bring the agent back, or run " + f.HostCommand("power off") + "; or make sure that the host is off and run " + f.ForceCommand()
	}
	if f.Power.Unconfirmed != "" {
		return f.Power.Unconfirmed + ". " + text
	}
	return text
}

// orphanStateWait holds a deletion that has no Host for an operator to retire.
func (f *Facts) orphanStateWait() *binding.Condition {
	if f.Host != nil || !f.OwnsNode() || !f.KubeletSilent() || !f.stateAtStake() {
		return nil
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonStatefulWorkload,
		"Host %s is missing and its kubelet is silent, but it may still be writing to %s. Make sure that it is off, and run %s",
		f.Key.Name, f.Stateful, f.Node.Command("delete"))
}
