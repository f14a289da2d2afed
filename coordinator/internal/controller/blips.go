package controller

import (
	"sync"
	"time"
)

// blips remembers since when each agent has been away, so that a restart or a
// wiped etcd costs no writes.
type blips struct {
	pause time.Duration

	mu    sync.Mutex
	since map[string]time.Time
}

func newBlips(pause time.Duration) *blips {
	return &blips{pause: pause, since: map[string]time.Time{}}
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
	left := b.pause - time.Since(b.since[host])
	return left > 0, left
}
