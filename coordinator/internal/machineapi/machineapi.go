// Package machineapi is what the coordinator needs of a Machine API, and the
// part of an adapter that is the same for all.
package machineapi

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Adapter serves one Machine API.
type Adapter interface {
	binding.MachineAPI
	Kind() v1alpha1.MachineKind
	// Watches returns what the Adapter must follow. machineChanged gets each
	// Machine of ours before and after it changes, and poolChanged is for Publish.
	Watches(machineChanged func(*binding.Machine), poolChanged func()) []Watch
	// Publish tells the API's pools and clusters what the fleet has to offer.
	Publish(ctx context.Context, hosts []*v1alpha1.Host) error

	All() []*binding.Machine
	// Named returns the Machines that users and health checks know by the name.
	Named(name string) []*binding.Machine
	// OnHost returns the Machines that name a host.
	OnHost(host string) []*binding.Machine
	// Using returns the unprovisioned Machines whose bootstrap data is in a Secret.
	Using(secret string) []*binding.Machine
}

// Watch follows some kinds, once the cluster has them all.
type Watch struct {
	Kinds []schema.GroupKind
	// Start watches until ctx ends, and returns once the first listing is in.
	Start func(ctx context.Context) error
	// Optional says that Machines can be served without it.
	Optional bool
}
