package power

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const (
	// attemptLimit outlasts a fencer's own. After it another may be tried.
	attemptLimit = 2 * time.Minute
	retryPause   = 15 * time.Second
	// attemptMemory is how long an outcome counts as news.
	attemptMemory   = 10 * time.Minute
	maxOpenAttempts = 8
)

func (f *Facts) fencing() v1alpha1.Fencing {
	if f.Host == nil || f.Host.Spec.Fencing == nil {
		return v1alpha1.Fencing{}
	}
	return *f.Host.Spec.Fencing
}

// outcome returns the last attempt if it was for this operation.
func (f *Facts) outcome(op Operation) *v1alpha1.Attempt {
	if last := f.fencing().Last; last != nil && op.led(*last) {
		return last
	}
	return nil
}

// attempted says that a fencer was, or may have been, sent an order for the cause.
func (f *Facts) attempted(cause string) bool {
	s := f.fencing()
	return s.Last != nil && s.Last.Cause == cause || slices.ContainsFunc(s.Open, func(a v1alpha1.Attempt) bool { return a.Cause == cause })
}

func (f *Facts) recent(a *v1alpha1.Attempt) bool {
	return a != nil && f.Now.Sub(a.EndedAt.Time) < attemptMemory
}

// confirmedOff says that a BMC said "off" for this very cause, and nothing has said otherwise since.
func (f *Facts) confirmedOff(cause string) bool {
	a := f.outcome(Operation{Action: v1alpha1.ActionPowerOff, Cause: cause})
	return f.recent(a) && a.State == v1alpha1.RequestDone && f.Agent.Report == nil && f.reading() != lease.PowerIsOn &&
		!slices.ContainsFunc(f.fencing().Open, func(a v1alpha1.Attempt) bool { return a.Action != v1alpha1.ActionPowerOff && f.awaited(a) })
}

// awaited says that an answer is still to be expected.
func (f *Facts) awaited(a v1alpha1.Attempt) bool {
	return f.fencer(a.Fencer) != nil && f.Now.Sub(a.StartedAt.Time) < attemptLimit
}

func (f *Facts) attemptAwaited() bool { return slices.ContainsFunc(f.fencing().Open, f.awaited) }

// attemptWait keeps a host from a new tenant, whom a late order would kill.
func (f *Facts) attemptWait() *binding.Condition {
	open := f.fencing().Open
	if len(open) == 0 {
		return nil
	}
	if open[0].Action == v1alpha1.ActionInstall {
		return f.mediumWait(open[0])
	}
	return binding.False(v1alpha1.Available, v1alpha1.ReasonFencingOpen,
		"Fencer %s has yet to close an order to power this host. Bring its agent back; or make sure that it is stopped, and run %s",
		open[0].Fencer, f.HostCommand("clean"))
}

func (f *Facts) closeAttempt(a v1alpha1.Attempt, state v1alpha1.RequestState, message string) binding.Step {
	s := f.fencing()
	a.State, a.Message, a.EndedAt = state, message, metav1.NewTime(f.Now)
	if s.Last == nil || a.StartedAt.Unix() >= s.Last.StartedAt.Unix() {
		s.Last = &a
	}
	step := setFencing(slices.DeleteFunc(slices.Clone(s.Open), func(other v1alpha1.Attempt) bool { return other.ID == a.ID }), s.Last)
	step.Event = &binding.Event{Warning: true, Reason: "Fencer" + string(state), Message: describeAttempt(f.Key.Name, a)}
	if state == v1alpha1.RequestDone {
		step.Event.Warning, step.Event.Reason = false, "FencerConfirmed"
	}
	return step
}

func describeAttempt(host string, a v1alpha1.Attempt) string {
	if a.State == v1alpha1.RequestDone {
		return fmt.Sprintf("The BMC of host %s confirmed %s, through fencer %s", host, a.Action, a.Fencer)
	}
	return fmt.Sprintf("%s of host %s through fencer %s is not confirmed: %s", a.Action, host, a.Fencer, a.Message)
}

func setFencing(open []v1alpha1.Attempt, last *v1alpha1.Attempt) binding.Step {
	if len(open) == 0 && last == nil {
		return binding.Step{Action: binding.SetFencing}
	}
	return binding.Step{Action: binding.SetFencing, Fencing: &v1alpha1.Fencing{Open: open, Last: last}}
}

// vouched is the Host's record of attempts once 'host clean' is done. Only a free
// Host's condition asks the operator to vouch for the fencers that are gone.
func (f *Facts) vouched() *v1alpha1.Fencing {
	gone := func(a v1alpha1.Attempt) bool { return f.Host.Spec.Request.BindingID == "" && !f.awaited(a) }
	return setFencing(slices.DeleteFunc(slices.Clone(f.fencing().Open), gone), nil).Fencing
}

// fenced says that the deletion may go on at once: no second writer is left.
func (f *Facts) fenced() bool {
	return f.Binding() != nil && f.Leaving && f.confirmedOff(f.releasePowerOff().Cause) || f.seenOff()
}

// seenOff goes by a fencer's own reading, since nobody has ordered a power-off.
func (f *Facts) seenOff() bool {
	return f.Unheard && f.Etcd == nil && f.off() && f.KubeletSilent && f.Host.Spec.Request == nil && f.Host.Spec.Remediation == nil && !f.attemptAwaited()
}
