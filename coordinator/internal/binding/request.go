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

	lease.Unconfirmed: v1alpha1.RequestUnconfirmed,
}

// StateOf is the state of a request with that outcome.
func StateOf(o lease.Outcome) v1alpha1.RequestState {
	return cmp.Or(requestStates[o], v1alpha1.RequestFailed)
}

// RequestClosed says that a request has its outcome.
func RequestClosed(s v1alpha1.RequestState) bool {
	return s != v1alpha1.RequestPending && s != v1alpha1.RequestRunning
}

// Answer takes any agent's word, since a clean is how a new journal is accepted.
func (f *HostFacts) Answer() *lease.RequestResult {
	req, r := f.Host.Spec.Request, f.Agent.Report
	if req == nil || r == nil || r.Request == nil || string(r.Request.ID) != req.ID {
		return nil
	}
	return r.Request
}

func (f *HostFacts) CleanRunning() bool {
	a := f.Answer()
	return a != nil && a.Outcome == lease.Running && f.Host.Spec.Request.Action.Cleans()
}

// Misdated says why the Host's request must not start for its time, or returns "".
func (f *HostFacts) Misdated() string {
	if f.Now.Sub(f.Host.Spec.Request.RequestedAt.Time) < -requestSkew {
		return "requestedAt is in the future. Set the clock right, and ask again under a new id"
	}
	return ""
}

// Misaddressed is Misdated for the binding that the request names.
func (f *HostFacts) Misaddressed() string {
	if named := f.Host.Spec.Request.BindingID; named != f.BindingID() {
		return fmt.Sprintf("It names binding %q, but the Host has %q. Look at the Host, and ask again under a new id", named, f.BindingID())
	}
	return ""
}

// StoredOutcome returns the status of the Host's request if that is final, else nil.
func (f *HostFacts) StoredOutcome() *v1alpha1.RequestStatus {
	if last := f.Host.Status.LastRequest; last != nil && last.ID == f.Host.Spec.Request.ID && RequestClosed(last.State) {
		return last
	}
	return nil
}

// RequestStatus returns how the Host's request stands by its agent's word and the
// clock. A refusal counts only until the agent has taken it.
func (f *HostFacts) RequestStatus(refusal string) *v1alpha1.RequestStatus {
	req, last := f.Host.Spec.Request, f.Host.Status.LastRequest
	s := &v1alpha1.RequestStatus{ID: req.ID, Action: req.Action, State: v1alpha1.RequestPending, Message: "Waiting for the agent"}
	lapsed := f.Now.Sub(req.RequestedAt.Time) > RequestLifetime
	taken := last != nil && last.ID == req.ID && last.State == v1alpha1.RequestRunning
	switch a := f.Answer(); {
	case f.StoredOutcome() != nil:
		return last
	case a != nil:
		s.State, s.Message = StateOf(a.Outcome), Quote(a.Message)
	// What an agent has taken is never sent again, whatever a restored etcd says.
	case taken && (lapsed || req.Action.TurnsOff() && f.Agent.Report == nil && f.Etcd == nil):
		s.State, s.Message = v1alpha1.RequestUnconfirmed, "The agent took the order, and has not told of it since"
	case taken:
		return last
	case lapsed:
		s.State, s.Message = v1alpha1.RequestExpired, fmt.Sprintf("The agent did not take it within %s. Ask again", RequestLifetime)
	case refusal != "":
		s.State, s.Message = v1alpha1.RequestRefused, refusal
	}
	return s
}

// RequestEvidence is what must be fresh before a request goes to the host's agent, or is closed.
const RequestEvidence = NodeObject | MachineObject | HostObject

// CanTakeRequest says that an agent listens, whatever its journal.
func (f *HostFacts) CanTakeRequest() bool {
	return f.Agent.Report != nil && f.Etcd == nil && f.Obstacle() == ""
}

// OneShot is what an order for the Host's request carries.
func (f *HostFacts) OneShot() lease.OneShot {
	req := f.Host.Spec.Request
	return lease.OneShot{Binding: lease.BindingID(f.BindingID()), Request: lease.RequestID(req.ID), Expires: req.RequestedAt.Add(RequestLifetime)}
}

// RequestWait is what a binding waits for while a request goes first, if it awaits anything.
func (f *HostFacts) RequestWait(awaits v1alpha1.ConditionType) *Condition {
	if awaits == "" || f.Host.Spec.Request == nil {
		return nil
	}
	return False(awaits, v1alpha1.ReasonRequestPending, "Waiting for the agent to take request %s", f.Host.Spec.Request.ID)
}

// Close is the step that stores a request's outcome, and removes it.
func (f *HostFacts) Close(s *v1alpha1.RequestStatus) Step {
	if f.Stale(RequestEvidence) {
		return f.Read(RequestEvidence)
	}
	return Step{Action: CloseRequest, Request: s, Event: &Event{
		Warning: s.State != v1alpha1.RequestDone, Reason: string(f.Host.Spec.Request.Action) + string(s.State), Message: cmp.Or(s.Message, "Request "+s.ID+" is done"),
	}}
}

// AnnotationSource is the ID of OpenShift's annotation, where an object has its UID.
const AnnotationSource = "annotation"

// RemediationRequest is a health check's request to power-cycle a Machine's host.
type RemediationRequest struct {
	// ID tells it from an earlier request.
	ID      string
	Tries   int32
	Timeout time.Duration
	// Annotation says that it is ours to remove. Any other goes when the Node is well.
	Annotation bool
	// Old says that it may be long out of date: it comes from a backup, has waited
	// for another, or is an annotation from a time when nobody acted on it.
	Old bool
}

// RemediationStatus says how a request stands.
type RemediationStatus struct {
	Phase, Message string
	Try            int32
}

// RemediationIgnored is the phase of a request on which nothing is done.
const RemediationIgnored = "Ignored"

// Fencer is another host whose agent is connected, and lists this host or has
// an attempt open on it.
type Fencer struct {
	Name  string
	Agent lease.Agent
	// Allowed says that its Host has spec.fencer. Any other is not believed.
	Allowed bool
	// Target is nil if the agent no longer lists this host.
	Target *lease.Target
}
