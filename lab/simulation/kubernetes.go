//go:build simulation

package simulation

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// object makes a model fit for the field Object, by which a view leads back to it. It is nil.
type object = runtime.Object

// machine is a Machine as either adapter shows it.
type machine struct {
	reconcile.Machine
	object
	life *life
	// wait is its condition Released, or else Provisioned.
	wait reconcile.Condition
	// remnant is Cluster API's Machine, once its HostleaseMachine is gone.
	remnant bool
	// marked says that Cluster API's Machine names the host too.
	marked bool
}

func (m *machine) view() *reconcile.Machine {
	if m == nil || m.remnant {
		return nil
	}
	return &m.Machine
}

func (m *machine) name() string { return m.Ref.String() }

type node struct {
	reconcile.Node
	object
	// of is what the kubelet that registered it was started for.
	of *tenancy
}

// in returns nil for a Node of another namespace's cluster.
func (n *node) in(namespace string) *node {
	if n == nil || n.of.life.namespace != namespace {
		return nil
	}
	return n
}

func (n *node) view() *reconcile.Node {
	if n == nil {
		return nil
	}
	return new(n.Node)
}

// remediation is a health check's object, which has its Machine's name.
type remediation struct {
	reconcile.RemediationRequest
	life *life
}

// table holds one kind of object. No object is ever changed, so its address
// serves as its resourceVersion.
type table[T any] struct {
	now     [slots]*T
	log     []change[T]
	watches []*actor
}

type change[T any] struct {
	slot   int
	object *T
}

func (t *table[T]) put(slot int, o *T) {
	t.now[slot], t.log = o, append(t.log, change[T]{slot, o})
	for _, watch := range t.watches {
		watch.wake()
	}
}

func (t *table[T]) reset() { t.now, t.log = [slots]*T{}, t.log[:0] }

type kubernetes struct {
	hosts        table[v1alpha1.Host]
	machines     table[machine]
	nodes        table[node]
	remediations table[remediation]
	grants       table[grant]
	// uninstalling says that the Hosts' namespace is being deleted.
	uninstalling bool
	deletedTeam  string
}

func (k *kubernetes) going(namespace string) bool {
	return k.uninstalling || namespace == k.deletedTeam
}

func (k *kubernetes) reset() {
	k.hosts.reset()
	k.machines.reset()
	k.nodes.reset()
	k.remediations.reset()
	k.grants.reset()
	k.uninstalling, k.deletedTeam = false, ""
}

func released(h *v1alpha1.Host) bool {
	return h.DeletionTimestamp != nil && !slices.Contains(h.Finalizers, v1alpha1.HostFinalizer)
}

// editHost writes a changed copy, unless that is the Host's end.
func (w *World) editHost(slot int, edit func(*v1alpha1.Host)) {
	h := new(*w.kube.hosts.now[slot])
	h.Finalizers, h.Labels, h.Annotations = slices.Clone(h.Finalizers), maps.Clone(h.Labels), maps.Clone(h.Annotations)
	if edit(h); released(h) {
		h = nil
	}
	w.putHost(slot, h)
}

func (w *World) putHost(slot int, h *v1alpha1.Host) {
	if w.history.hostWritten(slot, w.kube.hosts.now[slot], h); h != nil {
		h.ResourceVersion = w.id("")
	}
	if w.kube.hosts.put(slot, h); w.allServers[slot].booted != nil {
		w.allServers[slot].caller.wake()
	}
}

func (w *World) editMachine(slot int, edit func(*machine)) {
	m := new(*w.kube.machines.now[slot])
	edit(m)
	switch gone := m.Deleting && !m.Finalized; {
	case gone && m.OwnerDeleting && m.marked:
		m.remnant, m.Ref.ID, m.BindingID = true, "", ""
	case gone:
		m = nil
	}
	w.putMachine(slot, m)
}

func (w *World) putMachine(slot int, m *machine) {
	if w.history.machineWritten(m); m != nil {
		if m.Object = m; m.OwnerDeleting {
			w.core.wake()
		}
	}
	w.kube.machines.put(slot, m)
}

func (w *World) editNode(slot int, edit func(*node)) {
	n := new(*w.kube.nodes.now[slot])
	edit(n)
	w.putNode(slot, n)
}

func (w *World) putNode(slot int, n *node) {
	if w.history.advance(); n != nil {
		n.Object = n
	}
	if w.kube.nodes.put(slot, n); w.clusterAPI {
		w.core.wake()
	}
}
