package power

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const (
	remediationEvidence = binding.RemediationObject | binding.MachineObject | binding.HostObject
	// A health check that has yet to see the Node Ready would put its annotation back.
	annotationDelay = 5 * time.Second
)

// asked returns the request behind the Host's remediation, or nil if it has been withdrawn.
func (f *Facts) asked() *binding.RemediationRequest {
	if r := f.Host.Spec.Remediation; r != nil && f.Remediation != nil && f.Remediation.ID == r.Source {
		return f.Remediation
	}
	return nil
}

// confirmWithdrawal takes no cache's word that a request is gone. If it turned up
// after its remediation had ended, it would get a second power cycle. A host that
// is to be powered on does not wait for this.
func confirmWithdrawal(f *Facts) (binding.Step, bool) {
	const evidence = binding.RemediationObject | binding.MachineObject
	withdrawn := f.Host.Spec.Remediation != nil && f.asked() == nil && f.remediable()
	return f.Read(evidence), withdrawn && f.Stale(evidence) && f.Host.Spec.Request == nil && f.forRemediation().Action == ""
}

func (f *Facts) stepOverdue(r *v1alpha1.Remediation) bool {
	limit := attemptMemory
	if asked := f.asked(); asked != nil {
		limit = asked.Timeout
	}
	// The limit is for a boot. It never cuts a fencer short, nor leaves a host
	// off unless a fencer has just failed to start it.
	if r.Step == v1alpha1.RemediationPoweringOn {
		limit = max(limit, attemptLimit)
		if !f.startJustTried(r) {
			return false
		}
	}
	return f.Now.Sub(r.Since.Time) >= limit+time.Second && !f.attemptAwaited() // Since is rounded down
}

func (f *Facts) startJustTried(r *v1alpha1.Remediation) bool {
	a := f.outcome(Operation{Action: v1alpha1.ActionPowerOn, Cause: r.ID})
	return a != nil && len(f.usableFencers()) > 0 && f.Now.Sub(a.EndedAt.Time) < retryPause
}

// ownAnswer is what the host's own agent says of this try's power cycle.
func (f *Facts) ownAnswer(r *v1alpha1.Remediation) (answer lease.RequestResult, failed bool) {
	if report := f.Report(); report != nil && report.Request != nil && string(report.Request.ID) == r.ID {
		answer = *report.Request
	}
	return answer, answer.Outcome == lease.Failed || answer.Outcome == lease.Refused
}

func (f *Facts) poweredOn(r *v1alpha1.Remediation) bool {
	a := f.outcome(Operation{Action: v1alpha1.ActionPowerOn, Cause: r.ID})
	return a != nil && a.State == v1alpha1.RequestDone || f.Agent.Report != nil && f.reading() != lease.PowerIsOff
}

func (f *Facts) nodeReady() bool { return f.RunsNode && f.Node.Ready }

// cameBack does not go by Ready alone, which a dead host's Node shows for a while.
func (f *Facts) cameBack(r *v1alpha1.Remediation) bool {
	return f.nodeReady() && r.Node != "" && r.Node != f.nodeState() && !f.off()
}

// nodeState is "" while the Node is out of sight.
func (f *Facts) nodeState() string {
	switch {
	case f.NodesDown != nil:
		return ""
	case f.nodeReady():
		return "Ready since " + f.Node.ReadySince.UTC().Format(time.RFC3339)
	}
	return "NotReady"
}

// nextRemediationStep moves the Host's remediation on. nextOperation and nextTaint act on its steps.
func nextRemediationStep(f *Facts) (binding.Step, bool) {
	switch r := f.Host.Spec.Remediation; {
	case r != nil && (r.BindingID != f.BindingID() || f.Leaving || f.Machine == nil && f.Remediation == nil && !f.Stale(binding.MachineObject)):
		return binding.Step{Action: binding.SetRemediation}, true
	case f.Maintenance.Holds:
		return f.holdRemediation()
	case !f.remediable() || f.Host.Spec.Request != nil || f.Etcd != nil:
		return binding.Step{}, false
	case r != nil:
		return f.continueRemediation(r)
	}
	return f.startRemediation()
}

func (f *Facts) continueRemediation(r *v1alpha1.Remediation) (binding.Step, bool) {
	asked, overdue := f.asked(), f.stepOverdue(r)
	answer, ownFailed := f.ownAnswer(r)
	to := func(step v1alpha1.RemediationStep) (binding.Step, bool) { return f.moveRemediation(*r, step), true }
	switch r.Step {
	case v1alpha1.RemediationRestarting:
		switch {
		case asked == nil:
		case answer.ID != "" && !ownFailed:
			return to(v1alpha1.RemediationWaiting)
		case !f.restartsItself(r):
			return to(v1alpha1.RemediationPoweringOff)
		}
	case v1alpha1.RemediationPoweringOff:
		switch {
		case f.confirmedOff(r.ID):
			return to(v1alpha1.RemediationFenced)
		case f.attemptAwaited():
			return binding.Step{}, false
		case f.attempted(r.ID) && (asked == nil || f.sawOff(r)):
			return to(v1alpha1.RemediationPoweringOn)
		case asked != nil && f.cameBack(r):
			return f.recovered(*r), true
		case asked != nil && f.restartsItself(r):
			return to(v1alpha1.RemediationRestarting)
		}
	case v1alpha1.RemediationFenced:
		if step, waiting := f.evacuate(); waiting && asked != nil {
			return step, true
		}
		return to(v1alpha1.RemediationPoweringOn)
	case v1alpha1.RemediationPoweringOn:
		if f.poweredOn(r) {
			return to(v1alpha1.RemediationWaiting)
		}
		if !overdue {
			return binding.Step{}, false
		}
	case v1alpha1.RemediationWaiting:
		switch {
		case asked == nil:
		case f.cameBack(r), f.nodeReady() && !f.off() && (overdue || answer.ID == "" && f.attempted(r.ID) && f.Report() != nil):
			return f.recovered(*r), true
		case ownFailed && !f.attempted(r.ID):
			return to(v1alpha1.RemediationPoweringOff)
		case f.NodesDown != nil: // the Node may be back
			return binding.Step{}, false
		}
	default:
		return f.afterRemediation(r, asked, overdue)
	}
	switch {
	case asked == nil:
		return binding.Step{Action: binding.SetRemediation}, true
	case overdue:
		return f.nextTry(*r, asked, f.remediationTrouble(r)), true
	}
	return binding.Step{}, false
}

// sawOff says that the power-off was confirmed, though the host may be back since.
func (f *Facts) sawOff(r *v1alpha1.Remediation) bool {
	a := f.outcome(Operation{Action: v1alpha1.ActionPowerOff, Cause: r.ID})
	return a != nil && a.State == v1alpha1.RequestDone
}

// afterRemediation follows a remediation that has recovered or given up, until its request goes.
func (f *Facts) afterRemediation(r *v1alpha1.Remediation, asked *binding.RemediationRequest, overdue bool) (binding.Step, bool) {
	recovered := r.Step == v1alpha1.RemediationRecovered
	switch {
	case asked == nil:
		return binding.Step{Action: binding.SetRemediation}, true
	case !recovered && f.cameBack(r):
		return f.recovered(*r), true
	case recovered && f.NodesDown == nil && !f.nodeReady() && !overdue && r.Try > 0:
		return f.moveRemediation(*r, v1alpha1.RemediationWaiting), true
	case recovered && asked.Annotation && f.Now.Sub(r.Since.Time) >= annotationDelay:
		return binding.Step{Action: binding.ClearUnhealthy}, true
	}
	return binding.Step{}, false
}

func (f *Facts) moveRemediation(r v1alpha1.Remediation, to v1alpha1.RemediationStep) binding.Step {
	r.Step, r.Since, r.Node = to, metav1.NewTime(f.Now), f.nodeState()
	return binding.Step{Action: binding.SetRemediation, Remediation: &r}
}

func (f *Facts) nextTry(r v1alpha1.Remediation, asked *binding.RemediationRequest, trouble string) binding.Step {
	if r.Message = trouble; r.Try >= asked.Tries {
		return f.giveUp(r)
	}
	r.Try, r.ID = r.Try+1, fmt.Sprintf("remediation/%s/%d", f.NewID, r.Try+1)
	first := v1alpha1.RemediationPoweringOff
	if f.restartsItself(&r) {
		first = v1alpha1.RemediationRestarting
	}
	step := f.moveRemediation(r, first)
	step.Event = &binding.Event{Reason: "Remediating", Message: fmt.Sprintf("A health check asks for a power cycle of host %s: try %d of %d", f.Key.Name, r.Try, asked.Tries)}
	return step
}

func (f *Facts) recovered(r v1alpha1.Remediation) binding.Step {
	r.Message = ""
	step := f.moveRemediation(r, v1alpha1.RemediationRecovered)
	step.Event = &binding.Event{Reason: "Remediated", Message: "Node " + f.Node.Name + " is Ready again"}
	return step
}

func (f *Facts) giveUp(r v1alpha1.Remediation) binding.Step {
	step := f.moveRemediation(r, v1alpha1.RemediationGaveUp)
	step.Event = &binding.Event{Warning: true, Reason: "RemediationGaveUp", Message: f.remediationMessage(step.Remediation)}
	return step
}
