package power

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Absence is [binding.HostFacts.Disconnected], with the host's past and what fencers know.
func (f *Facts) Absence() *binding.Condition {
	c := f.Disconnected()
	if c == nil || f.Etcd != nil || f.Agent.Problem != nil || len(f.Admission.Pending) > 0 {
		return c
	}
	// A BMC that may only be a wrong entry hides no cause that the gate knows.
	if boards := f.PendingBoards(); len(boards) > 0 && (c.Reason == v1alpha1.ReasonDisconnected || c.Reason == v1alpha1.ReasonNewMainboard) {
		c = f.BoardWait(boards)
	}
	c.Message += ". " + f.lastHeard()
	switch f.reading() {
	case lease.PowerIsOff:
		c.Message += ". Its BMC says that it is off; to start it, run " + f.HostCommand("power on")
	case lease.PowerIsOn:
		if c.Message += ". Its BMC says that it is on"; c.Reason == v1alpha1.ReasonDisconnected {
			c.Message += "; if it hangs, run " + f.HostCommand("power cycle")
		}
	default:
		if c.Reason == v1alpha1.ReasonDisconnected {
			c.Message += ". No fencer reads its power: see the condition Fenceable"
		}
	}
	if i := f.Installation(); i != nil && i.State == v1alpha1.RequestFailed {
		c.Message += ". Its last install failed, as spec.installation says; if it has no system that gets in, run " + f.HostCommand("install")
	}
	return c
}

// lastHeard goes by the condition's own time, so that its message never ages.
func (f *Facts) lastHeard() string {
	if f.Host.Spec.JournalID == "" {
		return "No agent has ever connected to this Host"
	}
	since := f.Now
	if c := meta.FindStatusCondition(f.Host.Status.Conditions, string(v1alpha1.AgentConnected)); c != nil && c.Status == metav1.ConditionFalse {
		since = c.LastTransitionTime.Time
	}
	return "The host has not been heard since " + since.UTC().Format(time.RFC3339)
}
