// Package uninstall lets go of a namespace's Hosts and Machines, and of its teams' Machines.
package uninstall

import (
	"context"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// holder is a kind that gets a finalizer of ours.
type holder struct {
	kind      schema.GroupVersionKind
	finalizer string
	// shared says that other providers use the kind, and its finalizer, too.
	shared bool
}

var hostleaseMachines = holder{infra.GroupVersion.WithKind("HostleaseMachine"), infra.MachineFinalizer, false}

// holders has Hosts first: once one is marked, nothing happens to its server.
var holders = []holder{
	{v1alpha1.GroupVersion.WithKind("Host"), v1alpha1.HostFinalizer, false},
	hostleaseMachines,
	{machinev1.GroupVersion.WithKind("Machine"), machinev1.MachineFinalizer, true},
}

// Uninstall takes our finalizers off, and marks each object so that a coordinator
// that still runs leaves it alone. It orders nothing.
type Uninstall struct {
	Namespace string
	// Undo removes the marks instead. A coordinator then puts the finalizers back.
	Undo, DryRun bool
	// Warn hears of objects that may have been missed.
	Warn func(string)
}

// Run calls changed with each object's kind and name.
func (u Uninstall) Run(ctx context.Context, c client.Client, changed func(object string)) error {
	ofTeams, err := u.teamMachines(ctx, c)
	if err != nil {
		return err
	}
	// The teams' Machines outlast the Hosts' namespace.
	if err := c.Get(ctx, client.ObjectKey{Name: u.Namespace}, &corev1.Namespace{}); store.Absent(err) && len(ofTeams) == 0 {
		return fmt.Errorf("%w; check --namespace", err)
	}
	order := slices.Clone(holders)
	if u.Undo {
		slices.Reverse(order) // or a Host would find its Machine missing
	}
	for _, h := range order {
		objects, err := h.list(ctx, c, u.Namespace)
		if err != nil {
			return err
		}
		if h == hostleaseMachines {
			objects = append(objects, ofTeams...)
		}
		for _, o := range objects {
			o.SetGroupVersionKind(h.kind)
			if !u.concerns(h, &o) {
				continue
			}
			name := h.kind.GroupKind().String() + "/" + o.Name
			if o.Namespace != u.Namespace {
				name += " in namespace " + o.Namespace
			}
			if err := u.apply(ctx, c, h, &o); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("%s: %w; run the command again once that is mended", name, err)
			}
			changed(name)
		}
	}
	return nil
}

func (h holder) list(ctx context.Context, c client.Client, namespace string) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(h.kind.GroupVersion().WithKind(h.kind.Kind + "List"))
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil && !store.Absent(err) {
		return nil, err
	}
	return list.Items, nil
}

func (u Uninstall) concerns(h holder, o *metav1.PartialObjectMetadata) bool {
	marked := metav1.HasAnnotation(o.ObjectMeta, v1alpha1.UninstalledAnnotation)
	if u.Undo {
		return marked
	}
	ours := !h.shared || metav1.HasAnnotation(o.ObjectMeta, v1alpha1.MachineIDAnnotation)
	return ours && (!marked || controllerutil.ContainsFinalizer(o, h.finalizer))
}

func (u Uninstall) apply(ctx context.Context, c client.Client, h holder, o *metav1.PartialObjectMetadata) error {
	if u.DryRun {
		return nil
	}
	_, err := store.Edit(ctx, c, retry.DefaultBackoff, client.ObjectKeyFromObject(o), o, func(o *metav1.PartialObjectMetadata) error {
		if delete(o.Annotations, v1alpha1.UninstalledAnnotation); !u.Undo {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, v1alpha1.UninstalledAnnotation, "true")
			controllerutil.RemoveFinalizer(o, h.finalizer)
		}
		return nil
	})
	return err
}
