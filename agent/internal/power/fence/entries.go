package fence

import (
	"context"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

// given is an entry from the coordinator.
type given struct {
	lease.Entry
	// stop ends its goroutine.
	stop context.CancelFunc
}

// Instance is that of the Report.
func (f *Fencer) Instance() string { return f.state.instance }

// HasGiven says that the list has an entry from the coordinator.
func (f *Fencer) HasGiven() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.given) > 0
}

// Busy says that an attempt for some host is running.
func (f *Fencer) Busy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.state.targets, func(t lease.Target) bool { return f.state.Busy(t.Host) })
}

// Change applies the coordinator's change to the list. It leaves alone an entry of
// the config, and one whose attempt is running. ctx must be that of Run.
func (f *Fencer) Change(ctx context.Context, c lease.EntryChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	for _, host := range c.Drop {
		if f.drop(host) {
			f.log.Info("The coordinator took a fence entry back", "host", host)
		}
	}
	for _, e := range c.Put {
		f.put(ctx, e)
	}
}

// drop keeps the host's answers, so that no order runs twice if the entry comes back.
func (f *Fencer) drop(host string) bool {
	g := f.given[host]
	if g == nil || f.state.Busy(host) {
		return false
	}
	g.stop()
	delete(f.given, host)
	delete(f.orders, host)
	f.state.targets = slices.DeleteFunc(f.state.targets, func(t lease.Target) bool { return t.Host == host })
	return true
}

func (f *Fencer) put(ctx context.Context, e lease.Entry) {
	// The same login must not be tried afresh, or the BMC may lock the account.
	if g := f.given[e.Host]; g != nil && sameWay(g.Entry, e) {
		g.Revision = e.Revision
		return
	}
	if f.drop(e.Host); f.state.target(e.Host) != nil || len(f.state.targets) >= lease.MaxTargets {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	orders := make(chan order, 1)
	f.given[e.Host], f.orders[e.Host] = &given{e, stop}, orders
	f.state.targets = append(f.state.targets, lease.Target{Host: e.Host})
	f.running.Go(func() { f.serve(ctx, &Link{Entry: config.Given(e)}, orders) })
	f.log.Info("The coordinator gave a fence entry", "host", e.Host, "revision", e.Revision)
}

func sameWay(a, b lease.Entry) bool {
	a.Revision = b.Revision
	return a == b
}

// withRevisions marks the coordinator's entries in a report.
func (f *Fencer) withRevisions(r *lease.Fencer) *lease.Fencer {
	if r != nil {
		for i, t := range r.Targets {
			if g := f.given[t.Host]; g != nil {
				r.Targets[i].Revision = g.Revision
			}
		}
	}
	return r
}
