package lab

import (
	"fmt"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// history is what the watches have seen, including states that passed too
// quickly for a test to read.
type history struct {
	mu             sync.Mutex
	hostsOf        map[machineIdentity]sets.Set[string]
	nodeFinalizers sets.Set[string]
	calledOff      sets.Set[string]
	// These two hold the resourceVersion at which an object went, by name.
	nodeGoneAt, machineGoneAt map[string]string
}

type machineIdentity struct{ name, id string }

func newHistory() *history {
	return &history{
		hostsOf:        map[machineIdentity]sets.Set[string]{},
		nodeFinalizers: sets.New[string](),
		calledOff:      sets.New[string](),
		nodeGoneAt:     map[string]string{},
		machineGoneAt:  map[string]string{},
	}
}

func (h *history) record(object client.Object, deleted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch o := object.(type) {
	case *v1alpha1.Host:
		if o.Status.Phase == v1alpha1.PhaseOff || o.Status.Power == v1alpha1.PowerOff {
			h.calledOff.Insert(o.Name)
		}
		if b := o.Spec.Binding; b != nil && b.Stage == v1alpha1.StageBound {
			h.pair(machineIdentity{b.Machine.Name, b.Machine.ID}, o.Name)
		}
	case *machinev1.Machine, *infrav1.HostleaseMachine:
		if host := o.GetAnnotations()[v1alpha1.HostAnnotation]; host != "" {
			h.pair(machineIdentity{o.GetName(), o.GetAnnotations()[v1alpha1.MachineIDAnnotation]}, host)
		}
		delete(h.machineGoneAt, o.GetName())
		if deleted {
			h.machineGoneAt[o.GetName()] = o.GetResourceVersion()
		}
	case *corev1.Node:
		if outOfService(o) {
			h.calledOff.Insert(o.Name)
		}
		h.nodeFinalizers.Insert(o.Finalizers...)
		delete(h.nodeGoneAt, o.Name)
		if deleted {
			h.nodeGoneAt[o.Name] = o.ResourceVersion
		}
	}
}

func (h *history) pair(machine machineIdentity, host string) {
	h.hostsOf[machine] = h.hostsOf[machine].Union(sets.New(host))
}

// NodeFinalizers lists every finalizer that any of the lab's Nodes ever had.
func (l *Lab) NodeFinalizers() []string {
	l.history.mu.Lock()
	defer l.history.mu.Unlock()
	return sets.List(l.history.nodeFinalizers)
}

// WaitGoneAfterNode waits until the Machine and the host's Node are gone, and
// checks that the Node went first. It does not work with the option OwnWorkload.
func (l *Lab) WaitGoneAfterNode(m *Machine, h *Host) {
	l.t.Helper()
	var nodeAt, machineAt string
	l.Wait(fmt.Sprintf("Machine %s and Node %s to go", m.Name, h.Name), func() bool {
		l.history.mu.Lock()
		defer l.history.mu.Unlock()
		nodeAt, machineAt = l.history.nodeGoneAt[h.Name], l.history.machineGoneAt[m.Name]
		return nodeAt != "" && machineAt != ""
	})
	l.WaitGone(m) // Cluster API's Machine outlasts the HostleaseMachine
	// Both kinds live in one etcd here, so their versions share one order.
	order, err := resourceversion.CompareResourceVersion(nodeAt, machineAt)
	l.Must(err)
	if order > 0 {
		l.t.Errorf("Machine %s went at revision %s, before its Node at %s", m.Name, machineAt, nodeAt)
	}
}

// checkPromises holds every test to the promises that no fault may break.
func (l *Lab) checkPromises() {
	l.t.Helper()
	l.history.mu.Lock()
	for machine, hosts := range l.history.hostsOf {
		if len(hosts) > 1 {
			l.t.Errorf("broken promise, one to one: Machine %s had the hosts %v", machine.name, sets.List(hosts))
		}
	}
	l.history.mu.Unlock()

	bootstrapped := sets.New[string]()
	for _, h := range l.Hosts() {
		tenant := ""
		for _, entry := range h.Ledger() {
			switch entry.Step {
			case DeprovisionHook:
				tenant = ""
			case Bootstrap:
				if bootstrapped.Has(entry.ProviderID) {
					l.t.Errorf("broken promise, one to one: the bootstrap of %s ran twice", entry.ProviderID)
				} else if tenant != "" && !h.noHooks {
					l.t.Errorf("broken promise, clean before reuse: %s took %s with %s still on it", h.Name, entry.Machine, tenant)
				}
				bootstrapped.Insert(entry.ProviderID)
				tenant = entry.Machine
			}
		}
	}
}
