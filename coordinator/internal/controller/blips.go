package controller

import (
	"sync"
	"time"
)

// The more agents are away at once, the longer they take to come back.
const blipPause, blipPausePerAgent = 15 * time.Second, 25 * time.Millisecond

// blips remembers since when each agent has been away, so that a restart or a
// wiped etcd costs no writes.
type blips struct {
	longest time.Duration

	mu    sync.Mutex
	since map[string]time.Time
}

func newBlips(longest time.Duration) *blips {
	return &blips{longest: longest, since: map[string]time.Time{}}
}

// observe says whether an absence is still only a blip, and for how much longer.
func (b *blips) observe(host string, away bool) (bool, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !away {
		delete(b.since, host)
		return false, 0
	}
	if b.since[host].IsZero() {
		b.since[host] = time.Now()
	}
	left := min(blipPause+time.Duration(len(b.since))*blipPausePerAgent, b.longest) - time.Since(b.since[host])
	return left > 0, left
}
