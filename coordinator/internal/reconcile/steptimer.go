package reconcile

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
)

// longStep is when a step first shows. Its duration is written again each time that it has doubled.
const longStep = 15 * time.Second

// stepTimer times a host's step by the coordinator's clock, since the host's may be wrong.
type stepTimer struct {
	bindingID, name string
	started         time.Time
}

// observe returns the step if it is long, and the time until that changes.
func (t *stepTimer) observe(bindingID, name string, now time.Time) (_ *v1alpha1.RunningStep, next time.Duration) {
	if t.bindingID != bindingID || t.name != name || t.started.After(now) {
		*t = stepTimer{bindingID, name, now}
	}
	ran, over := now.Sub(t.started), longStep
	switch {
	case name == "":
		return nil, 0
	case ran < longStep:
		return nil, longStep - ran
	}
	for over <= ran/2 {
		over *= 2
	}
	started := metav1.NewTime(t.started.Truncate(time.Second))
	return &v1alpha1.RunningStep{Name: name, StartedAt: started, Over: metav1.Duration{Duration: over}}, over - (ran - over)
}

// timeStep returns the host's step if that is long, and has the Host looked at again in time.
func (p *pass) timeStep() *v1alpha1.RunningStep {
	f, timers := &p.facts, &p.loop.stepTimers
	if p.key.Kind != binding.HostKind {
		return nil
	}
	if f.Host == nil {
		timers.forget(p.key.Name)
		return nil
	}
	timer, known := timers.get(p.key.Name)
	if shown := f.Host.Status.Step; !known && shown != nil { // an earlier coordinator saw it begin
		timer = stepTimer{f.BindingID(), shown.Name, shown.StartedAt.Time}
	}
	name := status.StepName(&f.Facts)
	if name == "" && f.Agent.Report == nil { // the step may go on without its agent
		timers.set(p.key.Name, timer)
		return nil
	}
	step, next := timer.observe(f.BindingID(), name, f.Now)
	if timers.set(p.key.Name, timer); next > 0 {
		p.result.requeue(next)
	}
	return step
}
