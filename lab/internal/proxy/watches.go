package proxy

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

// DelayWatches makes all watch events arrive late by delay, so that the
// coordinator's caches lag behind its own writes.
func (p *Proxy) DelayWatches(delay time.Duration) {
	p.watches.mu.Lock()
	defer p.watches.mu.Unlock()
	p.watches.delay = delay
}

// HoldWatches freezes the coordinator's caches of the resources. After
// release, the events that were held arrive in order.
func (p *Proxy) HoldWatches(resources ...Resource) (release func()) {
	return p.watches.hold(func(r Resource) bool { return slices.Contains(resources, r) })
}

func (v *watchValve) hold(covers func(Resource) bool) (release func()) {
	hold := watchHold{covers: covers, released: make(chan struct{})}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.holds = append(v.holds, hold)
	return sync.OnceFunc(func() { close(hold.released) })
}

type watchHold struct {
	covers   func(Resource) bool
	released chan struct{}
}

// watchValve decides when the bytes of a watch reach the client.
type watchValve struct {
	mu    sync.Mutex
	delay time.Duration
	holds []watchHold
}

type chunk struct {
	data    []byte
	err     error
	arrived time.Time
}

// wrap returns body with the valve's delays. It reads ahead, so that the
// delays of successive events do not add up.
func (v *watchValve) wrap(ctx context.Context, resource Resource, body io.ReadCloser) io.ReadCloser {
	const backlog = 4096
	chunks := make(chan chunk, backlog)
	go func() {
		defer close(chunks)
		defer body.Close()
		buffer := make([]byte, 32<<10)
		for {
			n, err := body.Read(buffer)
			chunks <- chunk{data: slices.Clone(buffer[:n]), err: err, arrived: time.Now()}
			if err != nil {
				return
			}
		}
	}()

	reader, writer := io.Pipe()
	go func() {
		for c := range chunks {
			v.wait(ctx, resource, c.arrived)
			_, _ = writer.Write(c.data) // if the client left, its context ends the body
			if c.err != nil {
				writer.CloseWithError(c.err)
			}
		}
	}()
	return reader
}

func (v *watchValve) wait(ctx context.Context, resource Resource, arrived time.Time) {
	v.mu.Lock()
	due, holds := arrived.Add(v.delay), slices.Clone(v.holds)
	v.mu.Unlock()

	time.Sleep(time.Until(due))
	for _, hold := range holds {
		if hold.covers(resource) {
			select {
			case <-hold.released:
			case <-ctx.Done():
			}
		}
	}
}
