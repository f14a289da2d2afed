// Package binding has the terms that the coordinator's deciders, its loop and
// the Machine APIs' adapters share: what is observed, and the steps that can follow.
package binding

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// HostFacts is what is known of one Host and its agent.
type HostFacts struct {
	Now time.Time
	// Key is set even if the Host is missing. It has no name for a Machine that has not committed to a host.
	Key types.NamespacedName
	// Host is nil if it is gone, or if it does not hold the Machine in question.
	Host *v1alpha1.Host
	// Agent is read before anything in Fresh, and never again.
	Agent     lease.Agent
	Admission Admission
	// NoEntry is why no fencer gets the entry of spec.bmc, if that is so.
	NoEntry *Condition
	// BIOSTurn is known only in the Host's own pass.
	BIOSTurn BIOSTurn
	// Etcd is nil while etcd is writable.
	Etcd error
	// BrieflyAway says that agent or etcd went away too recently to be worth a write.
	BrieflyAway bool
	// Remediation is what a health check asks for, or nil.
	Remediation *RemediationRequest
	// Fresh is what has been read uncached, or written, since Agent was read.
	Fresh Source
}

// Binding returns the Host's binding, if there is a Host and it has one.
func (f *HostFacts) Binding() *v1alpha1.Binding {
	if f.Host == nil {
		return nil
	}
	return f.Host.Spec.Binding
}

// BindingID returns the ID of the Host's binding, or "".
func (f *HostFacts) BindingID() string {
	if b := f.Binding(); b != nil {
		return b.ID
	}
	return ""
}

func (f *HostFacts) Stage() v1alpha1.Stage {
	if b := f.Binding(); b != nil {
		return b.Stage
	}
	return ""
}

// Report returns the agent's report only if it comes from the pinned journal.
// Any other agent knows nothing of what was done to this host.
func (f *HostFacts) Report() *lease.Report {
	r := f.Agent.Report
	if r == nil || f.Host == nil || r.Journal == "" || string(r.Journal) != f.Host.Spec.JournalID {
		return nil
	}
	return r
}

// Reports says that the agent is in the given state for this binding.
func (f *HostFacts) Reports(s lease.State) bool {
	r := f.Report()
	return r != nil && r.State == s && string(r.Binding) == f.BindingID()
}

func (f *HostFacts) Cleaned() bool {
	r := f.Report()
	return r != nil && r.Deprovisioned != "" && string(r.Deprovisioned) == f.BindingID()
}

// Obstacle is why a connected agent cannot act on its order, or "".
func (f *HostFacts) Obstacle() string {
	switch r := f.Report(); {
	case r == nil || f.Cleaned():
		return ""
	case f.Agent.Order != nil && r.OrderProblem != "":
		return r.OrderProblem
	default:
		return r.Blocked
	}
}

// AgentSilent says that no agent will answer an order.
func (f *HostFacts) AgentSilent() bool { return f.Report() == nil || f.Obstacle() != "" }

// Disconnected says why the agent cannot be heard, or returns nil.
func (f *HostFacts) Disconnected() *Condition {
	const connected = v1alpha1.AgentConnected
	switch {
	case f.Etcd != nil:
		return f.EtcdDown(connected)
	case f.Agent.Problem != nil:
		return False(connected, v1alpha1.ReasonUnreadableRecord, "%s", Quote(f.Agent.Problem.Error()))
	case f.Agent.Report == nil:
		return cmp.Or(f.shutOut(), f.silence())
	}
	return nil
}

func (f *HostFacts) HostDeleting() bool { return f.Host != nil && f.Host.DeletionTimestamp != nil }

// DeletionMode is "" unless this very Host is being deleted, and has a mode.
func (f *HostFacts) DeletionMode() v1alpha1.DeletionMode {
	if !f.HostDeleting() || f.Host.Spec.Deletion == nil || f.Host.Spec.Deletion.HostUID != f.Host.UID {
		return ""
	}
	return f.Host.Spec.Deletion.Mode
}

// Retiring says that 'host retire' has given its order.
func (f *HostFacts) Retiring() bool { return f.DeletionMode() == v1alpha1.DeletionRetire || f.Forced() }

// Forced says that an operator has vouched for a server that does not answer.
func (f *HostFacts) Forced() bool { return f.DeletionMode() == v1alpha1.DeletionForce }

// Recorded falls back on the status, for a Host that was stored without spec.lastKnown.
func (f *HostFacts) Recorded() v1alpha1.LastKnown {
	if known := f.Host.Spec.LastKnown; known != nil {
		return *known
	}
	s := f.Host.Status
	s.Identity.MachineID = ""
	return v1alpha1.LastKnown{Identity: s.Identity, Offer: s.Offer, KeptFor: s.KeptFor}
}

// HoldsDataOf is the pool whose data the host's disks hold. An old report never outweighs the record.
func (f *HostFacts) HoldsDataOf() Pool {
	pool := lease.Pool(f.Recorded().KeptFor)
	if r := f.Report(); r != nil && (pool == "" || !f.reportMayBeOld()) {
		pool = r.KeptFor
	}
	return PoolOf(pool, f.Key.Namespace)
}

// Shown returns a condition as the Host has it now, or nil.
func (f *HostFacts) Shown(t v1alpha1.ConditionType) *Condition {
	c := meta.FindStatusCondition(f.Host.Status.Conditions, string(t))
	if c == nil {
		return nil
	}
	return &Condition{Type: t, True: c.Status == metav1.ConditionTrue, Reason: v1alpha1.Reason(c.Reason), Message: c.Message}
}
