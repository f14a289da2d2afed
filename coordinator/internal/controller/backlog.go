package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
)

// delayPerHost is how long news of the whole fleet gathers. A round for all namespaces
// costs in proportion to the fleet, so its share of the processor stays the same.
const delayPerHost = time.Millisecond

// backlog is a wakeable that knows for which namespaces its round has work.
type backlog struct {
	wakeable
	mu  sync.Mutex
	due sets.Set[string]
}

func newBacklog() *backlog { return &backlog{wakeable: newWakeable(), due: sets.New[string]()} }

func (b *backlog) add(namespaces ...string) {
	b.keep(namespaces...)
	b.wake()
}

// keep leaves them for the next round, whenever that is.
func (b *backlog) keep(namespaces ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.due.Insert(namespaces...)
}

// take returns the namespaces that are due. A round that fails for one must keep it.
func (b *backlog) take() sets.Set[string] {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.due
	b.due = sets.New[string]()
	return due
}

// each is a round that does the same work for each namespace that is due.
func (b *backlog) each(ctx context.Context, work func(ctx context.Context, namespace string) error) (errs error) {
	for namespace := range b.take() {
		if err := bulkhead.Run(func() error { return work(ctx, namespace) }); err != nil {
			b.keep(namespace)
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// fleetChanged is for a change to what any namespace may be offered.
func (c *Controller) fleetChanged() {
	if c.gathering.Swap(true) {
		return
	}
	time.AfterFunc(delayPerHost*time.Duration(len(c.hosts.All())), func() {
		c.gathering.Store(false)
		for _, ns := range c.namespaces() {
			ns.republish()
		}
		for _, g := range c.grants.All() {
			c.usage.add(g.Spec.Namespace)
		}
	})
}
