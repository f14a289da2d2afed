// Package machineapi is what the coordinator needs of a Machine API, and the
// part of an adapter that is the same for all.
package machineapi

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Reader shows the Machines that are ours. It returns nil for any other.
type Reader interface {
	Get(name string) *binding.Machine
	// Read is Get, uncached. It works without a Watch, and without the CRD.
	Read(ctx context.Context, name string) (*binding.Machine, error)
	All() []*binding.Machine
	// Named returns the Machines that users and health checks know by the name.
	Named(name string) []*binding.Machine
	// OnHost returns the Machines that name a host.
	OnHost(host string) []*binding.Machine
	// CommitSeen reports whether the watch has delivered the Machine's commit.
	CommitSeen(m *binding.Machine) bool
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
	// SkipDrain has the Machine API give up a drain of its own.
	SkipDrain(ctx context.Context, m *binding.Machine) (*binding.Machine, error)
	// EndRemedy removes the annotation behind [binding.Machine.Unhealthy].
	EndRemedy(ctx context.Context, m *binding.Machine) (*binding.Machine, error)
	// Release removes the finalizer.
	Release(ctx context.Context, m *binding.Machine) (*binding.Machine, error)
}

// Adapter serves one Machine API.
type Adapter interface {
	Kind() v1alpha1.MachineKind
	// CRDs name the definitions whose deletion takes the Machines along.
	CRDs() []string
	// Watches returns what the Adapter must follow. machineChanged gets each
	// Machine of ours before and after it changes, and poolChanged is for Publish.
	Watches(machineChanged func(*binding.Machine), poolChanged func()) []Watch
	// Publish tells the API's pools and clusters what the fleet has to offer.
	Publish(ctx context.Context, hosts []*v1alpha1.Host) error
	Reader
	Writer
}

// Watch follows some kinds, once the cluster has them all.
type Watch struct {
	Kinds []schema.GroupKind
	// Start watches until ctx ends, and returns once the first listing is in.
	Start func(ctx context.Context) error
	// Optional says that Machines can be served without it.
	Optional bool
}
