package reconcile

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/lease"
)

// IO is all that a Loop touches outside itself. A call with a context may block,
// and any other answers from memory. What is returned is shared: never change it.
type IO struct {
	Hosts        Hosts
	Machines     Machines
	Clusters     Clusters
	Drains       Drains
	Remediations Remediations
	Agents       Agents
	Entries      Entries
	Gate         Gate
	Queue        Queue
	Process      Process
}

// Hosts are those of the Loop's namespace. The cache shows its own reads and writes at once.
type Hosts interface {
	Get(name string) *v1alpha1.Host
	// Watched is Get, but only from the watch: all that came before it is known too.
	Watched(name string) *v1alpha1.Host
	All() []*v1alpha1.Host
	// Find returns those with a value in one of [HostIndexes], by name.
	Find(index HostIndex, value string) []*v1alpha1.Host
	Read(ctx context.Context, name string) (*v1alpha1.Host, error)
	// Patch changes a copy of h, provided that h is current. It returns nil if that let the Host go.
	Patch(ctx context.Context, h *v1alpha1.Host, change func(*v1alpha1.Host)) (*v1alpha1.Host, error)
	// PatchStatus returns h itself, and writes nothing, if nothing changes.
	PatchStatus(ctx context.Context, h *v1alpha1.Host, change func(*v1alpha1.Host)) (*v1alpha1.Host, error)
}

// ErrNotListed is for a namespace whose Machines are not known. The Loop is told of them once they are.
var ErrNotListed = errors.New("its Machines have not been listed; if that lasts, apply this release's coordinator.yaml, which has the permissions")

// Machines are those of every Machine API.
type Machines interface {
	// API fails for an unknown kind, and with [ErrNotListed].
	API(binding.Key) (binding.MachineAPI, error)
	// OnHost returns the Machines that name a host, in a slice of the caller's.
	OnHost(host string) []*binding.Machine
	// Bootstrap returns what is in the Machine's Secret.
	Bootstrap(*binding.Machine) binding.Bootstrap
	// Uninstalling says, uncached, that the namespace or one of the CRDs is going or gone.
	Uninstalling(ctx context.Context, namespace string, crds ...string) (bool, error)
	// MissingOwner reads [lifecycle.Scope.MissingOwner].
	MissingOwner(context.Context, *binding.Machine) (string, error)
}

// Clusters lead to Nodes. The cluster with no name is the coordinator's own, which no other namespace reaches.
type Clusters interface {
	Reach(cluster types.NamespacedName, f *lifecycle.Facts) Reach
	// NodeElsewhere looks in every cluster of the namespaces but own, and names one that is still to be listed.
	NodeElsewhere(s binding.Server, namespaces []string, own Nodes) (_ *binding.Node, unlisted string)
	// Subscribe has [Loop.Changed] called with the key for each Node that may be the server's.
	Subscribe(binding.Key, binding.Server)
}

// Reach is how a cluster's API server stands. [lifecycle.Nodes] explains Down and Waived.
type Reach struct {
	// Nodes is nil if they are out of reach.
	Nodes  Nodes
	Down   error
	Waived bool
}

// Nodes are those of one cluster. No write reaches a later Node of the same name.
// Each result is the caller's own.
type Nodes interface {
	Find(binding.Server) *binding.Node
	Read(context.Context, binding.Server) (*binding.Node, error)
	Stateful(context.Context, *binding.Node) (string, error)
	Heartbeat(context.Context, *binding.Node) (binding.Heartbeat, error)
	SetProviderID(ctx context.Context, n *binding.Node, id string) (*binding.Node, error)
	AddLabels(ctx context.Context, n *binding.Node, labels map[string]string) (*binding.Node, error)
	SetOutOfService(ctx context.Context, n *binding.Node, out bool) (*binding.Node, error)
	SetMaintenance(ctx context.Context, n *binding.Node, held bool) (*binding.Node, error)
	Remove(context.Context, *binding.Node) error
}

// Drains run beside the passes, and queue their key when they end or are held up.
type Drains interface {
	State(binding.Key, *binding.Node) binding.Drain
	// Start drains f.Node by f's plan, unless that is under way or done.
	Start(k binding.Key, nodes Nodes, f *lifecycle.Facts)
	Stop(k binding.Key, keepDone bool)
}

// Remediations are the objects by which health checks ask for a power cycle.
type Remediations interface {
	// Asked returns the one to serve for f's Machine, or nil.
	Asked(f *lifecycle.Facts) *binding.RemediationRequest
	// Read brings the cache up to date with them.
	Read(ctx context.Context, f *lifecycle.Facts) error
	// SetStatus is for the one behind f.Remediation, if it is still the one to serve.
	SetStatus(ctx context.Context, f *lifecycle.Facts, s binding.RemediationStatus) error
}

// Agents is a [lease.Mirror].
type Agents interface {
	Agent(host string) lease.Agent
	Err() error
	Send(ctx context.Context, host string, seen lease.Agent, o lease.Order) error
	Ignore(ctx context.Context, host string, seen lease.Agent, reason string) error
	Evict(ctx context.Context, host string) error
	TimeLeft(ctx context.Context, host string) (time.Duration, error)
}

// Gate stands between the agents and etcd. Where there is none, each Admission is zero.
type Gate interface {
	Admission(*v1alpha1.Host) binding.Admission
	// Inform tells an agent the gate's addresses, and renews its certificate if it asks.
	Inform(context.Context, *v1alpha1.Host, lease.Agent) error
	// Revoke keeps the Host's keys from ever knocking.
	Revoke(context.Context, *v1alpha1.Host) error
	// Ticket returns that of the Host's installation.
	Ticket(*v1alpha1.Host) lease.Ticket
	// Expel tries, beside its caller, to end the lease of an agent that the gate let in.
	Expel(host string)
}

// Queue is a workqueue. Its workers call [Loop.Reconcile], never two at once with one key.
type Queue interface {
	Add(binding.Key)
	AddAfter(binding.Key, time.Duration)
	NumRequeues(binding.Key) int
}

// Process is time, chance, concurrency and the record of what was done.
type Process interface {
	Now() time.Time
	NewID() string
	// Go runs a write beside its caller, for a bounded time.
	Go(ctx context.Context, write func(context.Context))
	// WakeScheduler has [Loop.Schedule] called.
	WakeScheduler(after time.Duration)
	Record(k binding.Key, bindingID string, done binding.Step)
	Announce(subject runtime.Object, e binding.Event)
	// Complain tells of an error that no caller gets.
	Complain(ctx context.Context, what string, err error)
}
