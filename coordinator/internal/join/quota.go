package join

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// quota limits the Pending Hosts. It counts those that are being made too, which no cache has yet.
type quota struct {
	limit int

	mu sync.Mutex
	// reserved goes by a token's use.
	reserved map[string]reservation
}

type reservation struct {
	host  string
	since time.Time
}

func newQuota(limit int) *quota { return &quota{limit: limit, reserved: map[string]reservation{}} }

// reserve says that the Host may be made. Its place is kept until the cache shows it, or it cannot come any more.
func (q *quota) reserve(use, host string, cached func() []*v1alpha1.Host) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	seen, pending := sets.New[string](), sets.New(host)
	for _, h := range cached() {
		if seen.Insert(h.Name); isPending(h) {
			pending.Insert(h.Name)
		}
	}
	maps.DeleteFunc(q.reserved, func(_ string, r reservation) bool {
		return seen.Has(r.host) || time.Since(r.since) > 2*lease.JoinTimeout
	})
	for _, r := range q.reserved {
		pending.Insert(r.host)
	}
	if pending.Len() > q.limit {
		return false
	}
	q.reserved[use] = reservation{host, time.Now()}
	return true
}

func (q *quota) release(use string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.reserved, use)
}
