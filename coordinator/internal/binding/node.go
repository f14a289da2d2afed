package binding

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Node is what matters of a Node.
type Node struct {
	Name, ProviderID      string
	Cluster               string
	UID                   types.UID
	Labels                map[string]string
	IPs                   []string
	MachineID, SystemUUID string
	Ready, Deleting       bool
	// InMaintenance says that it has had the step HoldNode.
	Cordoned, InMaintenance bool
	// ReadySince is by the kubelet's clock.
	ReadySince   time.Time
	OutOfService Taint
	// Heartbeat says that its Node Lease is fresh. It is known only where
	// NeedsHeartbeat asks for it.
	Heartbeat bool
	// Strippable says that it has a finalizer that may be removed. Held lists
	// the others.
	Strippable bool
	Held       []string
	// Object is for whoever made this. Decisions never look at it.
	Object runtime.Object
}

// Taint says whose out-of-service taint a Node has.
type Taint uint8

// The taints.
const (
	Untainted Taint = iota
	TaintedByUs
	TaintedByAnother
)

// Drain is how the Node's drain stands.
type Drain struct {
	Done    bool
	Problem string
	// Maintenance is its plan's.
	Maintenance bool
}

// DrainStage is one part of a drain.
type DrainStage struct {
	Wanted bool
	// Timeout, unless zero, ends the stage. It runs from Since if the Machine API
	// has begun the stage, and otherwise from when the coordinator does.
	Since   time.Time
	Timeout time.Duration
}

// DrainPlan evicts a Node's Pods, and then waits for its volumes to detach.
type DrainPlan struct {
	Evict, Detach DrainStage
	// Maintenance says that the Node is to come back.
	Maintenance bool
}

// DrainPolicy is what a Machine API adds to a plain drain.
type DrainPolicy struct {
	DrainPlan
	// DrainedNode names the Node that it has drained itself.
	DrainedNode string
	// OwnerMissing says that only the HostleaseMachine is left to annotate.
	OwnerMissing bool
}

// Heartbeat is what a Node's Lease shows.
type Heartbeat struct {
	Alive bool
	// Renewed is by the host's clock, so compare it only with an earlier one. It is zero without a Lease.
	Renewed time.Time
}
