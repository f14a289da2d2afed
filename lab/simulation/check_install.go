//go:build simulation

package simulation

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// The checks on 'host install': promise 3, and rule 8.

// installOrder is an operator's request.
type installOrder struct {
	host    int
	written bool
}

// handedOver says that this write of a Host is the leave to write, and checks that nobody uses the host.
func (h *history) handedOver(before, after *v1alpha1.Host) bool {
	if before == nil || after == nil || !before.Spec.Installation.Running() || before.Spec.Installation.Reached(v1alpha1.InstallWriting) ||
		!after.Spec.Installation.Reached(v1alpha1.InstallWriting) {
		return false
	}
	if r := before.Spec.Request; r == nil || r.ID != after.Spec.Installation.RequestID {
		h.harmed(OnlyAnOrder, "%s gets leave to write, though its order was taken back", after.Name)
	}
	if t := h.tenancyOf(before); t != nil && !t.ordered() {
		h.harmed(OnlyAnOrder, "%s gets leave to write while it is bound as %s", after.Name, t.id)
	}
	return true
}

func (h *history) systemWritten(slot int, i *v1alpha1.Installation) {
	host, o := &h.hosts[slot], h.installs[i.RequestID]
	switch t := host.holds; {
	case o == nil || o.host != slot:
		h.harmed(OnlyAnOrder, "the disk of %s is written, which nobody ordered", hostNames[slot])
		return
	case o.written:
		h.harmed(OnlyAnOrder, "%s has the disk of %s written a second time", i.RequestID, hostNames[slot])
	case t != nil && !t.ordered() && !t.troubled && !t.life.vanished && !t.unrecorded && !h.kube.uninstalling:
		h.broken(OnlyAnOrder, "the disk of %s is written under %s, whose end nobody ordered", hostNames[slot], t.id)
	case host.data != "" && (t == nil || t.life.reuse) && i.Keeps.KeptFor == "" && !host.lostHost && !host.lostJournal:
		h.broken(OnlyAnOrder, "the rescue of %s forgets that it keeps the data of %s", hostNames[slot], host.data)
	}
	if o.written, host.kept = true, i.Keeps.KeptFor != ""; !host.kept {
		host.data = "" // it is no pool's
	}
	if t := host.holds; t != nil {
		t.dismissed = true
	}
	host.holds, host.amnesia, host.unknowable = nil, false, false
	h.Counts["installs"]++
}

// wantWriteSpared is for a power cut on an order.
func (h *history) wantWriteSpared(slot int, id lease.RequestID) {
	host, s := h.kube.hosts.now[slot], h.servers[slot]
	if o := h.orders[id]; s.booted == nil || !s.writing || o == nil || o.waived || host == nil || !host.Spec.Installation.Running() {
		return
	}
	// A new install is the order to end an earlier one, which must have ended for it to be recorded.
	if current := lease.RequestID(host.Spec.Installation.ID); id != current || s.booted.ticket.Installation == current {
		h.broken(OnlyAnOrder, "%s cut the power of %s while it was being installed", id, host.Name)
	}
}

// wantNoMediumLeft spares one for which the Host still waits, or whose record an operator has removed.
func (w *World) wantNoMediumLeft() {
	for slot, s := range w.servers {
		h := w.kube.hosts.now[slot]
		if h != nil && h.Spec.Installation.Running() {
			w.history.broken(DeletionEnds, "the install of %s never ends", h.Name)
		}
		if s.medium == nil || w.history.orders[s.medium.Installation].waived || w.kube.uninstalling {
			continue
		}
		if h == nil || h.Spec.Fencing == nil || len(h.Spec.Fencing.Open) == 0 {
			w.history.broken(OnlyAnOrder, "the medium of %s stays in %s", s.medium.Installation, hostNames[slot])
		}
	}
}
