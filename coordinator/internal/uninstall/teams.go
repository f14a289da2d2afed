package uninstall

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// teamMachines returns the HostleaseMachines of other namespaces that have one of our Hosts, or wait for one.
func (u Uninstall) teamMachines(ctx context.Context, c client.Client) ([]metav1.PartialObjectMetadata, error) {
	granted, err := u.grantedNamespaces(ctx, c)
	if err != nil {
		return nil, err
	}
	machines, err := hostleaseMachines.list(ctx, c, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		machines, err = u.listByNamespace(ctx, c, granted)
	}
	return slices.DeleteFunc(machines, func(m metav1.PartialObjectMetadata) bool {
		hostNamespace := m.Annotations[v1alpha1.HostNamespaceAnnotation]
		waits := hostNamespace == "" && m.Annotations[v1alpha1.HostAnnotation] == "" && granted.Has(m.Namespace)
		return m.Namespace == u.Namespace || hostNamespace != u.Namespace && !waits
	}), err
}

// grantedNamespaces leaves out those that have a coordinator of their own.
func (u Uninstall) grantedNamespaces(ctx context.Context, c client.Client) (sets.Set[string], error) {
	var grants v1alpha1.HostGrantList
	if err := c.List(ctx, &grants, client.InNamespace(u.Namespace)); apierrors.IsForbidden(err) {
		u.Warn("You may not list HostGrants. If there are any, run this again as a user who may, for the teams' Machines that have no host.")
	} else if err != nil && !store.Absent(err) {
		return nil, err
	}
	granted := sets.New[string]()
	for _, g := range grants.Items {
		if accepted := meta.FindStatusCondition(g.Status.Conditions, string(v1alpha1.Accepted)); accepted == nil || accepted.Reason != string(v1alpha1.ReasonServedElsewhere) {
			granted.Insert(g.Spec.Namespace)
		}
	}
	return granted, nil
}

// listByNamespace is for a user who may not list all namespaces. It looks where a grant or a binding points.
func (u Uninstall) listByNamespace(ctx context.Context, c client.Client, granted sets.Set[string]) (machines []metav1.PartialObjectMetadata, _ error) {
	var hosts v1alpha1.HostList
	if err := c.List(ctx, &hosts, client.InNamespace(u.Namespace)); err != nil && !store.Absent(err) {
		return nil, err
	}
	teams := granted.Clone()
	for _, h := range hosts.Items {
		teams.Insert(binding.MachineOf(&h).Namespace)
	}
	for _, namespace := range sets.List(teams.Delete("", u.Namespace)) {
		some, err := hostleaseMachines.list(ctx, c, namespace)
		if err != nil {
			return nil, fmt.Errorf("nothing was changed, because namespace %s has a grant or a host: %w; run the command as a user who may list and patch them there", namespace, err)
		}
		machines = append(machines, some...)
	}
	return machines, nil
}
