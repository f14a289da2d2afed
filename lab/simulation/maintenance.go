//go:build simulation

package simulation

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

// maintain begins a maintenance, often with a shutdown, or ends one.
func maintain(w *World) {
	slot := w.pick(w.hosts)
	h := w.kube.hosts.now[slot]
	if h == nil || w.resume(slot) {
		return
	}
	w.note(operator, "maintains", h.Name)
	w.history.hosts[slot].maintained = true
	w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Maintenance = &v1alpha1.Maintenance{Reason: "repair"} })
	if !w.oneIn(4) {
		w.request(slot, v1alpha1.ActionShutdown)
	}
}

// resume has somebody press the button too. It returns false if there is no maintenance to end.
func (w *World) resume(slot int) bool {
	h := w.kube.hosts.now[slot]
	if h == nil || h.Spec.Maintenance == nil {
		return false
	}
	w.note(operator, "resumes", h.Name)
	w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Maintenance = nil })
	if !w.oneIn(8) {
		w.servers[slot].powerOn()
	}
	return true
}

func resuming(h *v1alpha1.Host) bool {
	c := meta.FindStatusCondition(h.Status.Conditions, string(v1alpha1.InMaintenance))
	return c != nil && c.Reason == string(v1alpha1.ReasonResuming)
}

func (c nodesIO) SetMaintenance(_ context.Context, seen *reconcile.Node, held bool) (*reconcile.Node, error) {
	return c.patch(seen, func(n *node) {
		if n.InMaintenance = held; !held {
			c.Counts["resumed Nodes"]++
			n.Cordoned = false
		}
	})
}

// cordonForMaintenance returns false if the Node is no longer held.
func (c *coordinator) cordonForMaintenance(slot int) bool {
	n := c.kube.nodes.now[slot]
	if !c.history.hosts[slot].maintained {
		c.history.harmed(OnlyAnOrder, "a coordinator drained the Node of %s, which nobody maintains", n.of.id)
	}
	if n.InMaintenance && !n.Cordoned {
		c.editNode(slot, func(n *node) { n.Cordoned = true })
	}
	return n.InMaintenance
}

// shutDown is the agent's.
func (a *agent) shutDown(request lease.RequestID) {
	a.note(a.name, "shuts the system down")
	a.history.powerCut(a.slot, request)
	a.Counts["shutdowns"]++
	o, n := a.history.orders[request], a.kube.nodes.now[a.slot]
	if o != nil && n != nil && o.serving == n.of && n.Ready && !n.of.vacated && !n.of.ordered() {
		a.history.broken(OnlyAnOrder, "%s shut down %s, whose Node was never drained", request, hostNames[a.slot])
	}
	a.powerOff()
}

// wantHeldOff allows a Host in maintenance only the attempts that an operator asked for, and a second look at a host that is off.
func (h *history) wantHeldOff(host *v1alpha1.Host, a v1alpha1.Attempt) {
	last := host.Spec.Fencing.Last
	confirms := a.Action == v1alpha1.ActionPowerOff && last != nil && last.Action == v1alpha1.ActionPowerOff
	if host.Spec.Maintenance != nil && host.Spec.Request == nil && h.orders[lease.RequestID(a.ID)] == nil && !confirms {
		h.broken(OnlyAnOrder, "%s is to %s %s during its maintenance", a.ID, a.Action, host.Name)
	}
}

func (w *World) wantNoHoldLeft() {
	for slot, h := range w.kube.hosts.now {
		if h == nil || h.Spec.Binding == nil || h.Spec.Binding.Stage != v1alpha1.StageBound {
			continue
		}
		if n := w.kube.nodes.now[slot]; n != nil && n.of.id == h.Spec.Binding.ID && n.ProviderID != "" && (n.InMaintenance || n.Cordoned) {
			w.history.broken(DeletionEnds, "Node %s stays in maintenance", n.Name)
		}
		for _, m := range w.kube.machines.now {
			if m != nil && m.Ref == reconcile.MachineOf(h) && m.HealthChecks.Ours() {
				w.history.broken(DeletionEnds, "the health checks of Machine %s stay off", m.Ref.Name)
			}
		}
	}
}
