//go:build simulation

package simulation

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// The checks on what Kubernetes was told.

func retired(h *v1alpha1.Host) bool {
	return h.Spec.Deletion != nil && h.Spec.Deletion.HostUID == h.UID && h.Spec.Deletion.Mode != v1alpha1.DeletionWait
}

// hostPatched comes before hostWritten, if it is a coordinator that writes.
func (h *history) hostPatched(before, after *v1alpha1.Host, blind bool, seen grants) {
	if b := after.Spec.Binding; b != nil && h.tenancy(b.ID) == nil {
		t := &tenancy{id: b.ID, host: slotOf(after.Name), life: h.lives[reconcile.MachineOf(after)], blind: blind, reserved: h.moment()}
		h.tenancies = append(h.tenancies, t)
		h.reservedUnder(t, seen)
	}
	switch key := after.Spec.EnrollmentID; {
	case h.handedOver(before, after):
	case key != before.Spec.EnrollmentID && key != before.Annotations[v1alpha1.InvitedAnnotation]:
		h.harmed(SpeaksForItself, "Host %s lets in %s, which no operator approved", after.Name, key)
	case released(after) && retired(after) && key != "" && !h.revoked[key] && !h.kube.uninstalling:
		h.harmed(SpeaksForItself, "Host %s is retired, but its key can still knock", after.Name)
	}
}

func (h *history) keyRevoked(host *v1alpha1.Host) {
	if h.Counts["revocations"]++; !retired(host) {
		h.harmed(OnlyAnOrder, "the key of %s is revoked, though nobody retired it", host.Name)
	}
}

func (h *history) hostWritten(slot int, before, after *v1alpha1.Host) {
	if h.advance(); after != nil {
		h.powerOrdersWritten(slot, after)
	} else if retired(before) && before.Spec.Deletion.Mode == v1alpha1.DeletionForce {
		h.waiveAttempts(slot)
	}
	if after == nil {
		h.hosts[slot].lostHost, h.hosts[slot].remade = true, true
	}
	was, is := h.tenancyOf(before), h.tenancyOf(after)
	bound := is != nil && after.Spec.Binding.Stage == v1alpha1.StageBound
	if was != nil && before.Spec.Binding.Stage == v1alpha1.StageBound && !bound {
		was.over = h.moment()
	}
	if was != nil && after != nil && is != was && !h.handedOver(before, after) {
		h.freed(was)
	}
	if !bound {
		return
	}
	h.wantOwnBinding(is, after)
	if is.over = 0; !is.bound {
		is.bound = true
		h.reused(is)
	}
}

func (h *history) freed(t *tenancy) {
	switch name, n := hostNames[t.host], h.kube.nodes.now[t.host]; {
	case t.life.committed == t && !t.ordered() && !t.life.vanished && !h.kube.uninstalling:
		h.broken(OneToOne, "Host %s dropped binding %s, to which its Machine is committed", name, t.id)
	case t.unrecorded: // its Node is as it was before the adoption
	case h.hosts[t.host].holds == t:
		h.broken(CleanBeforeReuse, "Host %s was freed, but never cleaned of %s", name, t.id)
	case n != nil && n.of == t:
		h.broken(CleanBeforeReuse, "Host %s was freed while the Node of %s exists", name, t.id)
	}
}

func (h *history) reused(t *tenancy) {
	name := hostNames[t.host]
	h.wantNoPowerCutComing(t)
	h.wantClean(t)
	// A Host that was made anew does not remember its last tenant's Node, which only a cache can show.
	if n := h.kube.nodes.now[t.host]; n != nil && n.of != t && t.yieldsTo(n.of.life) && (!t.blind || n.of.reserved > h.hosts[t.host].created) && !h.hosts[t.host].unknowable {
		h.broken(CleanBeforeReuse, "%s was bound as %s while the Node of %s exists", name, t.id, n.of.id)
	}
	for _, m := range h.kube.machines.now {
		if m != nil && m.Host == name && m.life != t.life && t.yieldsTo(m.life) && !m.life.vanished && !m.life.forged {
			h.broken(CleanBeforeReuse, "%s was bound as %s while Machine %s names it", name, t.id, m.Ref.Name)
		}
	}
}

// yieldsTo says whose Machines and Nodes hold it up by naming its host. Another team's are in another cluster.
func (t *tenancy) yieldsTo(l *life) bool {
	return l.namespace == t.life.namespace || l.namespace == namespace
}

func (h *history) wantClean(t *tenancy) {
	if host := h.hosts[t.host]; host.holds != nil && host.holds != t && !host.unknowable {
		h.broken(CleanBeforeReuse, "%s was given to %s, but never cleaned of %s", hostNames[t.host], t.id, host.holds.id)
	}
}

func (h *history) machineWritten(m *machine) {
	if h.advance(); m == nil {
		return
	}
	if h.lives[m.Ref] = m.life; m.BindingID == "" || m.life.forged {
		return
	}
	t := h.tenancy(m.BindingID)
	switch {
	case t.life != m.life:
		h.broken(OneToOne, "Machine %s inherited binding %s from another of its name", m.Ref.Name, t.id)
	case m.life.committed != nil && m.life.committed != t:
		h.broken(OneToOne, "Machine %s had binding %s, and now has %s", m.Ref.Name, m.life.committed.id, t.id)
	case m.Failure != nil && !t.ordered() && !t.troubled && !m.life.vanished && !m.life.edited:
		h.broken(OnlyAnOrder, "Machine %s was failed without a cause: %s", m.Ref.Name, m.Failure.Message)
	}
	if m.life.committed == nil {
		m.life.committed = t
		h.wantRoom(t)
	}
}

// nodeTaken comes before a Node is drained or deleted.
func (h *history) nodeTaken(slot int, how string) {
	if n := h.kube.nodes.now[slot]; !n.of.ordered() {
		h.harmed(OnlyAnOrder, "%s the Node of %s, whose end nobody ordered", how, n.of.id)
	}
}

// nodeDeleted lets the Node's Pods start elsewhere.
func (h *history) nodeDeleted(slot int) {
	if !h.kube.nodes.now[slot].of.pruned {
		h.nodeTaken(slot, "a coordinator deleted")
	}
	if t, s := h.kube.nodes.now[slot].of, h.servers[slot]; h.stateful && s.running && s.kubelet == t && !t.dismissed && !t.drained && !h.seenOff(t) {
		h.broken(OnlyAnOrder, "a coordinator deleted the Node of %s, which may still be writing to a volume", t.id)
	}
}

// nodeDeletedByName is no fault of ours if the Node is that Machine's own.
func (h *history) nodeDeletedByName(slot int, m *machine) {
	if h.kube.nodes.now[slot].of.life != m.life {
		h.nodeTaken(slot, "Cluster API deleted")
	}
}

func (h *history) nodeTakenOver(n *node, by *tenancy) {
	if n.of != by {
		h.broken(CleanBeforeReuse, "%s inherited the Node of %s", by.id, n.of.id)
	}
}
