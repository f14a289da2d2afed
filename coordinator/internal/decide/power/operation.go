package power

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Operation is a change of power, whoever asked for it. Its zero value is none.
type Operation struct {
	Action v1alpha1.Action
	// Cause names the request, the release or the remediation's try.
	Cause string
	// Evidence is what must be fresh before it is acted on.
	Evidence binding.Source
	// Own is set if the host's own agent is to do it. A fencer does any other, and sees the result.
	Own lease.OneShot
}

var actions = map[v1alpha1.Action]lease.PowerAction{
	v1alpha1.ActionPowerOff: lease.ActionOff, v1alpha1.ActionPowerOn: lease.ActionOn, v1alpha1.ActionPowerCycle: lease.ActionCycle,
	v1alpha1.ActionShutdown: lease.ActionShutdown,
}

func (op Operation) led(a v1alpha1.Attempt) bool { return a.Cause == op.Cause && a.Action == op.Action }

// nextOperation sees the open attempts to their ends, and starts the operation that is wanted.
func nextOperation(f *Facts) (binding.Step, bool) {
	if f.Etcd != nil {
		return binding.Step{}, false
	}
	op, s := f.wanted(), f.fencing()
	for _, a := range s.Open {
		if step, ok := f.follow(a, op); ok {
			return step, true
		}
	}
	switch {
	// A host that is back is not off, even if it falls silent again.
	case s.Last != nil && s.Last.Action == v1alpha1.ActionPowerOff && s.Last.State == v1alpha1.RequestDone && f.Agent.Report != nil && f.Host.Spec.Request == nil:
		return setFencing(s.Open, nil), true
	case op.Action == "":
		return binding.Step{}, false
	case op.Own.Request != "":
		return f.Send(lease.PowerOrder{OneShot: op.Own, Action: actions[op.Action]}, op.Evidence, f.RequestWait(f.Awaits)), true
	}
	return f.openAttempt(op)
}

// openAttempt records the order on the Host before any fencer gets it.
func (f *Facts) openAttempt(op Operation) (binding.Step, bool) {
	s, by, last := f.fencing(), f.nextFencer(), f.outcome(op)
	var (
		noFencer     = by == nil
		answerDue    = f.attemptAwaited()
		tooManyOpen  = len(s.Open) >= maxOpenAttempts
		justTried    = last != nil && f.Now.Sub(last.EndedAt.Time) < retryPause
		requestSpent = f.Host.Spec.Request != nil && f.attempted(op.Cause)
	)
	switch {
	case noFencer, answerDue, tooManyOpen, justTried, requestSpent:
		return binding.Step{}, false
	case f.Stale(op.Evidence):
		return f.Read(op.Evidence), true
	}
	return setFencing(append(slices.Clip(s.Open), v1alpha1.Attempt{
		ID: f.NewID, Fencer: by.Name, Instance: instance(by), Action: op.Action, Cause: op.Cause, StartedAt: metav1.NewTime(f.Now),
	}), s.Last), true
}

// follow closes an attempt only on its fencer's word. A report of another instance
// is not that: an old snapshot of etcd has one too.
func (f *Facts) follow(a v1alpha1.Attempt, op Operation) (binding.Step, bool) {
	by := f.fencer(a.Fencer)
	switch {
	case a.Action == v1alpha1.ActionInstall:
		return f.followMedium(a)
	case a.Action == v1alpha1.ActionPowerOn && f.Now.Sub(a.StartedAt.Time) >= attemptLimit: // it can harm no tenant
		return f.closeAttempt(a, v1alpha1.RequestUnconfirmed, "the fencer did not answer"), true
	case by == nil:
		return binding.Step{}, false
	case by.Target == nil:
		return f.closeAttempt(a, v1alpha1.RequestUnconfirmed, "the fencer no longer lists this host"), true
	}
	if answer := by.Target.Attempt; string(answer.ID) == a.ID {
		switch {
		case answer.Outcome == lease.Running:
			return binding.Step{}, false
		case !by.Allowed:
			return f.closeAttempt(a, v1alpha1.RequestUnconfirmed, "the fencer's Host lacks spec.fencer"), true
		case answer.Outcome == lease.Done && compareServers(by.Target.Server, f.server()) == otherServer:
			return f.closeAttempt(a, v1alpha1.RequestFailed, "the BMC that answered is another server's; look at that server's power, and correct the fencer's entry"), true
		// Its lease would outlast it, and its claim could still win.
		case answer.Outcome == lease.Done && by.Target.Power == lease.PowerIsOff && f.Agent.Report != nil:
			return binding.Step{Action: binding.EvictAgent, Wait: f.fencerWait()}, true
		}
		return f.closeAttempt(a, binding.StateOf(answer.Outcome), binding.Quote(answer.Message)), true
	}
	var o lease.Order = lease.WithdrawOrder{Request: lease.RequestID(a.ID), Target: f.Key.Name}
	if op.led(a) && f.awaited(a) && instance(by) == a.Instance && f.unusable(*by) == nil {
		o = lease.FenceOrder{Request: lease.RequestID(a.ID), Target: f.Key.Name, Server: f.server(), Action: actions[a.Action]}
	}
	switch evidence := op.Evidence | binding.HostObject; {
	// A fencer has room for one order, and each change to its report wakes this Host.
	case by.Agent.FencerBusy(), by.Target.Attempt.Outcome == lease.Running:
		return binding.Step{}, false
	case f.Stale(evidence):
		return f.Read(evidence), true
	}
	return binding.Step{Action: binding.OrderFencer, Order: o, Fencer: by, Wait: f.fencerWait()}, true
}

// fencerWait is what a binding waits for while a fencer goes first.
func (f *Facts) fencerWait() *binding.Condition {
	if f.Binding() == nil || f.Awaits == "" {
		return nil
	}
	return binding.False(f.Awaits, v1alpha1.ReasonFencingOpen, "Waiting for a fencer's word on the power of host %s", f.Key.Name)
}
