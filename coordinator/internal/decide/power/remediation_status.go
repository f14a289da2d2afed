package power

import (
	"fmt"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// remediationTrouble says what keeps the step from its end.
func (f *Facts) remediationTrouble(r *v1alpha1.Remediation) string {
	answer, ownFailed := f.ownAnswer(r)
	switch last := f.fencing().Last; {
	case r.Step == v1alpha1.RemediationWaiting && f.NodesDown != nil:
		return fmt.Sprintf("the Node is out of sight, because %v", f.NodesDown)
	case r.Step == v1alpha1.RemediationWaiting:
		return "the Node has not come back"
	case r.Step == v1alpha1.RemediationRestarting:
		return "the agent has not taken the order"
	case last != nil && last.Cause == r.ID && last.State != v1alpha1.RequestDone:
		return describeAttempt(f.Key.Name, *last)
	case len(f.usableFencers()) > 0:
		return "the fencer has not answered yet"
	}
	own := "the host's own agent has no working BMC"
	if ownFailed {
		own = "the host's own agent says: " + binding.Quote(answer.Message)
	} else if f.AgentSilent() {
		own = "the host's own agent is silent"
	}
	return "there is no way to confirm the power: " + own + ". " + f.Fenceable().Message
}

func (f *Facts) remediationMessage(r *v1alpha1.Remediation) string {
	switch r.Step {
	case v1alpha1.RemediationFenced:
		return "The BMC confirmed that the host is off. Its Pods and volumes can move"
	case v1alpha1.RemediationRecovered:
		return "The Node is Ready again"
	case v1alpha1.RemediationGaveUp:
		text := "Gave up: " + r.Message
		if r.Try > 1 {
			text = fmt.Sprintf("Gave up after %d tries: %s", r.Try, r.Message)
		}
		if f.off() {
			text += ". The host is off; to start it, run " + f.HostCommand("power on")
		}
		if m := f.Machine; m != nil {
			text += ". The Machine is left to its owner; to replace it, run " + m.DeleteCommand()
		}
		return text
	}
	return fmt.Sprintf("Try %d: %s", r.Try, f.remediationTrouble(r))
}

// RemediationStatus returns the status of f.Remediation.
func (f *Facts) RemediationStatus() binding.RemediationStatus {
	ignored := func(why string) binding.RemediationStatus {
		return binding.RemediationStatus{Phase: binding.RemediationIgnored, Message: why}
	}
	switch {
	case f.Host != nil && f.asked() != nil:
		r := f.Host.Spec.Remediation
		return binding.RemediationStatus{Phase: string(r.Step), Message: f.remediationMessage(r), Try: r.Try}
	case f.Leaving:
		return ignored("The Machine or its Host is being deleted")
	case f.Paused:
		return ignored("The Machine or its Host is paused")
	case !f.remediable():
		return ignored("The Machine has no Host")
	case f.Maintenance.Holds:
		return ignored("The Host is in maintenance")
	case f.outdated():
		return ignored("It comes from a backup or has waited for another remediation, and the kubelet is not known to be dead. Delete it")
	case f.Etcd != nil:
		return ignored("It waits for etcd")
	}
	return ignored("It waits for an earlier order to end")
}

// Remediated is nil unless the Host has a remediation.
func (f *Facts) Remediated() *binding.Condition {
	if f.Host == nil || f.Host.Spec.Remediation == nil {
		return nil
	}
	r := f.Host.Spec.Remediation
	return &binding.Condition{Type: v1alpha1.Remediated, True: r.Step == v1alpha1.RemediationRecovered, Reason: v1alpha1.Reason(r.Step), Message: f.remediationMessage(r)}
}
