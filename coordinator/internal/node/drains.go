package node

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

const retryPause = 2 * time.Second

// Drains runs drains in the background, so that one that hangs delays no other
// Machine. It keeps nothing over a restart: draining again is harmless.
type Drains[K comparable] struct {
	onChange func(K)

	mu      sync.Mutex
	running map[K]*running
}

type running struct {
	node   types.UID
	cancel context.CancelFunc
	state  binding.Drain
}

// NewDrains returns Drains that call onChange when one ends or is held up.
func NewDrains[K comparable](onChange func(K)) *Drains[K] {
	return &Drains[K]{onChange: onChange, running: map[K]*running{}}
}

// State returns how the drain of n stands.
func (d *Drains[K]) State(key K, n *corev1.Node) binding.Drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.running[key]; r != nil && n != nil && r.node == n.UID {
		return r.state
	}
	return binding.Drain{}
}

// Start drains n, unless that is under way or done.
func (d *Drains[K]) Start(ctx context.Context, key K, c *Cluster, n *corev1.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.running[key]; r != nil {
		if r.node == n.UID {
			return
		}
		r.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &running{node: n.UID, cancel: cancel}
	d.running[key] = r
	go d.run(ctx, key, r, c, n)
}

// Stop ends a drain that is under way. One that is done is remembered while
// keepDone is true.
func (d *Drains[K]) Stop(key K, keepDone bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.running[key]; r != nil && (!r.state.Done || !keepDone) {
		r.cancel()
		delete(d.running, key)
	}
}

func (d *Drains[K]) run(ctx context.Context, key K, r *running, c *Cluster, n *corev1.Node) {
	set := func(s binding.Drain) {
		d.mu.Lock()
		r.state = s
		d.mu.Unlock()
		d.onChange(key)
	}
	for ctx.Err() == nil {
		// One cause per try, or the condition would change with every Pod.
		var first sync.Once
		blocked := func(why string) { first.Do(func() { set(binding.Drain{Problem: why}) }) }
		err := c.drainOnce(ctx, n, blocked)
		first.Do(func() {
			if err != nil && !apierrors.IsConflict(err) {
				set(binding.Drain{Problem: err.Error()})
			}
		})
		if err == nil {
			set(binding.Drain{Done: true})
			return
		}
		if !apierrors.IsConflict(err) {
			select {
			case <-ctx.Done():
			case <-time.After(retryPause):
			}
		}
	}
}
