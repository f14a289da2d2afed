package lifecycle

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/lease"
)

// A maintenance holds the health checks, drains, and at its end releases them.
// Each hold is noted on the Machine or the Node that has it, in the same write,
// so a restart at any step loses nothing.

// holdEvidence is what must be fresh before a hold is placed or released.
const holdEvidence = binding.NodeObject | binding.RemediationObject | binding.HostObject

// Maintaining says that the binding is to be held and drained. A deletion has its own drain.
func (f *Facts) Maintaining() bool { return f.InMaintenance() && !f.Leaving() }

// Resuming says that a maintenance is over, and has left a hold.
func (f *Facts) Resuming() bool {
	return f.Host != nil && !f.InMaintenance() && (f.checks().Ours() || f.nodeHeld()) && !f.Leaving()
}

// Maintenance is what package power must know of it.
func (f *Facts) Maintenance() power.Maintenance {
	switch {
	case f.InMaintenance():
		return power.Maintenance{Holds: true, Undrained: f.undrained()}
	case f.Resuming():
		return power.Maintenance{Holds: true, Ending: f.settled()}
	}
	return power.Maintenance{}
}

// checks leaves out those of a failed Machine once the maintenance is over: no Node is to come back.
func (f *Facts) checks() binding.HealthChecks {
	if m := f.Tenant(); m != nil && (m.Failure == nil || f.InMaintenance()) {
		return m.HealthChecks
	}
	return binding.ChecksHeldByAnother
}

func (f *Facts) checksOff() bool {
	return f.checks() == binding.ChecksHeld || f.checks() == binding.ChecksHeldByAnother
}

// drainable leaves alone a Node that may serve another Machine.
func (f *Facts) drainable() bool { return f.RunsNode() && !f.contradicted() }

func (f *Facts) nodeHeld() bool { return f.Node != nil && f.Node.InMaintenance && f.RunsNode() }

// DrainOutdated says that the drain on record does not count: it was for another
// purpose, or Pods may have come back since.
func (f *Facts) DrainOutdated() bool {
	return f.Drain != binding.Drain{} && (f.Drain.Maintenance != f.Maintaining() || f.Drain.Maintenance && f.Drain.Done && !f.Node.Cordoned)
}

// unholdFailed lets a health check replace a failed Machine whose maintenance is over, or whose Host is gone.
func unholdFailed(f *Facts) (binding.Step, bool) {
	m := f.Tenant()
	return binding.Step{Action: binding.ReleaseMachine}, m != nil && m.Failure != nil && m.HealthChecks.Ours() && !f.InMaintenance() && !f.Leaving()
}

// nextHold places the holds, or releases them. The Machine's comes first and goes last.
func nextHold(f *Facts) (binding.Step, bool) {
	var step binding.Step
	switch ending := f.Resuming() && (f.settled() || f.resumeOverdue()); {
	case f.Maintaining() && (f.checks() == binding.ChecksActive || f.checks() == binding.ChecksHeldLate):
		step.Action = binding.HoldMachine
	case f.Maintaining() && f.checksOff() && f.drainable() && !f.Node.InMaintenance:
		step.Action = binding.HoldNode
	case ending && f.nodeHeld():
		if step.Action = binding.ReleaseNode; !f.checks().Ours() {
			step.Event = f.resumed()
		}
	case ending:
		step.Action, step.Event = binding.ReleaseMachine, f.resumed()
	default:
		return step, false
	}
	if f.Stale(holdEvidence) {
		return f.Read(holdEvidence), true
	}
	return step, true
}

// drainMeanwhile drains for a maintenance while the binding has nothing else to do.
func drainMeanwhile(f *Facts, step binding.Step) binding.Step {
	switch {
	case step.Action != binding.Wait, !f.Maintaining(), !f.checksOff(), !f.drainable(), f.Drain.Done:
		return step
	case f.Stale(binding.HostObject):
		return f.Read(binding.HostObject)
	}
	return binding.Step{Action: binding.DrainNode, Wait: step.Wait}
}

// Back says that a resuming host is in order. That takes its agent's word too,
// because a Node stays Ready for a while after its server has gone down.
func (f *Facts) Back() bool { return f.Resuming() && f.awaitedBack() == "" }

func (f *Facts) settled() bool { return f.Settled && f.Back() }

func (f *Facts) awaitedBack() string {
	switch r, m := f.Report(), f.Tenant(); {
	case f.Host.Spec.Request != nil:
		return "request " + f.Host.Spec.Request.ID + " to end"
	case r == nil || r.BMC.Power == lease.PowerOffOrdered:
		return "the host to start and its agent to connect"
	case f.NodesDown != nil:
		return fmt.Sprintf("the Node, which is out of sight because %v", f.NodesDown)
	case f.RunsNode() && !f.Node.Ready:
		return "Node " + f.Node.Name + " to be Ready"
	case f.Node == nil && m != nil && m.LinkedNode != nil:
		return "Node " + m.LinkedNode.Name + " to register"
	}
	return ""
}

// resumeOverdue goes by the condition. A restore drops that, which only delays.
func (f *Facts) resumeOverdue() bool {
	c := meta.FindStatusCondition(f.Host.Status.Conditions, string(v1alpha1.InMaintenance))
	return c != nil && c.Status == metav1.ConditionFalse && f.Now.Sub(c.LastTransitionTime.Time) >= binding.ResumeLimit
}

func (f *Facts) resumed() *binding.Event {
	if awaited := f.awaitedBack(); awaited != "" {
		return &binding.Event{Warning: true, Reason: "ResumeTimedOut", Message: fmt.Sprintf(
			"Host %s has waited %.0f minutes for %s. Its health checks may act again", f.Key.Name, binding.ResumeLimit.Minutes(), awaited)}
	}
	return &binding.Event{Reason: "Resumed", Message: "Host " + f.Key.Name + " is back from maintenance"}
}

// undrained says why the host may not go down yet, or returns nil.
func (f *Facts) undrained() *binding.Condition {
	because := func(reason v1alpha1.Reason, format string, args ...any) *binding.Condition {
		return binding.False(v1alpha1.InMaintenance, reason, format, args...)
	}
	r := f.Agent.Report
	working := r != nil && (r.State == lease.Provisioning || r.State == lease.Deprovisioning)
	switch n := cmp.Or(f.Node, f.NodeElsewhere); {
	case f.Paused():
		return f.PauseWait(v1alpha1.InMaintenance)
	case f.Leaving() && f.RunsNode():
		return because(v1alpha1.ReasonHostBusy, "The host is being released: see the condition Released")
	case !f.Leaving() && !f.checksOff():
		return because(v1alpha1.ReasonHoldingHealthChecks,
			"Waiting for the Machine's health checks to be held off. If that lasts, apply this release's coordinator.yaml, which has the permissions")
	case working:
		return because(v1alpha1.ReasonHostBusy, "Waiting for the host to finish provisioning or cleaning")
	case f.NodesDown != nil && !f.Power.Off:
		return because(v1alpha1.ReasonClusterUnreachable, "The Node cannot be drained, because %v", f.NodesDown)
	case f.UnlistedCluster != "":
		return because(v1alpha1.ReasonClusterUnreachable, "Waiting for the first listing of the Nodes of Cluster %s", f.UnlistedCluster)
	case f.drainable() && !f.Drain.Done && f.Drain.Problem != "":
		return because(v1alpha1.ReasonDraining, "Draining Node %s: %s", n.Name, binding.Quote(f.Drain.Problem))
	case f.drainable() && !f.Drain.Done:
		return because(v1alpha1.ReasonDraining, "Draining Node %s", n.Name)
	// A cordon is only the start of somebody else's drain.
	case !f.drainable() && n != nil && n.Ready:
		return because(v1alpha1.ReasonUnmanagedNode, "Node %s may run on the host, and is not Hostlease's to drain. %s", n.Name, f.drainByHand())
	case !f.drainable() && r != nil && r.State == lease.InUse:
		return because(v1alpha1.ReasonUnmanagedNode, "The host may run Pods of a cluster that is not Hostlease's to drain. %s", f.drainByHand())
	case !f.drainable() && f.mayRunPods():
		return because(v1alpha1.ReasonDraining, "The host may run Pods, and no Node of its Machine can be seen. Waiting for one to register. "+
			"If none will, stop the Pods yourself; then press the power button, or run %s", f.HostCommand("power off"))
	}
	return nil
}

// mayRunPods does not go by the Node, since Pods outlive both that and their kubelet.
func (f *Facts) mayRunPods() bool {
	switch r := f.Agent.Report; {
	case f.Power.Off:
		return false
	case r != nil && r.State == lease.CleaningFailed:
		return !r.Stopped
	case r != nil && r.Binding != "":
		return !r.Untouched
	}
	return f.started() && !f.Cleaned()
}

func (f *Facts) drainByHand() string {
	return "Drain it yourself; then press the power button, or run " + f.HostCommand("power off")
}

// MaintenanceCondition is nil unless the Host is in maintenance, or on its way back.
func (f *Facts) MaintenanceCondition(p v1alpha1.Power) *binding.Condition {
	switch {
	case f.Resuming() && f.Paused():
		return f.PauseWait(v1alpha1.InMaintenance)
	case f.Resuming():
		return binding.False(v1alpha1.InMaintenance, v1alpha1.ReasonResuming, "Waiting for %s. Health checks are held off until then, for up to %.0f minutes",
			cmp.Or(f.awaitedBack(), "a moment to see that the host stays up"), binding.ResumeLimit.Minutes())
	case !f.InMaintenance():
		return nil
	}
	c := f.undrained()
	switch {
	case c != nil:
	case p == v1alpha1.PowerOff:
		c = &binding.Condition{Reason: v1alpha1.ReasonOff, Message: "The BMC says that the host is off"}
	case p == v1alpha1.PowerOffUnconfirmed:
		c = &binding.Condition{Reason: v1alpha1.ReasonShuttingDown, Message: "The host was told to go down, and no BMC has said that it is off"}
	default:
		c = &binding.Condition{Reason: v1alpha1.ReasonDrained, Message: "The host is drained"}
	}
	return &binding.Condition{Type: v1alpha1.InMaintenance, True: true, Reason: c.Reason, Message: binding.Quote(f.Host.Spec.Maintenance.Reason) + ": " + c.Message}
}
