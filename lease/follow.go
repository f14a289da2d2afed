package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"
)

var (
	errWatchSilent = errors.New("etcd's watch fell silent, as it does after a wipe or a restore")
	errRewound     = errors.New("etcd went back in time, as it does after a wipe or a restore")
)

// probe is a write whose echo on the watch proves that the watch is live.
type probe struct {
	value string
	// replaced is what etcd held before. If the watch showed something else,
	// the two have different histories.
	replaced string
	deadline <-chan time.Time
}

// follow lists and then watches, and returns when it must list again.
func (m *Mirror) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(clientv3.WithRequireLeader(ctx))
	defer cancel(nil)

	listCtx, listed := context.WithTimeout(ctx, 2*m.timeout())
	defer listed()
	all, err := m.client.Get(listCtx, rootPrefix, clientv3.WithPrefix())
	if err != nil {
		return fmt.Errorf("read etcd at %v: %w", m.client.Endpoints(), err)
	}
	m.replace(all.Kvs)
	var lastSeen string
	for _, kv := range all.Kvs {
		if string(kv.Key) == probeKey {
			lastSeen = string(kv.Value)
		}
	}
	// The client resumes a watch by itself, even on an etcd that was replaced
	// meanwhile. Listing again is quicker than waiting for a probe to show that.
	go func() {
		if m.client.ActiveConnection().WaitForStateChange(ctx, connectivity.Ready) {
			cancel(fmt.Errorf("the connection to etcd at %v broke", m.client.Endpoints()))
		}
	}()
	watch := m.client.Watch(ctx, rootPrefix, clientv3.WithPrefix(), clientv3.WithRev(all.Header.Revision+1))

	var sent probe
	due := time.After(0)
	for {
		select {
		case <-due:
			if sent, err = m.sendProbe(ctx); err != nil {
				return err
			}
		case <-sent.deadline:
			return errWatchSilent
		case changes, open := <-watch:
			if err := changes.Err(); err != nil || !open {
				return fmt.Errorf("watch etcd: %w", errors.Join(err, context.Cause(ctx)))
			}
			m.apply(changes.Events)
			for _, e := range changes.Events {
				if string(e.Kv.Key) != probeKey {
					continue
				}
				if sent.value != "" && string(e.Kv.Value) == sent.value {
					if sent.replaced != lastSeen {
						return errRewound
					}
					sent, due = probe{}, time.After(m.config.ProbeInterval)
					m.setErr(nil)
				}
				lastSeen = string(e.Kv.Value)
			}
		}
	}
}

func (m *Mirror) sendProbe(ctx context.Context) (probe, error) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	value := rand.Text()
	got, err := m.client.Put(ctx, probeKey, value, clientv3.WithPrevKV())
	if err != nil {
		return probe{}, fmt.Errorf("write to etcd at %v: %w", m.client.Endpoints(), err)
	}
	return probe{value: value, replaced: string(got.PrevKv.GetValue()), deadline: time.After(m.timeout())}, nil
}
