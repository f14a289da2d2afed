package lease

import (
	"context"
	"os"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// orderArrives checks that the whole path works again.
func (r *rig) orderArrives(p *Presence, message string) {
	r.Helper()
	r.wait("an order to arrive", func() bool {
		if a := r.mirror.Agent("h"); a.Report != nil && a.Report.Message == message && a.Claim != nil && a.Order == nil {
			_ = r.mirror.Send(r.Context(), "h", a, DeprovisionOrder{Binding: "b"}) // a failure is followed by a change
		}
		_, ok := p.Take()
		return ok
	})
}

func TestWipe(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "hello")
	before := r.seen("h", "hello").Report.Nonce
	r.restart(func() error { return os.RemoveAll(r.data()) })
	r.wait("a new nonce", func() bool {
		a := r.mirror.Agent("h")
		return a.Report != nil && a.Report.Nonce != before
	})
	r.orderArrives(p, "hello")
}

// Rule 12, the agent's half: the restored lease renews, and the watch is silent.
func TestRestore(t *testing.T) {
	r := newRig(t)
	p := NewPresence(r.dial(), "h", 3*testTTL) // outlasts etcd's restart on a busy machine
	p.changed = r.changed
	p.Publish(idle("old"), scripts)
	r.background(p.Run)
	r.seen("h", "old")
	restore := r.snapshot()
	p.Publish(idle("new"), scripts)
	r.seen("h", "new")
	restore()
	r.useMirror(r.dial()) // one that never saw the lost report
	r.seen("h", "new")
	r.orderArrives(p, "new")
}

// faultyWatcher passes each response through a filter.
type faultyWatcher struct {
	clientv3.Watcher
	// keep gets the number of the watch, from 1.
	keep    func(watch int32, response clientv3.WatchResponse) bool
	watches atomic.Int32
}

func (w *faultyWatcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	n, out := w.watches.Add(1), make(chan clientv3.WatchResponse)
	go func() {
		defer close(out)
		for response := range w.Watcher.Watch(ctx, key, options...) {
			if w.keep(n, response) {
				select {
				case out <- response:
				case <-ctx.Done():
				}
			}
		}
	}()
	return out
}

// Rule 12, the coordinator's half. Behind a proxy the connection survives a
// restore, and only the watch falls silent.
func TestSilentWatch(t *testing.T) {
	r := newRig(t)
	var silent atomic.Bool
	client := r.dial()
	client.Watcher = &faultyWatcher{Watcher: client.Watcher, keep: func(watch int32, _ clientv3.WatchResponse) bool { return watch > 1 || !silent.Load() }}
	r.useMirror(client)
	silent.Store(true)
	r.join("h", "hello")
	r.seen("h", "hello")
}

// After a restore etcd may catch up with the old revision. Then the watch speaks
// again, but has skipped a stretch.
func TestWatchWithAGap(t *testing.T) {
	r := newRig(t)
	client := r.dial()
	client.Watcher = &faultyWatcher{Watcher: client.Watcher, keep: func(_ int32, w clientv3.WatchResponse) bool { return len(w.Events) < 2 }}
	r.useMirror(client)
	report, err := encode(reportSlot, Report{Nonce: "n", Journal: "j", State: Idle, Message: "in the gap"})
	r.must(err)
	_, err = r.dial().Txn(t.Context()).Then(clientv3.OpPut(key("h", reportSlot), report), clientv3.OpPut(probeKey, "another history")).Commit()
	r.must(err)
	r.seen("h", "in the gap")
}

// lateWatcher starts its first watch at a revision that has been compacted.
type lateWatcher struct {
	clientv3.Watcher
	used atomic.Bool
}

func (w *lateWatcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	if !w.used.Swap(true) {
		options = append(options, clientv3.WithRev(1))
	}
	return w.Watcher.Watch(ctx, key, options...)
}

func TestCompaction(t *testing.T) {
	r := newRig(t)
	r.put("filler", "1")
	_, err := r.dial().Compact(t.Context(), r.stored("filler").Header.Revision)
	r.must(err)
	late := func() *clientv3.Client {
		client := r.dial()
		client.Watcher = &lateWatcher{Watcher: client.Watcher}
		return client
	}
	r.useMirror(late())
	p := NewPresence(late(), "h", 100*patience) // no read-back will help
	p.changed = r.changed
	p.Publish(idle("hello"), scripts)
	r.background(p.Run)
	r.orderArrives(p, "hello")
}

func TestOutageMakesNoAgentLookDead(t *testing.T) {
	r := newRig(t)
	r.join("h", "hello")
	r.seen("h", "hello")
	r.restart(func() error {
		r.wait("the mirror to notice", func() bool { return r.mirror.Err() != nil })
		if r.mirror.Agent("h").Report == nil {
			t.Error("the outage dropped the report")
		}
		return nil
	})
	r.seen("h", "hello")
}
