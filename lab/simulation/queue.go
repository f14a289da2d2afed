//go:build simulation

package simulation

import (
	"context"
	"time"

	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// worker runs the passes of one key, and has what the coordinator keeps for that.
type worker struct {
	*thread
	key      reconcile.Key
	queued   bool
	due      time.Time
	failures int
	// subscribed is the host whose Node wakes it.
	subscribed string
	drain      *drain
}

func (c *coordinator) worker(key reconcile.Key) *worker {
	k := &c.workers[slotOf(key.Name)]
	if key.Kind != reconcile.HostKind {
		k = &c.workers[slots+c.machineSlot(key.Namespace, key.Name)]
	}
	k.key = key
	return k
}

func (c *coordinator) reconcile(k *worker) {
	if !k.queued {
		return
	}
	k.queued, c.lazy = false, c.lazy&^k.bit
	if err := c.loop.Reconcile(context.Background(), k.key); err == nil {
		k.failures = 0
	} else if k.failures++; k.failures < 5 && !k.cancelled && c.oneIn(2) {
		k.queued = true
	} else {
		queueIO{c}.AddAfter(k.key, time.Second)
	}
	if c.lazy |= k.bit; k.queued {
		k.wake()
	}
}

func (c *coordinator) tickWorker(k *worker) {
	if !k.due.IsZero() && !k.due.After(c.now) {
		k.due = time.Time{}
		queueIO{c}.Add(k.key)
	}
	if k.drain != nil && k.drain.Problem != "" {
		c.tryDrain(k)
	}
}

// throttle has a write wait for the next tick, if it is one of very many. Two coordinators that see
// things differently undo each other's writes, and only the passing of time makes them see alike.
func (c *coordinator) throttle(writes *int, limit int) {
	if *writes++; *writes > limit && len(c.coordinators) > 1 {
		c.asleep |= c.current.bit
	}
}

type queueIO struct{ *coordinator }

func (q queueIO) Add(key reconcile.Key) {
	k := q.worker(key)
	k.queued = true
	k.wake()
}

func (q queueIO) AddAfter(key reconcile.Key, after time.Duration) {
	if k, due := q.worker(key), q.now.Add(after); k.due.IsZero() || due.Before(k.due) {
		k.due = due
	}
}

func (q queueIO) NumRequeues(key reconcile.Key) int { return q.worker(key).failures }
