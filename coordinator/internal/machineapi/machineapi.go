// Package machineapi is what the coordinator needs of a Machine API, and the
// part of an adapter that is the same for all.
package machineapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Reader shows the Machines that are ours. It returns nil for any other.
type Reader interface {
	Get(name string) *binding.Machine
	// Read is Get, uncached. It works without Start, and without the CRD.
	Read(ctx context.Context, name string) (*binding.Machine, error)
	// OnHost returns the Machines that name a host.
	OnHost(host string) []*binding.Machine
	// Unbound returns the Machines that name none.
	Unbound() []*binding.Machine
	// Using returns the unprovisioned Machines whose bootstrap data is in a Secret.
	Using(secret string) []*binding.Machine
}

// Writer changes a Machine, provided that it is as it was read. It returns the
// result, or nil if the Machine is gone.
type Writer interface {
	// Annotate sets annotations, and makes sure of the finalizer.
	Annotate(ctx context.Context, m *binding.Machine, annotations map[string]string) (*binding.Machine, error)
	SetProviderID(ctx context.Context, m *binding.Machine, id string) (*binding.Machine, error)
	SetStatus(ctx context.Context, m *binding.Machine, s binding.MachineStatus) (*binding.Machine, error)
	// Release removes the finalizer.
	Release(ctx context.Context, m *binding.Machine) (*binding.Machine, error)
}

// Adapter serves one Machine API.
type Adapter interface {
	Kind() v1alpha1.MachineKind
	// CRD names the definition of that kind.
	CRD() string
	// Start watches until ctx ends, and returns once the first listing is in.
	// onChange gets each Machine of ours before and after it changes.
	Start(ctx context.Context, onChange func(*binding.Machine)) error
	Reader
	Writer
}

// Identify fills in what every Machine API keeps in the object's metadata.
func Identify(kind v1alpha1.MachineKind, o client.Object) *binding.Machine {
	a := o.GetAnnotations()
	return &binding.Machine{
		Ref:     v1alpha1.MachineReference{Kind: kind, Name: o.GetName(), ID: a[v1alpha1.MachineIDAnnotation]},
		Created: o.GetCreationTimestamp().Time,
		Host:    HostOf(o), BindingID: a[v1alpha1.BindingAnnotation],
		Deleting: o.GetDeletionTimestamp() != nil,
		Object:   o,
	}
}

// HostOf returns the host that o has committed to, or "".
func HostOf(o metav1.Object) string { return o.GetAnnotations()[v1alpha1.HostAnnotation] }
