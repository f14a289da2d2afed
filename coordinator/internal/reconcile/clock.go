package reconcile

import (
	"sync"
	"time"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Counting says that a silence is being timed, so that a Tick would matter.
func (l *Loop) Counting() bool { return l.lostClock.counting() || l.reinstallClock.counting() }

// Tick adds to each silence. Call it only for time in which the coordinator could
// have heard from a host, so that an outage, a pause or a jump of the clock makes
// no host look lost. A new leader starts from zero, which only delays.
func (l *Loop) Tick(length time.Duration) {
	l.lostClock.tick(length, l.io.Queue)
	l.reinstallClock.tick(length, l.io.Queue)
}

// silenceClock counts how long there has been no news of each binding.
type silenceClock struct {
	mu      sync.Mutex
	running map[binding.Key]*silence
}

type silence struct {
	lastNews      string
	passed, limit time.Duration
	// ticked is set by the first tick, which may come at once and so does not count.
	ticked bool
}

func (s *silence) over() bool { return s.ticked && s.passed >= s.limit }

// start makes sure that the clock runs, and says whether it has run out. Other news sets it back to zero.
func (c *silenceClock) start(k binding.Key, lastNews string, limit time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = map[binding.Key]*silence{}
	}
	s := c.running[k]
	if s == nil || s.lastNews != lastNews {
		s = &silence{lastNews: lastNews}
		c.running[k] = s
	}
	s.limit = limit
	return s.over()
}

func (c *silenceClock) stop(k binding.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, k)
}

func (c *silenceClock) counting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.running {
		if !s.over() {
			return true
		}
	}
	return false
}

func (c *silenceClock) tick(length time.Duration, expired Queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, s := range c.running {
		if s.over() {
			continue
		}
		if s.ticked {
			s.passed += length
		}
		if s.ticked = true; s.over() {
			expired.Add(k)
		}
	}
}
