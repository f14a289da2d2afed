package proxy

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// sender passes a call on towards its server.
type sender func() (*http.Response, error)

type fault struct {
	match Match
	apply func(ctx context.Context, call Call, send sender) (*http.Response, error)
}

func (p *Proxy) add(f fault) *fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, &f)
	return &f
}

// Trap is a fault that strikes once.
type Trap struct {
	victim atomic.Pointer[Call]
}

// Sprung reports whether the fault has struck.
func (t *Trap) Sprung() bool { return t.victim.Load() != nil }

// Call returns the call that the fault struck. The trap must have sprung.
func (t *Trap) Call() Call { return *t.victim.Load() }

// Hold is a trap that keeps a call from its server until Release.
type Hold struct {
	Trap
	Release func()
}

// Hold stops the next matching call, as if the coordinator had been paused
// between deciding and acting. Later calls pass.
func (p *Proxy) Hold(match Match) *Hold {
	released := make(chan struct{})
	hold := &Hold{Release: sync.OnceFunc(func() { close(released) })}
	p.add(fault{match, func(ctx context.Context, call Call, send sender) (*http.Response, error) {
		if hold.victim.CompareAndSwap(nil, &call) {
			p.changed()
			select {
			case <-released:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return send()
	}})
	return hold
}

// Conflict changes the object of each matching write just before the write
// arrives, until the API server has refused one with 409 Conflict.
func (p *Proxy) Conflict(match Match) *Trap {
	trap := &Trap{}
	p.add(fault{match, func(ctx context.Context, call Call, send sender) (*http.Response, error) {
		if trap.Sprung() {
			return send()
		}
		if err := p.touch(ctx, call); err != nil {
			return nil, err
		}
		response, err := send()
		if err == nil && response.StatusCode == http.StatusConflict {
			trap.victim.CompareAndSwap(nil, &call)
		}
		return response, err
	}})
	return trap
}

// touch gives the call's object a new resourceVersion.
func (p *Proxy) touch(ctx context.Context, call Call) error {
	patch := fmt.Sprintf(`{"metadata":{"annotations":{"lab.hostlease.io/touched":"%d"}}}`, time.Now().UnixNano())
	r, err := http.NewRequestWithContext(ctx, http.MethodPatch, p.apiServer.JoinPath(call.objectPath).String(), strings.NewReader(patch))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", string(types.MergePatchType))
	response, err := p.toKubernetes.RoundTrip(r)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// After calls strike once the server has accepted the nth matching call, and
// before the client hears of it. Matching calls pass one at a time, so that
// none slips in between; those that queue behind the nth are dropped.
func (p *Proxy) After(n int, match Match, strike func()) *Trap {
	var (
		trap     = &Trap{}
		turn     sync.Mutex
		accepted int
	)
	p.add(fault{match, func(_ context.Context, call Call, send sender) (*http.Response, error) {
		if trap.Sprung() {
			return send()
		}
		turn.Lock()
		defer turn.Unlock()
		if trap.Sprung() {
			return nil, context.Canceled
		}
		response, err := send()
		if err == nil && response.StatusCode < http.StatusBadRequest {
			if accepted++; accepted == n {
				strike()
				trap.victim.Store(&call)
			}
		}
		return response, err
	}})
	return trap
}
