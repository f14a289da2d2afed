package reconcile

import (
	"sync"
	"time"
)

// grace is how long a passing state of a host stays out of its status, so that a restart
// or quick work costs no writes. The more hosts are in that state at once, the longer they take.
type grace struct {
	least, perHost, longest time.Duration

	mu    sync.Mutex
	since map[string]spell
}

type spell struct {
	began    time.Time
	etcdDown bool
}

// observe returns how much of a host's grace is left. An agent can do nothing
// without etcd, so its time starts anew when etcd does.
func (g *grace) observe(host string, now time.Time, inState, etcdDown bool) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !inState {
		delete(g.since, host)
		return 0
	}
	s := g.since[host]
	if s.began.IsZero() || s.began.After(now) || s.etcdDown && !etcdDown {
		s.began = now
	}
	if g.since == nil {
		g.since = map[string]spell{}
	}
	g.since[host] = spell{s.began, etcdDown}
	return min(g.least+time.Duration(len(g.since))*g.perHost, g.longest) - now.Sub(s.began)
}
