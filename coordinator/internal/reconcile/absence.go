package reconcile

import (
	"sync"
	"time"
)

// The more agents are away at once, the longer they take to come back.
const briefAbsence, briefAbsencePerAgent = 15 * time.Second, 25 * time.Millisecond

// absences remembers since when each agent has been away, so that a restart or a
// wiped etcd costs no writes.
type absences struct {
	longest time.Duration

	mu    sync.Mutex
	since map[string]absence
}

type absence struct {
	began    time.Time
	etcdDown bool
}

// observe returns for how much longer an absence counts as brief. An agent cannot
// come back without etcd, so its time starts anew when etcd does.
func (b *absences) observe(host string, now time.Time, away, etcdDown bool) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !away {
		delete(b.since, host)
		return 0
	}
	a := b.since[host]
	if a.began.IsZero() || a.etcdDown && !etcdDown {
		a.began = now
	}
	if b.since == nil {
		b.since = map[string]absence{}
	}
	b.since[host] = absence{a.began, etcdDown}
	return min(briefAbsence+time.Duration(len(b.since))*briefAbsencePerAgent, b.longest) - now.Sub(a.began)
}
