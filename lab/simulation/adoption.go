//go:build simulation

package simulation

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// joinByHand gives a server a kubelet that Hostlease did not start.
func (s *server) joinByHand() {
	t := &tenancy{id: s.id("adoption"), host: s.slot, life: &life{}, reserved: s.history.moment(), adopted: true, unrecorded: true, bootstrapped: true}
	s.history.tenancies, s.history.hosts[s.slot].holds, s.kubelet = append(s.history.tenancies, t), t, t
	s.register()
}

// adopt is the command's two writes. It may be cut short between them, and repeated.
func (w *World) adopt(slot int) bool {
	t, h, n := w.servers[slot].kubelet, w.kube.hosts.now[slot], w.kube.nodes.now[slot]
	if t == nil || !t.adopted || t.bound || n == nil || h == nil || w.kube.uninstalling || !adoptable(h) {
		return false
	}
	m := w.kube.machines.now[slot]
	if m == nil && t.life.committed == nil {
		w.note(operator, "makes Machine", machineNames[slot], "for Node", n.Name)
		m = w.newMachine(slot, t.life)
		m.Ref.ID, m.Host, m.BindingID, m.Adopted = w.id("id"), h.Name, t.id, &v1alpha1.AdoptedNode{Name: n.Name, ProviderID: n.ProviderID}
		if w.putMachine(slot, m); w.oneIn(4) {
			return true
		}
	}
	if m == nil || m.life != t.life || m.Deleting || m.OwnerDeleting {
		return false
	}
	w.note(operator, "binds", h.Name, "to its Node as", t.id)
	w.editHost(slot, func(h *v1alpha1.Host) {
		h.Spec.Binding = &v1alpha1.Binding{ID: t.id, Stage: v1alpha1.StageBound, Machine: m.Ref.Stored(namespace), Node: m.Adopted}
		h.Finalizers = []string{v1alpha1.HostFinalizer}
	})
	return true
}

func adoptable(h *v1alpha1.Host) bool {
	return h.Status.Phase == v1alpha1.PhaseInUse && h.DeletionTimestamp == nil && h.Spec.Binding == nil && h.Spec.Request == nil && (h.Spec.Fencing == nil || h.Spec.Fencing.Open == nil)
}
