package binding

import "context"

// MachineAPI serves the Machines of one kind in one namespace. It returns nil for
// a Machine that is gone or not ours. Each write requires it to be as it was read.
type MachineAPI interface {
	// CRDs name the definitions whose deletion takes the Machines along.
	CRDs() []string
	Get(name string) *Machine
	// Read is Get, uncached. It works without a watch, and without the CRD.
	Read(ctx context.Context, name string) (*Machine, error)
	// CommitSeen reports whether the watch has delivered the Machine's commit.
	CommitSeen(m *Machine) bool

	// Initialize and Commit also make sure of the finalizer. whole is [Step.Whole].
	Initialize(ctx context.Context, m *Machine, id Identity, whole bool) (*Machine, error)
	Commit(ctx context.Context, m *Machine, host, bindingID string) (*Machine, error)
	SetProviderID(ctx context.Context, m *Machine, id string) (*Machine, error)
	SetStatus(ctx context.Context, m *Machine, s MachineStatus) (*Machine, error)
	// Do carries out an action on the Machine or its Owner that needs nothing further.
	Do(ctx context.Context, m *Machine, a Action) (*Machine, error)
}
