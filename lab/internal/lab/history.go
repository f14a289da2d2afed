package lab

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// history is what the watches have seen, including states that passed too
// quickly for a test to read.
type history struct {
	namespace string // of the Hosts

	mu sync.Mutex
	// grants and tenancies are all that there ever were.
	grants         []v1alpha1.HostGrantSpec
	tenancies      map[tenancy]labels.Set
	hostsOf        map[machineIdentity]sets.Set[string]
	nodeFinalizers sets.Set[string]
	calledOff      sets.Set[string]
	// These two hold the resourceVersion at which an object went.
	nodeGoneAt    map[string]string
	machineGoneAt map[client.ObjectKey]string
}

type machineIdentity struct{ namespace, name, id string }

// tenancy says that a host was bound to a Machine of a namespace.
type tenancy struct{ host, namespace string }

func newHistory(namespace string) *history {
	return &history{
		namespace:      namespace,
		tenancies:      map[tenancy]labels.Set{},
		hostsOf:        map[machineIdentity]sets.Set[string]{},
		nodeFinalizers: sets.New[string](),
		calledOff:      sets.New[string](),
		nodeGoneAt:     map[string]string{},
		machineGoneAt:  map[client.ObjectKey]string{},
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
			namespace := cmp.Or(b.Machine.Namespace, h.namespace)
			h.pair(machineIdentity{namespace, b.Machine.Name, b.Machine.ID}, o.Name)
			if _, seen := h.tenancies[tenancy{o.Name, namespace}]; !seen {
				h.tenancies[tenancy{o.Name, namespace}] = o.Labels
			}
		}
	case *v1alpha1.HostGrant:
		if o.Namespace == h.namespace {
			h.grants = append(h.grants, o.Spec)
		}
	case *machinev1.Machine, *infrav1.HostleaseMachine:
		if host := o.GetAnnotations()[v1alpha1.HostAnnotation]; host != "" {
			h.pair(machineIdentity{o.GetNamespace(), o.GetName(), o.GetAnnotations()[v1alpha1.MachineIDAnnotation]}, host)
		}
		delete(h.machineGoneAt, client.ObjectKeyFromObject(o))
		if deleted {
			h.machineGoneAt[client.ObjectKeyFromObject(o)] = o.GetResourceVersion()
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

// granted says that the namespace ever had a grant for a host with these labels.
func (h *history) granted(namespace string, host labels.Set) bool {
	return slices.ContainsFunc(h.grants, func(g v1alpha1.HostGrantSpec) bool {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(g.HostSelector, &metav1.LabelSelector{}))
		return g.Namespace == namespace && err == nil && selector.Matches(host)
	})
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
		nodeAt, machineAt = l.history.nodeGoneAt[h.Name], l.history.machineGoneAt[client.ObjectKey{Namespace: m.lab.Namespace, Name: m.Name}]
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
			l.t.Errorf("broken promise, one to one: Machine %s/%s had the hosts %v", machine.namespace, machine.name, sets.List(hosts))
		}
	}
	for had, hostLabels := range l.history.tenancies {
		if l.teams[had.namespace] != nil && !l.history.granted(had.namespace, hostLabels) {
			l.t.Errorf("broken promise, a team gets what it was granted: %s had %s", had.namespace, had.host)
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
