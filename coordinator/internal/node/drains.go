package node

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

const (
	tryTimeout = 20 * time.Second
	retryPause = 2 * time.Second
)

// Drains runs drains in the background, so that one that hangs delays no other
// Machine. It keeps nothing over a restart: draining again is harmless.
type Drains struct {
	onChange func(binding.Key)

	mu      sync.Mutex
	running map[binding.Key]*running
}

// Job is one Node's drain.
type Job struct {
	Cluster *Cluster
	Node    *corev1.Node
	Plan    binding.DrainPlan
	Rules   RuleSource
}

type running struct {
	node    types.UID
	cluster *Cluster
	plan    binding.DrainPlan
	cancel  context.CancelFunc
	state   binding.Drain
	// The stages' clocks outlast a change of plan.
	evictingSince, detachingSince time.Time
}

// NewDrains returns Drains that call onChange when one ends or is held up.
func NewDrains(onChange func(binding.Key)) *Drains {
	return &Drains{onChange: onChange, running: map[binding.Key]*running{}}
}

// State returns how the drain of n stands.
func (d *Drains) State(key binding.Key, n *binding.Node) binding.Drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.running[key]; r != nil && n != nil && r.node == n.UID {
		return binding.Drain{Done: r.state.Done, Problem: r.state.Problem, Maintenance: r.plan.Maintenance}
	}
	return binding.Drain{}
}

// Start runs the Job, unless that is under way or done.
func (d *Drains) Start(ctx context.Context, key binding.Key, job Job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &running{}
	if old := d.running[key]; old != nil {
		if old.node == job.Node.UID && old.cluster == job.Cluster && old.plan == job.Plan {
			return
		}
		if old.cancel(); old.node == job.Node.UID {
			*r = *old
		}
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.node, r.cluster, r.plan = job.Node.UID, job.Cluster, job.Plan
	d.running[key] = r
	go d.run(ctx, key, r, job)
}

// Stop ends a drain that is under way. One that is done is remembered while
// keepDone is true.
func (d *Drains) Stop(key binding.Key, keepDone bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.running[key]; r != nil && (!r.state.Done || !keepDone) {
		r.cancel()
		delete(d.running, key)
	}
}

func (d *Drains) run(ctx context.Context, key binding.Key, r *running, job Job) {
	set := func(s binding.Drain) {
		d.mu.Lock()
		changed := r.state != s
		r.state = s
		d.mu.Unlock()
		if changed {
			d.onChange(key)
		}
	}
	stage := func(s binding.DrainStage, since *time.Time, try attempt) {
		if !s.Wanted {
			return
		}
		d.mu.Lock()
		*since = cmp.Or(*since, time.Now())
		start := cmp.Or(s.Since, *since)
		d.mu.Unlock()
		ctx := ctx
		if s.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, start.Add(s.Timeout))
			defer cancel()
		}
		retry(ctx, try, func(why string) { set(binding.Drain{Problem: why}) })
	}
	stage(job.Plan.Evict, &r.evictingSince, func(ctx context.Context, blocked func(string)) error {
		return job.Cluster.evict(ctx, job, blocked)
	})
	stage(job.Plan.Detach, &r.detachingSince, func(ctx context.Context, _ func(string)) error {
		return job.Cluster.checkDetached(ctx, job.Node, job.Rules)
	})
	if ctx.Err() == nil {
		set(binding.Drain{Done: true})
	}
}

// attempt may call blocked before it has failed.
type attempt func(ctx context.Context, blocked func(why string)) error

// retry returns once try has succeeded or ctx has ended.
func retry(ctx context.Context, try attempt, report func(why string)) {
	for ctx.Err() == nil {
		// One cause per try, or the condition would change with every Pod.
		var first sync.Once
		blocked := func(why string) { first.Do(func() { report(why) }) }
		bounded, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(bounded, blocked)
		cancel()
		if err == nil || apierrors.IsConflict(err) || ctx.Err() != nil {
			first.Do(func() {}) // an eviction that is still running has nothing more to tell
		}
		if err == nil {
			return
		}
		if !apierrors.IsConflict(err) {
			blocked(err.Error())
			select {
			case <-ctx.Done():
			case <-time.After(retryPause):
			}
		}
	}
}
