package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/bootstrap"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

var (
	crdKind       = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
)

// machinesIO implements [reconcile.Machines].
type machinesIO struct{ *Controller }

func (c machinesIO) API(k binding.Key) (binding.MachineAPI, error) {
	ns := c.namespace(k.Namespace)
	if ns == nil {
		return nil, fmt.Errorf("namespace %s: %w", k.Namespace, reconcile.ErrNotListed)
	}
	for _, a := range ns.adapters {
		if a.Kind() == k.Kind {
			return a, nil
		}
	}
	return nil, fmt.Errorf("this release does not know Machines of kind %s; upgrade the coordinator", k.Kind)
}

func (c machinesIO) OnHost(host string) []*binding.Machine {
	var out []*binding.Machine
	for _, ns := range c.namespaces() {
		for _, a := range ns.adapters {
			out = append(out, a.OnHost(host)...)
		}
	}
	return out
}

func (c machinesIO) Bootstrap(m *binding.Machine) binding.Bootstrap {
	var secret *corev1.Secret
	if ns := c.namespace(m.Ref.Namespace); ns != nil {
		secret = ns.secrets.Get(m.Secret)
	}
	return bootstrap.FromSecret(m.Secret, secret)
}

func (c machinesIO) MissingOwner(ctx context.Context, m *binding.Machine) (string, error) {
	return c.own.clusterAPI.MissingOwner(ctx, m)
}

// Uninstalling uses no cache, whose news could arrive after that of the deletions that it caused.
func (c machinesIO) Uninstalling(ctx context.Context, namespace string, crds ...string) (bool, error) {
	kind := namespaceKind
	for _, name := range append([]string{namespace}, crds...) {
		var o metav1.PartialObjectMetadata
		o.SetGroupVersionKind(kind)
		err := c.client.Get(ctx, client.ObjectKey{Name: name}, &o)
		if store.Absent(err) || o.DeletionTimestamp != nil {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		kind = crdKind
	}
	return false, nil
}
