package power

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func requestCause(id string) string { return "request/" + id }

// WentToFencer says that a fencer was, or may have been, sent the Host's request.
func WentToFencer(h *v1alpha1.Host, request string) bool {
	return (&Facts{HostFacts: &binding.HostFacts{Host: h}}).attempted(requestCause(request))
}

// forRequest is what an operator's request wants.
func (f *Facts) forRequest() Operation {
	req := f.Host.Spec.Request
	if actions[req.Action] == "" {
		return Operation{}
	}
	op := Operation{Action: req.Action, Cause: requestCause(req.ID), Evidence: binding.MachineObject | binding.HostObject}
	switch state := f.RequestStatus().State; {
	case binding.RequestClosed(state):
	case f.byFencer(req):
		if f.refusal(req) == "" {
			return op
		}
	case state == v1alpha1.RequestPending && f.CanTakeRequest() && !f.awaitsDrain(req):
		op.Own, op.Evidence = f.OneShot(), binding.RequestEvidence
		return op
	}
	return Operation{}
}

func closeRequest(f *Facts) (binding.Step, bool) {
	if req := f.Host.Spec.Request; req != nil && !req.Action.Cleans() {
		if s := f.RequestStatus(); binding.RequestClosed(s.State) {
			return f.Close(s), true
		}
	}
	return binding.Step{}, false
}

// RequestStatus returns how the Host's request stands. It is one for power, or to install.
func (f *Facts) RequestStatus() *v1alpha1.RequestStatus {
	req := f.Host.Spec.Request
	if f.InstallRequested() {
		return f.installStatus()
	}
	if f.StoredOutcome() == nil && f.attempted(requestCause(req.ID)) {
		state, message := f.fencerAnswer(req)
		return &v1alpha1.RequestStatus{ID: req.ID, Action: req.Action, State: state, Message: message}
	}
	s := f.HostFacts.RequestStatus(f.refusal(req))
	switch {
	case s.State != v1alpha1.RequestPending:
	case f.byFencer(req):
		s.Message = "Waiting for a fencer"
	case req.Action == v1alpha1.ActionPowerOn:
		s.State, s.Message = v1alpha1.RequestDone, "The host is on already: its agent is connected"
	case req.Action == v1alpha1.ActionShutdown && f.off():
		s.State, s.Message = v1alpha1.RequestDone, "The BMC says that the host is off"
	case f.awaitsDrain(req):
		s.Message = "Waiting for the drain"
	}
	return s
}

func (f *Facts) refusal(req *v1alpha1.Request) string {
	switch why := cmp.Or(f.Misdated(), f.Misaddressed()); {
	case why != "":
		return why
	case f.Installation().Running():
		return "The host is being installed, and a power cut could leave it without a system. " + f.installProgress()
	case f.byFencer(req) && req.Action != v1alpha1.ActionPowerOn && f.MayBeWriting:
		return fmt.Sprintf("The host may be writing an image, and a power cut would leave it without a system. "+
			"Ask again once it has made no progress for %s, or use the BMC directly: 'hostlease-agent power --bmc ADDRESS'", f.ReinstallTimeout)
	case f.byFencer(req):
	case req.Action == v1alpha1.ActionPowerOn && (f.Agent.Report == nil || f.Power() == v1alpha1.PowerOffUnconfirmed):
		return cmp.Or(f.boardRefusal(), "An agent cannot power its own host on, and no fencer can: see the condition Fenceable. From another machine, run 'hostlease-agent power on --bmc ADDRESS'")
	case f.Agent.Report != nil && f.Report() == nil:
		return "The agent has lost its journal, or runs on another server. Use the BMC directly: 'hostlease-agent power --bmc ADDRESS'"
	case req.Action == v1alpha1.ActionShutdown:
		return f.shutdownRefusal()
	}
	return ""
}

// byFencer sends a power request to a fencer where there is one, since only that
// sees the result. A request that has gone one way never goes the other.
func (f *Facts) byFencer(req *v1alpha1.Request) bool {
	last, sent := f.Host.Status.LastRequest, f.Agent.Order
	switch {
	case f.attempted(requestCause(req.ID)):
		return true
	case req.Action == v1alpha1.ActionShutdown, f.Answer() != nil, string(lease.RequestOf(sent)) == req.ID,
		last != nil && last.ID == req.ID && last.State == v1alpha1.RequestRunning:
		return false
	case req.Action == v1alpha1.ActionPowerOn && f.Agent.Report != nil && f.Power() != v1alpha1.PowerOffUnconfirmed:
		return false
	}
	return f.FencersBrieflyAway || len(f.usableFencers()) > 0
}

// fencerAnswer returns how a request stands once it has an attempt.
func (f *Facts) fencerAnswer(req *v1alpha1.Request) (v1alpha1.RequestState, string) {
	op := Operation{Action: req.Action, Cause: requestCause(req.ID)}
	if a := f.outcome(op); a != nil {
		return a.State, describeAttempt(f.Key.Name, *a)
	}
	open := f.fencing().Open
	if i := slices.IndexFunc(open, op.led); i >= 0 && f.Now.Sub(open[i].StartedAt.Time) < attemptLimit {
		return v1alpha1.RequestPending, "Waiting for fencer " + open[i].Fencer
	}
	return v1alpha1.RequestUnconfirmed, "The fencer did not answer in time"
}
