package lease

import (
	"context"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// hiddenSwap does what a proxy does when the etcd behind it is replaced: calls
// go to the new one, and a watch resumes there at its next revision.
type hiddenSwap struct {
	clientv3.KV
	clientv3.Watcher
	next *clientv3.Client
	// swap, once set, runs before the next write and returns that revision.
	swap    atomic.Pointer[func() int64]
	resumed chan clientv3.WatchChan
}

func (h *hiddenSwap) Put(ctx context.Context, key, value string, options ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	if swap := h.swap.Swap(nil); swap != nil {
		h.KV, h.Watcher = h.next.KV, h.next.Watcher
		h.resumed <- h.next.Watch(h.next.Ctx(), rootPrefix, clientv3.WithPrefix(), clientv3.WithRev((*swap)()))
	}
	return h.KV.Put(ctx, key, value, options...)
}

func (h *hiddenSwap) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	in, out := h.Watcher.Watch(ctx, key, options...), make(chan clientv3.WatchResponse)
	go func() {
		defer close(out)
		for {
			select {
			case in = <-h.resumed:
			case response, open := <-in:
				if !open {
					return
				}
				select {
				case out <- response:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return out
}

// The new etcd catches up between two probes, and the first write that the watch
// shows is another coordinator's probe. So the watch looks whole.
func TestAnotherCoordinatorsProbeHidesNoWipe(t *testing.T) {
	old := newRig(t)
	wiped := &rig{T: t, dir: t.TempDir()}
	wiped.start()
	t.Cleanup(wiped.server.Close)
	report, err := encode(reportSlot, Report{Nonce: "n", Journal: "j", State: Idle, Message: "in the gap"})
	old.must(err)
	wiped.put(key("h", reportSlot), report)

	client := old.dial()
	proxy := &hiddenSwap{KV: client.KV, Watcher: client.Watcher, next: wiped.dial(), resumed: make(chan clientv3.WatchChan, 1)}
	client.KV, client.Watcher = proxy, proxy
	old.useMirror(client)
	proxy.swap.Store(new(func() int64 {
		seen := old.server.Server.KV().Rev()
		for wiped.server.Server.KV().Rev() <= seen && t.Context().Err() == nil {
			_, _ = proxy.next.Put(t.Context(), probeKey, "another coordinator's") // tried again if it fails
		}
		return seen + 1
	}))
	old.seen("h", "in the gap")
}
