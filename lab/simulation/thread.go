//go:build simulation

package simulation

import "iter"

// thread is an actor whose work is straight code, which yields before each I/O call.
type thread struct {
	*actor
	busy, cancelled bool
	suspend         func(struct{}) bool
}

// newThread calls work whenever the thread is woken, and is not busy with that already.
func (w *World) newThread(work func()) *thread {
	t := &thread{}
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		for t.suspend = suspend; suspend(struct{}{}); t.busy = false {
			t.busy = true
			w.history.wantNoPanic(work)
		}
	})
	resume()
	t.actor, w.stops = w.newActor(func() {
		outer := w.current
		w.current = t
		resume()
		w.current = outer
	}), append(w.stops, stop)
	return t
}

// yield lets anything happen. It returns false if the thread's process has died meanwhile.
func (t *thread) yield() bool {
	if !t.cancelled {
		t.wake()
		t.cancelled = !t.suspend(struct{}{}) || t.cancelled
	}
	return !t.cancelled
}

// cancel fails each call of the work that is under way, until that has unwound.
func (t *thread) cancel() {
	if t.cancelled = true; t.busy {
		t.step()
	}
	t.cancelled = false
}
