package gate

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hostlease/hostlease/lease"
)

const (
	// MaxKnocks is the most knocks of one cause that are kept for one Host.
	MaxKnocks = 8
	// knockTTL is how long a knock counts.
	knockTTL = 30 * time.Second
	// knockPause is the least time between two batches.
	knockPause = 200 * time.Millisecond
)

// knocks passes the callers that are kept out on to etcd. Knocking only touches
// memory. One writer stores each at most three times in a TTL, however often it knocks.
type knocks struct {
	etcd *clientv3.Client
	ttl  time.Duration
	wake chan struct{}

	mu     sync.Mutex
	byHost map[string][]*knock
}

type knock struct {
	lease.Knock
	heard, written time.Time
}

func newKnocks(etcd *clientv3.Client) *knocks {
	return &knocks{etcd: etcd, ttl: knockTTL, wake: make(chan struct{}, 1), byHost: map[string][]*knock{}}
}

func (ks *knocks) record(from net.Conn, heard lease.Knock) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	var k *knock
	alike := 0
	for _, other := range ks.byHost[heard.Host] {
		if other.Cause == heard.Cause {
			if alike++; other.Fingerprint == heard.Fingerprint {
				k = other
			}
		}
	}
	if k == nil {
		if alike >= MaxKnocks {
			return
		}
		k = &knock{}
		ks.byHost[heard.Host] = append(ks.byHost[heard.Host], k)
	}
	// Not every call has an introduction. The first is worth a write of its own.
	if none := (lease.Introduction{}); k.Server == none && heard.Server != none {
		k.written = time.Time{}
	}
	heard.Address, _, _ = net.SplitHostPort(from.RemoteAddr().String()) // one without a port is not shown
	heard.Server = cmp.Or(heard.Server, k.Server)
	k.Knock = heard
	if k.heard = time.Now(); ks.due(k) {
		select {
		case ks.wake <- struct{}{}:
		default:
		}
	}
}

func (ks *knocks) due(k *knock) bool { return k.heard.Sub(k.written) >= ks.ttl/3 }

// take returns the knocks to write, and forgets those that are stale.
func (ks *knocks) take() (batch []lease.Knock) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	now := time.Now()
	for host, known := range ks.byHost {
		known = slices.DeleteFunc(known, func(k *knock) bool { return now.Sub(k.heard) > ks.ttl })
		if ks.byHost[host] = known; len(known) == 0 {
			delete(ks.byHost, host)
		}
		for _, k := range known {
			if ks.due(k) {
				k.written, batch = now, append(batch, k.Knock)
			}
		}
	}
	return batch
}

func (ks *knocks) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-ks.wake:
		case <-time.After(ks.ttl):
		case <-ctx.Done():
			return
		}
		if batch := ks.take(); len(batch) > 0 {
			bounded, cancel := context.WithTimeout(ctx, ks.ttl/3)
			_ = lease.WriteKnocks(bounded, ks.etcd, ks.ttl, batch) // the keys knock again, and the Hosts say that etcd is down
			cancel()
		}
	}, knockPause)
}
