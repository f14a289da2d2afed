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
	since map[string]absence
}

type absence struct {
	began    time.Time
	etcdDown bool
}

func newBlips(longest time.Duration) *blips {
	return &blips{longest: longest, since: map[string]absence{}}
}

// observe says whether an absence is still only a blip, and for how much longer.
// An agent cannot come back without etcd, so its time starts anew when etcd does.
func (b *blips) observe(host string, away, etcdDown bool) (bool, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !away {
		delete(b.since, host)
		return false, 0
	}
	a := b.since[host]
	if a.began.IsZero() || a.etcdDown && !etcdDown {
		a.began = time.Now()
	}
	b.since[host] = absence{a.began, etcdDown}
	left := min(blipPause+time.Duration(len(b.since))*blipPausePerAgent, b.longest) - time.Since(a.began)
	return left > 0, left
}
