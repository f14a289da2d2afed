//go:build simulation

package simulation

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	binding "github.com/hostlease/hostlease/coordinator/simulated"
)

// machine is a Machine as either adapter shows it.
type machine struct {
	binding.Machine
	life *life
	// remnant is Cluster API's Machine, once its HostleaseMachine is gone.
	remnant bool
	// marked says that Cluster API's Machine names the host too.
	marked bool
}

type node struct {
	binding.Node
	// of is what the kubelet that registered it was started for.
	of *tenancy
}

func (n *node) view() *binding.Node {
	if n == nil {
		return nil
	}
	return &n.Node
}

// table holds one kind of object. No object is ever changed, so its address
// serves as its resourceVersion.
type table[T any] struct {
	now [slots]*T
	log []change[T]
}

type change[T any] struct {
	slot   int
	object *T
}

func (t *table[T]) put(slot int, o *T) {
	t.now[slot], t.log = o, append(t.log, change[T]{slot, o})
}

type kubernetes struct {
	hosts    table[v1alpha1.Host]
	machines table[machine]
	nodes    table[node]
	// uninstalling says that the namespace is being deleted.
	uninstalling bool
}

func (k *kubernetes) reset() {
	*k = kubernetes{
		hosts: table[v1alpha1.Host]{log: k.hosts.log[:0]}, machines: table[machine]{log: k.machines.log[:0]}, nodes: table[node]{log: k.nodes.log[:0]},
	}
}

func finalized(h *v1alpha1.Host) bool { return slices.Contains(h.Finalizers, v1alpha1.HostFinalizer) }

// editHost writes a changed copy, and returns it unless that was the Host's end.
func (w *World) editHost(slot int, edit func(*v1alpha1.Host)) *v1alpha1.Host {
	h := new(*w.kube.hosts.now[slot])
	if edit(h); h.DeletionTimestamp != nil && !finalized(h) {
		h = nil
	}
	w.putHost(slot, h)
	return h
}

func (w *World) putHost(slot int, h *v1alpha1.Host) {
	w.history.hostWritten(slot, w.kube.hosts.now[slot], h)
	w.kube.hosts.put(slot, h)
	for _, c := range w.coordinators {
		c.hosts.watch.wake()
	}
}

// editMachine is editHost for a Machine.
func (w *World) editMachine(slot int, edit func(*machine)) *machine {
	m := new(*w.kube.machines.now[slot])
	edit(m)
	switch gone := m.Deleting && !m.Finalized; {
	case gone && m.Vacating && m.marked:
		m.remnant, m.Ref.ID, m.BindingID = true, "", ""
	case gone:
		m = nil
	}
	w.putMachine(slot, m)
	return m
}

func (w *World) putMachine(slot int, m *machine) {
	w.history.machineWritten(m)
	w.kube.machines.put(slot, m)
	for _, c := range w.coordinators {
		c.machines.watch.wake()
	}
	if m != nil && m.Vacating {
		w.core.wake()
	}
}

func (w *World) putNode(slot int, n *node) {
	w.kube.nodes.put(slot, n)
	for _, c := range w.coordinators {
		c.nodes.watch.wake()
	}
	if w.clusterAPI {
		w.core.wake()
	}
}
