//go:build simulation

package simulation

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// loseMachine takes a Machine away past its finalizer. Some come back, as from a
// backup: without a status.
func loseMachine(w *World) {
	slot := w.pick(w.machines)
	m := w.kube.machines.now[slot]
	if m == nil {
		return
	}
	w.inject("removes Machine", m.name(), "by force")
	m.life.vanished = true
	if w.putMachine(slot, nil); !m.Deleting && !m.OwnerDeleting && w.oneIn(2) {
		w.until(func() { w.restoreMachine(slot, *m) })
	}
}

// loseHost is loseMachine for a Host.
func loseHost(w *World) {
	slot := w.pick(w.hosts)
	h := w.kube.hosts.now[slot]
	if w.removeHost(slot); h == nil || h.DeletionTimestamp != nil || w.oneIn(2) {
		return
	}
	created := w.history.hosts[slot].created
	w.until(func() {
		if w.history.hosts[slot].created == created { // or it is an old backup, which is for rollBack
			w.restoreHost(slot, *h)
		}
	})
}

func (w *World) removeHost(slot int) {
	if h := w.kube.hosts.now[slot]; h != nil {
		w.inject("removes Host", h.Name, "by force")
		w.history.hostVanished(h)
		w.putHost(slot, nil)
	}
}

// uninstall deletes the namespace, and with it all that is in it.
func uninstall(w *World) {
	if w.kube.uninstalling || w.teams || !w.oneIn(3) {
		return
	}
	w.inject("deletes the namespace")
	w.kube.uninstalling = true
	for slot := range slots {
		w.until(func() { w.deleteHost(slot) })
		w.until(func() { w.deleteMachine(slot) })
	}
}

// rollBack takes a backup, and later puts it in the place of all Hosts and Machines.
func rollBack(w *World) {
	if w.bareNodes {
		return // while its agent is silent, nothing tells whose such a Node is
	}
	w.inject("backs up Hosts and Machines")
	hosts, machines := w.kube.hosts.now, w.kube.machines.now
	w.until(func() {
		w.note(faultName, "loses all Hosts and Machines")
		w.history.rolledBack = true
		for slot := range slots {
			if w.kube.hosts.now[slot] != nil {
				w.putHost(slot, nil)
			}
			w.putMachine(slot, nil)
			if h := hosts[slot]; h != nil && h.DeletionTimestamp == nil {
				w.until(func() { w.restoreHost(slot, *h) })
			}
			if m := machines[slot]; m != nil && !m.Deleting && !m.OwnerDeleting {
				w.until(func() { w.restoreMachine(slot, *m) })
			}
		}
	})
}

func (w *World) restoreHost(slot int, h v1alpha1.Host) {
	if w.kube.hosts.now[slot] == nil && !w.kube.uninstalling {
		w.note(operator, "restores Host", h.Name)
		h.Status, h.UID = v1alpha1.HostStatus{}, types.UID(w.id("uid"))
		w.putHost(slot, &h)
	}
}

func (w *World) restoreMachine(slot int, m machine) {
	if w.kube.machines.now[slot] == nil && !w.kube.going(m.Ref.Namespace) {
		w.note(operator, "restores Machine", m.name(), m.Ref.ID)
		m.Failure, m.HasAddresses, m.LinkedNode, m.wait, m.Origin = nil, false, nil, reconcile.Condition{}, reconcile.Restored
		w.putMachine(slot, &m)
	}
}
