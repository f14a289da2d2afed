package proxy

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

// spell applies a fault to every matching call until end.
func (p *Proxy) spell(f fault) (end func()) {
	added := p.add(f)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(other *fault) bool { return other == added })
	}
}

// Partition cuts the coordinator off from some resources in silence: calls hang
// and watches stand still. After heal, all that was held goes on.
func (p *Proxy) Partition(from func(Resource) bool) (heal func()) {
	healed := make(chan struct{})
	release := p.watches.hold(from)
	cutOff := func(c Call) bool { return from(c.Resource) }
	end := p.spell(fault{cutOff, func(ctx context.Context, _ Call, send sender) (*http.Response, error) {
		select {
		case <-healed:
			return send()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}})
	return func() {
		end()
		release()
		close(healed)
	}
}

var errAnswerLost = errors.New("the proxy lost the answer")

// LoseAnswers lets the matching calls reach their server, and then tells the
// client that they failed.
func (p *Proxy) LoseAnswers(match Match) (end func()) {
	return p.spell(fault{match, func(_ context.Context, _ Call, send sender) (*http.Response, error) {
		response, err := send()
		if err != nil {
			return nil, err
		}
		return nil, errors.Join(errAnswerLost, response.Body.Close())
	}})
}
