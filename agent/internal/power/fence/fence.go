// Package fence powers other hosts through their BMCs.
//
// It keeps nothing on disk, so no later agent takes an order up. An answer other
// than Running means that nothing more is sent for that order.
package fence

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

// remembered bounds the answers that are kept for each host.
const remembered = 32

// Guard returns nil while an order may still be carried out.
type Guard func(context.Context) error

// Fencer has a goroutine for each host, so that a slow BMC holds up no other.
type Fencer struct {
	instance string
	log      *slog.Logger
	// A host is looked at once per interval, and has limit to reach a power state.
	interval, limit time.Duration
	news            chan struct{}

	mu      sync.Mutex
	targets []*target
}

type target struct {
	link   Link
	orders chan order
	// The Fencer's mutex guards these.
	shown    lease.Target
	answered []lease.RequestResult
}

type order struct {
	lease.Order
	guard Guard
}

// New returns the Fencer of a config, whose list may be empty.
func New(c *config.Config, log *slog.Logger) *Fencer {
	f := &Fencer{
		instance: rand.Text(), log: log, news: make(chan struct{}, 1),
		interval: 4 * c.LeaseTTL, limit: min(max(3*c.LeaseTTL, 10*time.Second), 45*time.Second),
	}
	for _, entry := range c.Fence {
		f.targets = append(f.targets, &target{link: Link{Entry: entry}, orders: make(chan order, 1), shown: lease.Target{Host: entry.Host}})
	}
	return f
}

// News fires when Report may have changed.
func (f *Fencer) News() <-chan struct{} { return f.news }

// Report is nil for an agent that fences nobody.
func (f *Fencer) Report() *lease.Fencer {
	if len(f.targets) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	r := &lease.Fencer{Instance: f.instance}
	for _, t := range f.targets {
		r.Targets = append(r.Targets, t.shown)
	}
	return r
}

// Take starts an order or answers it, and says whether Report has changed.
func (f *Fencer) Take(o lease.Order, guard Guard) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.targets, func(t *target) bool { return t.shown.Host == o.Target })
	if i < 0 {
		return false
	}
	t := f.targets[i]
	if t.shown.Attempt.ID == o.Request || t.shown.Attempt.Outcome == lease.Running {
		return false
	}
	switch old := slices.IndexFunc(t.answered, func(r lease.RequestResult) bool { return r.ID == o.Request }); {
	case old >= 0:
		t.shown.Attempt = t.answered[old]
	case o.Verb == lease.Withdraw:
		t.answer(lease.RequestResult{ID: o.Request, Outcome: lease.Unconfirmed, Message: "it was withdrawn, or the fencer has restarted since"})
	default:
		t.shown.Attempt = lease.RequestResult{ID: o.Request, Outcome: lease.Running}
		t.orders <- order{o, guard}
	}
	return true
}

func (t *target) answer(r lease.RequestResult) {
	t.shown.Attempt, t.answered = r, append(t.answered[max(0, len(t.answered)-remembered):], r)
}

// Run checks the BMCs and carries out the orders until ctx ends.
func (f *Fencer) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, t := range f.targets {
		running.Go(func() { f.serve(ctx, t) })
	}
	running.Wait()
}

func (f *Fencer) serve(ctx context.Context, t *target) {
	log := f.log.With("host", t.link.Entry.Host)
	for due := time.After(0); ; due = time.After(f.interval) {
		var heard lease.Target
		select {
		case <-ctx.Done():
			return
		case <-due:
			heard = t.link.Check(ctx)
		case o := <-t.orders:
			log.Warn("Powering another host", "verb", o.Verb, "attempt", o.Request)
			heard = t.link.carryOut(ctx, o, f.limit)
			log.Info("The attempt has ended", "attempt", o.Request, "outcome", heard.Attempt.Outcome, "message", heard.Attempt.Message)
		}
		if ctx.Err() == nil {
			f.post(t, heard, log)
		}
	}
}

func (f *Fencer) post(t *target, heard lease.Target, log *slog.Logger) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if heard.Attempt.ID != "" {
		t.answer(heard.Attempt)
	}
	if heard.Attempt = t.shown.Attempt; heard.Problem != t.shown.Problem {
		log.Info("Another host's BMC", "state", heard.State, "problem", heard.Problem)
	}
	t.shown = heard
	select {
	case f.news <- struct{}{}:
	default:
	}
}
