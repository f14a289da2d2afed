package machineapi

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const byHost store.Index = "host"

// Objects does for an Adapter all that needs only the metadata of the objects
// that hold its bindings.
type Objects[T any, P store.Object[T]] struct {
	Store *store.Store[T, P]
	// OnCommit, if set, adds to the write that commits a Machine to its host.
	OnCommit func(P)
	// HostNamespace is noted on each Machine outside it.
	HostNamespace string

	finalizer string
	view      func(P) *binding.Machine
}

// NewObjects adds an index to config. view returns nil for nil, and for an
// object that is not ours.
func NewObjects[T any, P store.Object[T]](finalizer string, view func(P) *binding.Machine, config store.Config[P]) Objects[T, P] {
	config.Indexes[byHost] = func(o P) string { return hostOf(o) }
	return Objects[T, P]{Store: store.New(config), finalizer: finalizer, view: view}
}

func hostOf(o client.Object) string { return o.GetAnnotations()[v1alpha1.HostAnnotation] }

// Identify fills in what every Machine API keeps in the object's metadata.
func Identify(kind v1alpha1.MachineKind, o client.Object) *binding.Machine {
	a := o.GetAnnotations()
	var adopted *v1alpha1.AdoptedNode
	if name := a[v1alpha1.NodeAnnotation]; name != "" {
		adopted = &v1alpha1.AdoptedNode{Name: name, ProviderID: a[v1alpha1.NodeProviderIDAnnotation]}
	}
	return &binding.Machine{
		Ref:     binding.MachineRef{Key: binding.Key{Kind: kind, NamespacedName: client.ObjectKeyFromObject(o)}, ID: a[v1alpha1.MachineIDAnnotation]},
		Created: o.GetCreationTimestamp().Time,
		Host:    hostOf(o), BindingID: a[v1alpha1.BindingAnnotation], Adopted: adopted,
		Deleting:  o.GetDeletionTimestamp() != nil,
		DeletedAt: ptr.Deref(o.GetDeletionTimestamp(), metav1.Time{}).Time,
		Unread:    binding.UnreadOf(string(kind), o),
		Object:    o,
	}
}

// Start watches until ctx ends, and returns once the first listing is in.
func (s Objects[T, P]) Start(ctx context.Context, onChange func(*binding.Machine)) error {
	return s.Store.Start(ctx, func(before, after P) {
		for _, m := range s.Views(before, after) {
			onChange(m)
		}
	})
}

// ViewOf wraps a call to the Store.
func (s Objects[T, P]) ViewOf(o P, err error) (*binding.Machine, error) { return s.view(o), err }

// Views returns those of the objects that are ours.
func (s Objects[T, P]) Views(objects ...P) []*binding.Machine {
	var out []*binding.Machine
	for _, o := range objects {
		if m := s.view(o); m != nil {
			out = append(out, m)
		}
	}
	return out
}

// Get implements [Adapter].
func (s Objects[T, P]) Get(name string) *binding.Machine { return s.view(s.Store.Get(name)) }

// All implements [Adapter].
func (s Objects[T, P]) All() []*binding.Machine { return s.Views(s.Store.All()...) }

// OnHost implements [Adapter].
func (s Objects[T, P]) OnHost(host string) []*binding.Machine {
	return s.Views(s.Store.Find(byHost, host)...)
}

// CommitSeen implements [Adapter].
func (s Objects[T, P]) CommitSeen(m *binding.Machine) bool {
	o := s.Store.Watched(m.Ref.Name)
	return o != nil && o.GetAnnotations()[v1alpha1.BindingAnnotation] == m.BindingID
}

// Initialize implements [binding.MachineAPI].
func (s Objects[T, P]) Initialize(ctx context.Context, m *binding.Machine, id binding.Identity, whole bool) (*binding.Machine, error) {
	annotations := map[string]string{v1alpha1.MachineIDAnnotation: cmp.Or(id.ID, uuid.Must(uuid.NewV7()).String())} // random, and sorts by time
	if id.Host != "" {
		annotations[v1alpha1.HostAnnotation], annotations[v1alpha1.BindingAnnotation] = id.Host, id.BindingID
	}
	if n := id.Adopted; n != nil {
		annotations[v1alpha1.NodeAnnotation], annotations[v1alpha1.NodeProviderIDAnnotation] = n.Name, n.ProviderID
	}
	if whole {
		annotations[v1alpha1.AdoptedUIDAnnotation] = string(m.Object.(P).GetUID())
	}
	// What 'adopt' has just made has an ID, but no earlier UID.
	if m.Origin == binding.Restored && WasInitialized(m) {
		annotations[v1alpha1.RestoredAnnotation] = "true"
	}
	return s.annotate(ctx, m, annotations)
}

// Commit implements [binding.MachineAPI].
func (s Objects[T, P]) Commit(ctx context.Context, m *binding.Machine, host, bindingID string) (*binding.Machine, error) {
	return s.annotate(ctx, m, map[string]string{v1alpha1.HostAnnotation: host, v1alpha1.BindingAnnotation: bindingID})
}

func (s Objects[T, P]) annotate(ctx context.Context, m *binding.Machine, annotations map[string]string) (*binding.Machine, error) {
	return s.ViewOf(s.Store.Patch(ctx, m.Object.(P), func(o P) {
		controllerutil.AddFinalizer(o, s.finalizer)
		o.SetAnnotations(labels.Merge(o.GetAnnotations(), annotations))
		s.Stamp(o)
		if m.Host == "" && hostOf(o) != "" && s.OnCommit != nil {
			s.OnCommit(o)
		}
	}))
}

// Stamp notes whose Hosts o waits for, or has one of. o must have annotations.
func (s Objects[T, P]) Stamp(o P) {
	if annotations := o.GetAnnotations(); s.HostNamespace == "" || s.HostNamespace == o.GetNamespace() {
		delete(annotations, v1alpha1.HostNamespaceAnnotation)
	} else {
		annotations[v1alpha1.HostNamespaceAnnotation] = s.HostNamespace
	}
}

// Do carries out the actions that every Machine API has.
func (s Objects[T, P]) Do(ctx context.Context, m *binding.Machine, action binding.Action) (*binding.Machine, error) {
	if action != binding.RemoveMachineFinalizer {
		return nil, fmt.Errorf("a %s has no step %s", m.Ref.Kind, action)
	}
	return s.ViewOf(s.Store.Patch(ctx, m.Object.(P), func(o P) { controllerutil.RemoveFinalizer(o, s.finalizer) }))
}
