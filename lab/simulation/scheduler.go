//go:build simulation

package simulation

import (
	"iter"
	"math/bits"
	"math/rand/v2"
)

// actors is a set, with one bit for each.
type actors uint64

// actor is something that runs by itself. A step makes one I/O call at most.
type actor struct {
	bit       actors
	step      func()
	scheduler *scheduler
}

func (a *actor) wake() { a.scheduler.ready |= a.bit }

// scheduler chooses who goes next, and is the only source of chance.
type scheduler struct {
	random rand.PCG
	actors []*actor
	// The held take no step, nor do those that are asleep until the next tick. The slow take few.
	ready, held, asleep, slow actors
	// present are those that this schedule has.
	present actors
	// lazy are about to start costly work. They mostly let the others go first, so that news piles up.
	lazy actors
}

func (s *scheduler) newActor(step func()) *actor {
	a := &actor{bit: 1 << len(s.actors), step: step, scheduler: s}
	s.actors = append(s.actors, a)
	return a
}

func (s *scheduler) reset(seed uint64) {
	s.random.Seed(seed, seed*0x9e3779b97f4a7c15)
	half := s.random.Uint64()
	s.ready, s.held, s.asleep, s.slow = 0, 0, 0, actors(half&s.random.Uint64())
}

func (s *scheduler) pick(n int) int {
	scaled, _ := bits.Mul64(s.random.Uint64(), uint64(n))
	return int(scaled)
}

func (s *scheduler) oneIn(n int) bool { return s.pick(n) == 0 }

// any returns a member of a set that is not empty.
func (s *scheduler) any(set actors) *actor {
	for range s.pick(bits.OnesCount64(uint64(set))) {
		set &= set - 1
	}
	return s.actors[bits.TrailingZeros64(uint64(set))]
}

// step returns false if nobody can take one.
func (s *scheduler) step() bool {
	able := s.ready & s.present &^ s.held &^ s.asleep
	if able == 0 {
		return false
	}
	if quick := able &^ s.slow; quick != 0 && !s.oneIn(16) {
		able = quick
	}
	if eager := able &^ s.lazy; eager != 0 && !s.oneIn(8) {
		able = eager
	}
	a := s.any(able)
	s.ready &^= a.bit
	a.step()
	return true
}

// thread is an actor whose work is straight code, which yields before each I/O call.
type thread struct {
	*actor
	busy, cancelled bool
	suspend         func(struct{}) bool
	// grants are those that its coordinator had when it started the job.
	grants grants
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
