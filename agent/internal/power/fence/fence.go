// Package fence powers other hosts through their BMCs.
//
// It keeps nothing on disk, so no later agent takes an order up. An answer other
// than Running means that nothing more is sent for that order.
package fence

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

// Guard returns nil while an order may still be carried out.
type Guard func(context.Context) error

// Fencer has a goroutine for each host, so that a slow BMC holds up no other.
type Fencer struct {
	log *slog.Logger
	// A host is looked at once per interval, and has limit to reach a power state.
	interval, limit time.Duration
	news            chan struct{}
	entries         []config.Fenced
	running         sync.WaitGroup
	installer       *installer

	mu    sync.Mutex
	state *State
	given map[string]*given
	// orders has room for the one attempt that a host can have running.
	orders map[string]chan order
}

type order struct {
	lease.FenceOrder
	guard Guard
}

// New returns the Fencer of a config, whose list may be empty.
func New(c *config.Config, log *slog.Logger) *Fencer {
	f := &Fencer{
		log: log, news: make(chan struct{}, 1), entries: c.Fence, orders: map[string]chan order{}, given: map[string]*given{},
		interval: 4 * c.LeaseTTL, limit: min(max(3*c.LeaseTTL, 10*time.Second), 45*time.Second),
	}
	var hosts []string
	for _, entry := range c.Fence {
		hosts, f.orders[entry.Host] = append(hosts, entry.Host), make(chan order, 1)
	}
	f.state, f.installer = NewState(rand.Text(), hosts), newInstaller(f, c)
	return f
}

// News fires when Report may have changed.
func (f *Fencer) News() <-chan struct{} { return f.news }

// Report is nil for an agent that fences nobody.
func (f *Fencer) Report() *lease.Fencer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.withRevisions(f.state.Report())
}

// Take starts an order or answers it, and says whether Report has changed.
func (f *Fencer) Take(o lease.Order, guard Guard) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed, start := f.state.OnOrder(o)
	f.installer.dispatch(o, guard, start)
	return changed
}

// Run checks the BMCs and carries out the orders until ctx ends.
func (f *Fencer) Run(ctx context.Context) {
	f.installer.sweep()
	f.mu.Lock()
	for _, entry := range f.entries {
		orders := f.orders[entry.Host]
		f.running.Go(func() { f.serve(ctx, &Link{Entry: entry}, orders) })
	}
	f.mu.Unlock()
	<-ctx.Done()
	f.running.Wait()
}

func (f *Fencer) serve(ctx context.Context, link *Link, orders <-chan order) {
	log := f.log.With("host", link.Entry.Host)
	var heard lease.Target
	for due := time.After(0); ; due = time.After(f.interval) {
		before := heard.Problem
		select {
		case <-ctx.Done():
		case <-due:
			if link.Entry.Address == "" { // it only answers for an open attempt
				continue
			}
			heard = link.Check(ctx)
		case o := <-orders:
			if o.Action == "" { // an install or an eject
				f.installer.attend(ctx, link)
				continue
			}
			log.Warn("Powering another host", "verb", o.Verb(), "attempt", o.Request)
			heard = link.carryOut(ctx, o, f.limit)
			log.Info("The attempt has ended", "attempt", o.Request, "outcome", heard.Attempt.Outcome, "message", heard.Attempt.Message)
		}
		if ctx.Err() != nil {
			return
		}
		if heard.Problem != before {
			log.Info("Another host's BMC", "state", heard.State, "problem", heard.Problem)
		}
		f.post(ctx, heard)
	}
}

func (f *Fencer) post(ctx context.Context, heard lease.Target) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil { // the entry was taken back or replaced
		return
	}
	f.state.OnHeard(heard)
	select {
	case f.news <- struct{}{}:
	default:
	}
}
