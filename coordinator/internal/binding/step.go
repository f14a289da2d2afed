package binding

import (
	"fmt"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Action is one thing that the loop does. Each write to Kubernetes must carry
// the resourceVersion of the object that was observed.
type Action string

// After these actions the loop writes the statuses and waits for a change.
const (
	Wait      Action = ""
	SendOrder Action = "SendOrder"
	DrainNode Action = "DrainNode"

	OrderFencer Action = "OrderFencer"
	EvictAgent  Action = "EvictAgent" // ends its lease
)

// After these actions the loop updates the facts and asks again.
const (
	Read Action = "Read"

	InitializeMachine      Action = "InitializeMachine" // adds the finalizer and the ID
	CommitMachine          Action = "CommitMachine"
	UpdateMachineStatus    Action = "UpdateMachineStatus"
	SetProviderID          Action = "SetProviderID"
	SkipDrain              Action = "SkipDrain" // tells Cluster API to
	RemoveMachineFinalizer Action = "RemoveMachineFinalizer"
	ClearUnhealthy         Action = "ClearUnhealthy" // removes the health check's annotation

	GuardOwner           Action = "GuardOwner" // holds Cluster API's core with a hook
	UnguardOwner         Action = "UnguardOwner"
	RemoveOwnerFinalizer Action = "RemoveOwnerFinalizer" // that of Cluster API's core

	SetDeletionMode     Action = "SetDeletionMode" // records in its Mode that a deleted Host was heard
	PinJournal          Action = "PinJournal"
	SetBinding          Action = "SetBinding" // with the finalizer; a nil binding frees the Host
	CloseRequest        Action = "CloseRequest"
	RemoveHostFinalizer Action = "RemoveHostFinalizer"

	SetFencing     Action = "SetFencing"
	SetRemediation Action = "SetRemediation"
	SetBIOSOrder   Action = "SetBIOSOrder"

	SetInstallation Action = "SetInstallation"
	AllowWrite      Action = "AllowWrite" // is that, and gives the Host to the new system

	// These hold health checks off for a maintenance, and undo that. ReleaseNode also undoes the drain's cordon.
	HoldMachine    Action = "HoldMachine"
	HoldNode       Action = "HoldNode"
	ReleaseNode    Action = "ReleaseNode"
	ReleaseMachine Action = "ReleaseMachine"

	// The scheduler alone takes these two.
	ReserveHost Action = "ReserveHost"
	WakeHost    Action = "WakeHost"

	TaintNode         Action = "TaintNode"
	UntaintNode       Action = "UntaintNode"
	SetNodeProviderID Action = "SetNodeProviderID"
	LabelNode         Action = "LabelNode"
	RemoveNode        Action = "RemoveNode"
)

// Final says that nothing more can be done until something changes.
func (a Action) Final() bool {
	return a == Wait || a == SendOrder || a == DrainNode || a == OrderFencer || a == EvictAgent
}

// Step is an Action with what it needs.
type Step struct {
	Action Action

	Read    Source                  // for Read
	Order   lease.Order             // for SendOrder and OrderFencer
	Fencer  *Fencer                 // for OrderFencer
	Binding *v1alpha1.Binding       // for SetBinding
	Journal lease.JournalID         // for PinJournal; for CloseRequest, if it is to be pinned
	Failure *Condition              // for UpdateMachineStatus, if the Machine fails
	Tenant  *v1alpha1.Tenant        // for SetBinding, if a host that was used is freed
	Labels  map[string]string       // for LabelNode
	Request *v1alpha1.RequestStatus // for CloseRequest

	Mode   v1alpha1.DeletionMode // for SetDeletionMode
	Whole  bool                  // for InitializeMachine: a restored Machine has all its owners
	Revoke bool                  // for RemoveHostFinalizer: its enrolment must never knock

	Fencing     *v1alpha1.Fencing     // for SetFencing; for CloseRequest, with a Journal
	Remediation *v1alpha1.Remediation // for SetRemediation
	BIOSOrder   *v1alpha1.BIOSOrder   // for SetBIOSOrder

	Installation *v1alpha1.Installation // for SetInstallation and AllowWrite, with Fencing

	// Wait says what is waited for, and what ends the wait.
	Wait *Condition
	// Event is recorded once the action has succeeded.
	Event *Event
}

// Condition is a condition of a Host or a Machine.
type Condition struct {
	Type    v1alpha1.ConditionType
	True    bool
	Reason  v1alpha1.Reason
	Message string
}

// Event is news for an operator.
type Event struct {
	Warning         bool
	Reason, Message string
}

func (f *HostFacts) EtcdDown(t v1alpha1.ConditionType) *Condition {
	return False(t, v1alpha1.ReasonEtcdUnavailable, "%v. Bring etcd back; an empty one will do", f.Etcd)
}

// False returns a condition that does not hold, and why.
func False(t v1alpha1.ConditionType, reason v1alpha1.Reason, format string, args ...any) *Condition {
	return &Condition{Type: t, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WaitFor is the step that does nothing, and shows c.
func WaitFor(c *Condition) Step { return Step{Wait: c} }

// Source is a set of things to read from the API server.
type Source uint8

// The sources, in the order in which they must be read.
const (
	HostScope Source = 1 << iota
	MachineScope
	// NodeObject outdates HostObject: a Node without a providerID is ours only
	// if the Host had the binding after the Node was seen.
	NodeObject
	NodePods
	RemediationObject
	MachineObject
	HostObject
)

// Stale says that some of the sources come from a cache.
func (f *HostFacts) Stale(s Source) bool { return f.Fresh&s != s }

// Read is the step that reads those uncached.
func (f *HostFacts) Read(s Source) Step { return Step{Action: Read, Read: s &^ f.Fresh} }

// Send orders the host's agent, unless that order is on its way. What justifies it
// is read after the nonce that it echoes, so a paused coordinator cannot replay it.
func (f *HostFacts) Send(o lease.Order, justifiedBy Source, meanwhile *Condition) Step {
	switch {
	case f.Etcd != nil && f.Stage() == v1alpha1.StageReleasing:
		return WaitFor(f.EtcdDown(v1alpha1.Released))
	case f.Etcd != nil:
		return WaitFor(f.EtcdDown(v1alpha1.Provisioned))
	case lease.SameOrder(f.Agent.Order, o):
		return WaitFor(meanwhile)
	case f.Stale(justifiedBy):
		return f.Read(justifiedBy)
	}
	return Step{Action: SendOrder, Order: o, Wait: meanwhile}
}
