package power

import (
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// evacuationLimit outlasts the 20 s between two rounds of Kubernetes' Pod collector.
const evacuationLimit = 30 * time.Second

// nextTaint keeps the out-of-service taint to a Node whose host a BMC has called off.
func nextTaint(f *Facts) (binding.Step, bool) {
	if !f.RunsNode || f.Node.Deleting {
		return binding.Step{}, false
	}
	r := f.Host.Spec.Remediation
	remediating := r != nil && r.BindingID == f.BindingID() && r.Step != v1alpha1.RemediationRecovered && r.Step != v1alpha1.RemediationGaveUp
	var step binding.Step
	switch wanted := f.fenced() || remediating && f.confirmedOff(r.ID); {
	case wanted && f.Node.OutOfService == binding.Untainted:
		step = binding.Step{Action: binding.TaintNode, Event: &binding.Event{Warning: true, Reason: "Fenced",
			Message: "Host " + f.Key.Name + " is fenced: its BMC confirmed that it is off. Node " + f.Node.Name + " is out of service, so its Pods and volumes can move"}}
	case !wanted && !remediating && f.Node.OutOfService == binding.TaintedByUs && f.Node.Ready && !f.off():
		step = binding.Step{Action: binding.UntaintNode, Event: &binding.Event{Reason: "InService", Message: "Node " + f.Node.Name + " is Ready, and in service again"}}
	default:
		return binding.Step{}, false
	}
	if f.Stale(binding.NodeObject | binding.HostObject) {
		return f.Read(binding.NodeObject | binding.HostObject), true
	}
	return step, true
}

// evacuate gives the taint its time: without the Node it detaches no volume, and
// on a Ready one it forces out no Pod.
func (f *Facts) evacuate() (binding.Step, bool) {
	last := f.fencing().Last
	switch {
	case !f.RunsNode || last == nil || f.Now.Sub(last.EndedAt.Time) >= evacuationLimit:
		return binding.Step{}, false
	case f.Stale(binding.NodePods):
		return f.Read(binding.NodePods), true
	case f.Stateful == "":
		return binding.Step{}, false
	case !f.Leaving:
		return binding.Step{}, true
	}
	return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonDraining,
		"Host %s is fenced. Waiting for up to %s for Kubernetes to move %s", f.Key.Name, evacuationLimit, f.Stateful)), true
}
