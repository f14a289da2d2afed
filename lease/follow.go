package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"
)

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
	var p probe
	for _, kv := range all.Kvs {
		if string(kv.Key) == probeKey {
			p.lastSeen = string(kv.Value)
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

	var deadline <-chan time.Time
	due := time.After(0)
	for {
		select {
		case <-due:
			if err := m.sendProbe(ctx, &p); err != nil {
				return err
			}
			deadline = time.After(m.timeout())
		case <-deadline:
			if err := p.atDeadline(); err != nil {
				return err
			}
		case changes, open := <-watch:
			if err := changes.Err(); err != nil || !open {
				return fmt.Errorf("watch etcd: %w", errors.Join(err, context.Cause(ctx)))
			}
			m.apply(changes.Events)
			for _, e := range changes.Events {
				if string(e.Kv.Key) != probeKey {
					continue
				}
				if echoed, err := p.see(string(e.Kv.Value)); err != nil {
					return err
				} else if echoed {
					due = time.After(m.config.ProbeInterval)
					m.setErr(nil)
				}
			}
		}
	}
}

func (m *Mirror) sendProbe(ctx context.Context, p *probe) error {
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	value := rand.Text()
	got, err := m.client.Put(ctx, probeKey, value, clientv3.WithPrevKV())
	if err != nil {
		return fmt.Errorf("write to etcd at %v: %w", m.client.Endpoints(), err)
	}
	past, err := m.probeAt(ctx, p.last)
	if err != nil {
		return err
	}
	return p.sent(write{value, got.Header.Revision}, string(got.PrevKv.GetValue()), past)
}

// probeAt returns the probe that etcd has at the revision of an earlier one.
func (m *Mirror) probeAt(ctx context.Context, w write) (string, error) {
	if w.revision == 0 {
		return "", nil
	}
	got, err := m.client.Get(ctx, probeKey, clientv3.WithRev(w.revision))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		return w.value, nil // no reason for doubt
	case errors.Is(err, rpctypes.ErrFutureRev), err == nil && len(got.Kvs) == 0:
		return "", nil
	case err != nil:
		return "", fmt.Errorf("read etcd at %v: %w", m.client.Endpoints(), err)
	}
	return string(got.Kvs[0].Value), nil
}
