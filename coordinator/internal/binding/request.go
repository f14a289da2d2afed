package binding

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

const (
	// RequestLifetime is how long an operator's one-shot order may wait to start.
	RequestLifetime = 10 * time.Minute
	// requestSkew is how far the operator's clock may be ahead.
	requestSkew = 2 * time.Minute
)

var requestStates = map[lease.Outcome]v1alpha1.RequestState{
	lease.Running: v1alpha1.RequestRunning,
	lease.Done:    v1alpha1.RequestDone,
	lease.Failed:  v1alpha1.RequestFailed,
	lease.Refused: v1alpha1.RequestRefused,
}

// RequestClosed says that a request has its outcome.
func RequestClosed(s v1alpha1.RequestState) bool {
	return s != v1alpha1.RequestPending && s != v1alpha1.RequestRunning
}

// answer takes any agent's word, since a clean is how a new journal is accepted.
func (f Facts) answer() *lease.RequestResult {
	req, r := f.Host.Spec.Request, f.Agent.Report
	if req == nil || r == nil || r.Request == nil || string(r.Request.ID) != req.ID {
		return nil
	}
	return r.Request
}

func (f Facts) requestRunning() bool {
	a := f.answer()
	return a != nil && a.Outcome == lease.Running
}

// RequestStatus returns how the Host's latest request stands.
func RequestStatus(f Facts) *v1alpha1.RequestStatus {
	req, last := f.Host.Spec.Request, f.Host.Status.LastRequest
	known := req != nil && last != nil && last.ID == req.ID
	if req == nil || known && RequestClosed(last.State) {
		return last
	}
	s := &v1alpha1.RequestStatus{ID: req.ID, Action: req.Action, State: v1alpha1.RequestPending, Message: "Waiting for the agent"}
	age := f.Now.Sub(req.RequestedAt.Time)
	if a := f.answer(); a != nil {
		s.State, s.Message = cmp.Or(requestStates[a.Outcome], v1alpha1.RequestFailed), clip(a.Message)
	} else if known && last.State == v1alpha1.RequestRunning && f.Agent.Report == nil {
		return last
	} else if age > RequestLifetime {
		s.State, s.Message = v1alpha1.RequestExpired, fmt.Sprintf("The agent did not take it within %s. Ask again", RequestLifetime)
	} else if why := f.refusal(req, age); why != "" {
		s.State, s.Message = v1alpha1.RequestRefused, why
	}
	return s
}

func (f Facts) refusal(req *v1alpha1.Request, age time.Duration) string {
	switch {
	case age < -requestSkew:
		return "requestedAt is in the future. Set the clock right and ask again"
	case req.BindingID != f.BindingID():
		// The likelier cause is the more useful one to name.
		return cmp.Or(CleanRefusal(f), fmt.Sprintf("It names binding %q, but the Host has %q. Look at the Host and ask again", req.BindingID, f.BindingID()))
	}
	return CleanRefusal(f)
}

// CleanRefusal says why the host must not be cleaned, or returns "".
func CleanRefusal(f Facts) string {
	inUse := func(m *Machine) string {
		return fmt.Sprintf("Host %s is in use by Machine %s. To release it, run %s", f.HostName, m.Ref.Name, f.machineCommand("delete", m.Ref))
	}
	releasing := f.stage() == v1alpha1.StageReleasing
	if m := f.Tenant(); m != nil && !releasing {
		return inUse(m)
	}
	for _, m := range f.Others {
		if m.Failure == nil && !m.Deleting {
			return inUse(m)
		}
	}
	// A released binding's own Node is drained, and may be why cleaning failed.
	if f.Node != nil && f.Node.Ready && (!releasing || !f.ownsNode()) {
		return fmt.Sprintf("Host %s is in use by Node %s, which is Ready. Drain it and run 'kubectl delete node %[2]s' first", f.HostName, f.Node.Name)
	}
	return ""
}

func nextForRequest(f Facts) (Step, bool) {
	req := f.Host.Spec.Request
	if req == nil {
		return Step{}, false
	}
	const evidence = NodeObject | MachineObject | HostObject
	s := RequestStatus(f)
	switch a := f.answer(); {
	// Releasing is an order that never lapses, so it waits for the agent to take this one.
	case a != nil && a.Outcome != lease.Refused && f.Binding() != nil && f.stage() != v1alpha1.StageReleasing && req.BindingID == f.BindingID() && f.Tenant() == nil:
		return f.advance(v1alpha1.StageReleasing), true
	case s.State == v1alpha1.RequestRunning, s.State == v1alpha1.RequestPending && (f.Agent.Report == nil || f.Etcd != nil):
		return Step{}, false
	case f.stale(evidence):
		return f.read(evidence), true
	case RequestClosed(s.State):
		step := Step{Action: CloseRequest, Event: &Event{
			Warning: s.State != v1alpha1.RequestDone,
			Reason:  string(req.Action) + string(s.State),
			Message: cmp.Or(s.Message, "Request "+req.ID+" is done"),
		}}
		if a != nil && a.Outcome == lease.Done {
			step.Journal = f.Agent.Report.Journal
		}
		return step, true
	}
	return f.order(lease.Order{
		Verb: lease.Clean, Binding: lease.BindingID(f.BindingID()),
		Request: lease.RequestID(req.ID), Expires: req.RequestedAt.Add(RequestLifetime),
	}, evidence, notYet(v1alpha1.Released, v1alpha1.ReasonCleaning, "Host %s is being cleaned", f.HostName)), true
}
