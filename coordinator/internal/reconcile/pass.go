package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
)

const (
	// maxSteps is far more than a whole life takes. It only stops a fight with another writer.
	maxSteps = 64
	// powerInterval is how often a Host is looked at while its power is changing.
	powerInterval = 2 * time.Second
)

// subject is what differs between a Host's pass and a Machine's.
type subject interface {
	// begin fills the facts from the caches.
	begin(context.Context) error
	// takeHost takes in a newer Host, which may be nil.
	takeHost(*v1alpha1.Host) error
	// concerns says that a newer Machine is still the one that the facts are about.
	concerns(*binding.Machine) bool
	// prepare completes the facts before each decision, or says that the pass is over.
	prepare(context.Context) (over bool, _ error)
}

// pass is one call of Reconcile.
type pass struct {
	loop    *Loop
	io      *IO
	key     binding.Key
	subject subject
	facts   decide.Facts
	result  result

	// machine and api are whom the facts are about, even while it is gone.
	machine binding.MachineRef
	api     binding.MachineAPI
	// nodes is nil while the API server of the binding's cluster is out of reach.
	nodes   Nodes
	cluster string
	// heartbeat is what the Lease of heardNode showed.
	heardNode *binding.Node
	heartbeat binding.Heartbeat
}

// result is the work that a pass leaves for others, and for later.
type result struct {
	wake, touched []binding.Key
	requeueAfter  time.Duration
}

func (r *result) requeue(after time.Duration) {
	if r.requeueAfter == 0 || after < r.requeueAfter {
		r.requeueAfter = after
	}
}

func (p *pass) run(ctx context.Context) error {
	if err := p.subject.begin(ctx); err != nil {
		return err
	}
	for range maxSteps {
		if over, err := p.subject.prepare(ctx); err != nil {
			return p.failed(ctx, binding.Read, err)
		} else if over {
			return nil
		}
		p.readClocks()
		step := p.facts.Next()
		subjects := p.eventSubjects(step)
		if err := p.do(ctx, step); err != nil {
			return p.failed(ctx, step.Action, err)
		}
		p.record(step, subjects)
		if step.Action.Final() {
			p.keepTimers(step)
			return p.finish(ctx, step)
		}
	}
	return errors.New("the objects keep changing; is something else writing to them?")
}

// failed shows a lasting error where an operator looks first.
func (p *pass) failed(ctx context.Context, action binding.Action, err error) error {
	if Outdated(err) {
		return err
	}
	err = fmt.Errorf("step %s: %w", action, err)
	if p.io.Queue.NumRequeues(p.key) >= 3 {
		_ = p.writeStatuses(ctx, binding.WaitFor(p.facts.Retrying(err))) // the first error is the one to report
	}
	return err
}

func (p *pass) readClocks() {
	f := &p.facts
	f.Lost = f.ClockRuns() && p.loop.lostClock.start(p.key, f.BindingID(), f.SilenceLimit())
	progress := f.ReinstallProgress()
	f.ReinstallHung = progress != "" && p.loop.reinstallClock.start(p.key, progress, f.ReinstallTimeout)
}

// keepTimers keeps the clocks and the drain that the final step still needs.
func (p *pass) keepTimers(step binding.Step) {
	f, config := &p.facts, p.loop.config
	if step.Action != binding.DrainNode {
		p.io.Drains.Stop(p.key, f.BindingID() != "")
	}
	if !f.ClockRuns() {
		p.loop.lostClock.stop(p.key)
	}
	if f.ReinstallProgress() == "" {
		p.loop.reinstallClock.stop(p.key)
	}
	// No watch tells of a Node Lease going stale, of a Node's Pods, or of an outage's length.
	if f.NeedsHeartbeat() || f.Stateful != "" || f.NodesDown != nil && (!f.NodesWaived || f.Machine != nil && f.Machine.OwnerDeleting) {
		p.result.requeue(config.PollInterval())
	}
	if f.Terminating() || f.Resuming() {
		p.result.requeue(min(time.Minute, config.LostHostTimeout/4))
	}
	if power.NeedsPolling(&f.HostFacts) {
		p.result.requeue(powerInterval)
	}
	if f.Host != nil && f.Host.Spec.Request != nil {
		if left := f.Host.Spec.Request.RequestedAt.Add(binding.RequestLifetime).Sub(f.Now); left >= 0 {
			p.result.requeue(left + time.Millisecond)
		}
	}
}
