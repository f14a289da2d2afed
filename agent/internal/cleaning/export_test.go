package cleaning

import (
	"context"
	"time"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

func (c *Cleaner) Removal(ctx context.Context, job journal.Job) decide.Result {
	return c.removal(ctx, job)
}

func (c *Cleaner) DeprovisionHook(ctx context.Context, job journal.Job) decide.Result {
	return c.deprovisionHook(ctx, job)
}

func (c *Cleaner) ClearPods() *func(context.Context, cleanup.Host) error    { return &c.clearPods }
func (c *Cleaner) ClearNetwork() *func(context.Context, cleanup.Host) error { return &c.clearNetwork }

func (c *Cleaner) SetBootstrapEnd(end time.Time) error {
	return c.snapshot.update(func(stored *storedSnapshot) { stored.Made.Until = end })
}
