package clusterapi

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// A waiting Machine passes to another fleet only once the fleet of its stamp has given it up.
// Were both to serve it, a backup from that time could get it a host from each.

func (a *Adapter) serves(o *infra.HostleaseMachine) bool {
	if a.stampedByAnother(o) {
		return a.Granted() && neverHadHost(o) && showsNotGranted(o)
	}
	return a.Serves(o)
}

// stampedByAnother is false for an operator's command, which speaks for no fleet.
func (a *Adapter) stampedByAnother(o *infra.HostleaseMachine) bool {
	stamp := o.Annotations[v1alpha1.HostNamespaceAnnotation]
	return stamp != "" && a.HostNamespace != "" && stamp != a.HostNamespace
}

func neverHadHost(o *infra.HostleaseMachine) bool {
	return o.Annotations[v1alpha1.HostAnnotation] == "" && o.Annotations[v1alpha1.BindingAnnotation] == "" &&
		o.Spec.ProviderID == "" && len(o.Status.Addresses) == 0
}

func showsNotGranted(o *infra.HostleaseMachine) bool {
	shown := meta.FindStatusCondition(o.Status.Conditions, string(v1alpha1.Provisioned))
	return shown != nil && shown.Reason == string(v1alpha1.ReasonNotGranted)
}

// takeOver returns the Machine's object with this fleet's stamp, or nil while it is another's and paused.
func (a *Adapter) takeOver(ctx context.Context, m *binding.Machine) (*infra.HostleaseMachine, error) {
	switch o := object(m); {
	case !a.stampedByAnother(o):
		return o, nil
	case !m.Paused:
		return a.Store.Patch(ctx, o, a.Stamp)
	}
	return nil, nil
}

// OfAnotherFleet says that the named Machine is another coordinator's.
func (a *Adapter) OfAnotherFleet(name string) bool {
	return slices.ContainsFunc(a.Store.Find(byOwner, name), a.stampedByAnother)
}

// edited ignores a status that another fleet wrote, or the two would overwrite each other without end.
func edited[T any, P store.Object[T]](before, after P) bool {
	return before == nil || after == nil || before.GetGeneration() != after.GetGeneration() ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) || !reflect.DeepEqual(before.GetOwnerReferences(), after.GetOwnerReferences())
}
