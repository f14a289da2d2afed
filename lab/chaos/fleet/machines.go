package fleet

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// list reads objects of several kinds from the fleet's namespaces, and all of those that have none.
func (f *Fleet) list(lists ...client.ObjectList) []client.Object {
	f.T.Helper()
	var objects []client.Object
	for _, list := range lists {
		for _, t := range f.Tenants {
			list := list.DeepCopyObject().(client.ObjectList)
			f.Must(f.Cluster.Client.List(f.T.Context(), list, client.InNamespace(t.Namespace)))
			f.Must(meta.EachListItem(list, func(item runtime.Object) error {
				objects = append(objects, item.(client.Object))
				return nil
			}))
		}
	}
	return objects
}

// Machines lists every Machine of which an object is left, by name.
func (f *Fleet) Machines() []*lab.Machine {
	f.T.Helper()
	lists := []client.ObjectList{&machinev1.MachineList{}}
	if f.API == cluster.ClusterAPI {
		lists = []client.ObjectList{&clusterv1.MachineList{}, &infrav1.HostleaseMachineList{}}
	}
	names := sets.New[string]()
	for _, o := range f.list(lists...) {
		names.Insert(o.GetName())
	}
	var machines []*lab.Machine
	for _, name := range sets.List(names) {
		machines = append(machines, f.Machine(name))
	}
	return machines
}

// Remove deletes a Machine. Cluster API leaves the HostleaseMachine of one that
// went before it was first reconciled, so a second call deletes that.
func (f *Fleet) Remove(m *lab.Machine) {
	f.T.Helper()
	if f.API == cluster.ClusterAPI && lab.Get[clusterv1.Machine](f.Home(m.Name), m.Name) == nil {
		if ours := lab.Get[infrav1.HostleaseMachine](f.Home(m.Name), m.Name); ours != nil {
			f.Delete(ours)
		}
		return
	}
	f.Home(m.Name).DeleteMachine(m)
}

// Bereft says that a Cluster API Machine lives, although its HostleaseMachine was deleted.
func (f *Fleet) Bereft(m *lab.Machine) bool {
	f.T.Helper()
	if f.API != cluster.ClusterAPI || !m.State().HolderDeleting {
		return false
	}
	owner := lab.Get[clusterv1.Machine](f.Home(m.Name), m.Name)
	return owner != nil && owner.DeletionTimestamp == nil
}
