//go:build simulation

package simulation

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

const operator = "operator"

var script = reconcile.Bootstrap{Format: lease.Script, Data: []byte("#!/bin/sh")}

var (
	image        = &reconcile.Image{Image: lease.Image{URL: "http://images.invalid/disk.raw"}}
	powerActions = [...]v1alpha1.Action{v1alpha1.ActionPowerCycle, v1alpha1.ActionPowerOff, v1alpha1.ActionPowerOn}
)

// traffic is one thing that an operator does on an ordinary day.
func (w *World) traffic() {
	host, slot := w.pick(w.hosts), w.pick(w.machines)
	switch choice, h := w.pick(18+min(w.fencers, 1)*4), w.kube.hosts.now[host]; {
	case w.adopt(0):
	case w.teams && w.oneIn(6):
		w.changeGrant(slot)
	case h == nil && choice < 11:
		w.createHost(host)
	case h != nil && h.Status.Phase == v1alpha1.PhasePending && choice < 11:
		w.approve(host)
	case choice == 0:
		w.deleteHost(host)
	case choice == 1:
		w.retireHost(host, v1alpha1.DeletionRetire)
	case choice == 2 && w.reuse && w.oneIn(2):
		w.request(host, v1alpha1.ActionCleanKeepingData)
	case choice == 2:
		w.request(host, v1alpha1.ActionClean)
	case choice == 3 && w.oneIn(4), choice > 18:
		w.request(host, powerActions[w.pick(len(powerActions))])
	case choice == 3:
		w.request(host, v1alpha1.ActionPowerCycle)
	case w.kube.machines.now[slot] == nil:
		w.createMachine(slot)
	case choice == 4, choice == 18:
		w.askRemediation(slot)
	default:
		w.deleteMachine(slot)
	}
}

// createHost applies a manifest. Only a schedule's first Hosts name their keys.
func (w *World) createHost(slot int) {
	if w.kube.hosts.now[slot] != nil || w.kube.uninstalling {
		return
	}
	w.note(operator, "creates Host", hostNames[slot])
	h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: hostNames[slot], UID: types.UID(w.id("uid"))}}
	if w.teams {
		h.Labels = map[string]string{siteLabel: sites[slot]}
	}
	if h.Spec.Fencer = w.servers[slot].allowed(); w.gated && w.history.hosts[slot].created == 0 {
		h.Spec.EnrollmentID = w.servers[slot].key
	}
	w.history.hostCreated(slot)
	w.putHost(slot, h)
}

func (w *World) deleteHost(slot int) {
	if h := w.kube.hosts.now[slot]; h != nil && h.DeletionTimestamp == nil {
		w.note(operator, "deletes Host", h.Name)
		w.history.hostDeleted(h)
		w.editHost(slot, func(h *v1alpha1.Host) { h.DeletionTimestamp = new(metav1.NewTime(w.now)) })
	}
}

func (w *World) retireHost(slot int, mode v1alpha1.DeletionMode) {
	w.deleteHost(slot)
	if h := w.kube.hosts.now[slot]; h != nil && (!retired(h) || h.Spec.Deletion.Mode != mode) {
		w.note(operator, "retires Host", h.Name, "with", string(mode))
		w.history.hostRetired(h)
		w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Deletion = &v1alpha1.Deletion{Mode: mode, HostUID: h.UID} })
	}
}

func (w *World) request(slot int, action v1alpha1.Action) {
	h := w.kube.hosts.now[slot]
	if h == nil || h.Spec.Request != nil {
		return
	}
	r := &v1alpha1.Request{ID: w.id("request"), Action: action, RequestedAt: metav1.NewTime(w.now)}
	if b := h.Spec.Binding; b != nil {
		r.BindingID = b.ID
	} else if action.Cleans() {
		w.history.freeHostCleaned(slot)
	}
	w.note(operator, "asks to", string(action), h.Name, r.BindingID, "as", r.ID)
	w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.Request = r })
}

func (w *World) newMachine(slot int, l *life) *machine {
	m := &machine{life: l}
	m.Ref.Kind, m.Ref.NamespacedName, l.namespace = v1alpha1.OpenShiftMachine, w.machineKey(slot), w.namespaces[slot]
	if m.Created, m.Selector = w.now, labels.Everything(); w.clusterAPI {
		m.Ref.Kind, m.Owner = v1alpha1.ClusterAPIMachine, m.Ref.Name
	}
	return m
}

func (w *World) createMachine(slot int) {
	if w.kube.machines.now[slot] != nil || w.kube.going(w.namespaces[slot]) {
		return
	}
	m := w.newMachine(slot, &life{})
	if m.Bootstrap = script; w.images && (!w.teams || w.oneIn(2)) {
		m.Image = image
	}
	if w.reuse {
		m.Pool, m.HostReuse = reconcile.Pool{Namespace: m.Ref.Namespace, Kind: reconcile.MachineSetPool, Name: [...]string{"a", "a", "b"}[w.pick(3)]}, !w.oneIn(4)
		m.life.pool, m.life.reuse = m.Ref.Namespace+"/"+m.Pool.Name, m.HostReuse
	}
	w.note(operator, "creates Machine", m.name(), m.life.pool, details(m.Image))
	w.putMachine(slot, m)
}

// askRemediation is a health check, which makes an object or sets OpenShift's annotation. It takes back an object that is there.
func (w *World) askRemediation(slot int) {
	m := w.kube.machines.now[slot]
	switch {
	case w.kube.remediations.now[slot] != nil:
		w.note("health check", "withdraws its request for", w.machineKey(slot).String())
		w.kube.remediations.put(slot, nil)
	case m == nil:
	case w.clusterAPI || w.oneIn(2):
		w.note("health check", "asks to remediate", m.name())
		m.life.unhealthy = true
		w.kube.remediations.put(slot, &remediation{reconcile.RemediationRequest{ID: w.id("uid"), Tries: 2, Timeout: tickLength}, m.life})
	default:
		w.note("health check", "annotates", m.Ref.Name)
		m.life.unhealthy = true
		w.editMachine(slot, func(m *machine) { m.Unhealthy = true })
	}
}

func (w *World) deleteMachine(slot int) {
	if m := w.kube.machines.now[slot]; m != nil && !m.Deleting && !m.OwnerDeleting {
		w.note(operator, "deletes Machine", m.name(), m.Ref.ID)
		w.history.machineDeleted(m)
		w.editMachine(slot, func(m *machine) { m.Deleting, m.OwnerDeleting, m.DeletedAt = !w.clusterAPI, w.clusterAPI, w.now })
	}
}

func (w *World) deleteNode(slot int) {
	if w.kube.nodes.now[slot] != nil {
		w.note(operator, "deletes Node", hostNames[slot])
		w.putNode(slot, nil)
	}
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
