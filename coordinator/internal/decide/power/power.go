// Package power decides when a host is powered off, on or cycled, and when it counts as off.
//
// An operator's request, a release and a remediation each want an [Operation], and
// operation.go alone takes one to a BMC.
package power

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Facts is what power decisions rest on. Only State takes a missing Host.
type Facts struct {
	*binding.HostFacts
	Peers
	Workload
	// Maintenance rests on State, which must not read it.
	Maintenance Maintenance
	Rescue      Rescue
}

// Peers are the other hosts that can power this one.
type Peers struct {
	// Fencers are read with the host's agent, and are in the order of their names.
	Fencers []binding.Fencer
	// FencersBrieflyAway says that the last of them has only just gone.
	FencersBrieflyAway bool
	// NewID is random, for an attempt or a remediation that the next step may begin.
	NewID string
}

// Workload is what the lifecycle knows of the work on the host.
type Workload struct {
	// Machine is nil if the host has none.
	Machine *binding.Machine
	// Leaving says that the binding's end is ordered. DeletionMeant says that its Machine is
	// deleted with our finalizer on, and that no uninstall or restore casts doubt on that.
	Leaving, DeletionMeant bool
	// Awaits is the condition that the binding is working towards, if any.
	Awaits v1alpha1.ConditionType
	// Unheard says that the Host is deleted, and its server has given no sign of life since.
	Unheard bool
	Paused  bool
	// Lost says that the lost clock has run out.
	Lost bool
	// MayBeWriting says that an image may be going onto the disk, for up to ReinstallTimeout more.
	MayBeWriting     bool
	ReinstallTimeout time.Duration

	// Node may only have the host's name. RunsNode says that its Pods run there.
	Node     *binding.Node
	RunsNode bool
	// KubeletSilent is false while NodesDown says why the Node is out of sight.
	KubeletSilent bool
	NodesDown     error
	// Stateful names an attached volume or a StatefulSet Pod on the Node.
	Stateful string
}

// Next returns false if the host's power needs no step.
func (f *Facts) Next() (binding.Step, bool) {
	for _, next := range [...]func(*Facts) (binding.Step, bool){nextInstallStep, confirmWithdrawal, nextOperation, closeRequest, nextTaint, nextRemediationStep} {
		if step, ok := next(f); ok {
			return step, true
		}
	}
	return binding.Step{}, false
}

// State is what the other deciders may know of a host's power.
type State struct {
	// Away is as [Facts.Away].
	Away bool
	// Off says that a BMC said so, and no agent says otherwise.
	Off bool
	// Fenced says that a deletion may go on at once: no second writer is left.
	// SeenOff says that this is so with no power-off of ours.
	Fenced, SeenOff bool
	// Fenceable says that a fencer can power the host.
	Fenceable bool
	// Awaited says that a fencer's answer is to be expected, and Wait is that for the binding.
	Awaited bool
	Wait    *binding.Condition
	// Open is nil unless a late order could still kill a new tenant.
	Open *binding.Condition
	// AfterCleaning is what is left of the attempts once a request to clean is done.
	AfterCleaning *v1alpha1.Fencing
	// Started is the last attempt, if that is a recent power-on.
	Started *v1alpha1.Attempt
	// Unconfirmed says how the power-off for a deletion failed, if it did.
	Unconfirmed string
	// Evacuation is set while the Pods and volumes of a fenced host are given time to move.
	Evacuation *binding.Step
}

// State sums the facts up.
func (f *Facts) State() State {
	if f.Host == nil || f.Host.Spec.Fencing == nil && len(f.Fencers) == 0 {
		return State{Away: f.Away(), Open: f.installWait()}
	}
	s := State{Away: f.Away(), Off: f.off(), Fenced: f.fenced(), SeenOff: f.seenOff(), Fenceable: len(f.usableFencers()) > 0, Open: cmp.Or(f.installWait(), f.attemptWait())}
	if s.Awaited = f.attemptAwaited(); s.Awaited {
		s.Wait = f.fencerWait()
	}
	if f.Host.Spec.Request != nil {
		s.AfterCleaning = f.vouched()
	}
	if last := f.fencing().Last; f.recent(last) && last.Action == v1alpha1.ActionPowerOn {
		s.Started = last
	}
	if a := f.outcome(f.releasePowerOff()); a != nil && a.State != v1alpha1.RequestDone {
		s.Unconfirmed = describeAttempt(f.Key.Name, *a)
	}
	if step, waiting := f.evacuate(); waiting && s.Fenced {
		s.Evacuation = &step
	}
	return s
}

var powers = map[lease.Power]v1alpha1.Power{
	lease.PowerIsOn: v1alpha1.PowerOn, lease.PowerIsOff: v1alpha1.PowerOff, lease.PowerOffOrdered: v1alpha1.PowerOffUnconfirmed,
}

// Power never concludes from silence that a host is off.
func (f *Facts) Power() v1alpha1.Power {
	switch r := f.Agent.Report; {
	case r != nil:
		return cmp.Or(powers[r.BMC.Power], v1alpha1.PowerUnknown)
	// A fencer's "on" may be older than the order.
	case f.Host.Status.Power == v1alpha1.PowerOffUnconfirmed && !f.off():
		return v1alpha1.PowerOffUnconfirmed
	}
	return cmp.Or(powers[f.reading()], v1alpha1.PowerUnknown)
}

// NeedsPolling says that a step depends on the time or on the Node's Pods, of which no watch tells.
func NeedsPolling(f *binding.HostFacts) bool {
	if f.Host == nil {
		return false
	}
	s, r := ptr.Deref(f.Host.Spec.Fencing, v1alpha1.Fencing{}), f.Host.Spec.Remediation
	young := func(a v1alpha1.Attempt) bool { return f.Now.Sub(a.StartedAt.Time) < attemptMemory }
	installs := f.Installation().Running() || f.InstallRequested()
	return installs || slices.ContainsFunc(s.Open, young) || s.Last != nil && f.Now.Sub(s.Last.EndedAt.Time) < attemptMemory+retryPause ||
		r != nil && r.Step != v1alpha1.RemediationGaveUp
}

// Away says that the agent or etcd is gone for no known cause, which may be brief.
func (f *Facts) Away() bool {
	return f.Etcd != nil || f.Agent.Report == nil && f.Agent.Problem == nil && !f.off() && len(f.Admission.Pending) == 0
}
