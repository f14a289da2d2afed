package cleaning

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// wipeDisks drops the record of an earlier erase, which a tenant has outdated.
func (c *Cleaner) wipeDisks(ctx context.Context, job journal.Job) error {
	disks := disksToWipe(c.config, job)
	if c.config.Clean.Erase == config.SecureErase && len(disks) > 0 {
		return c.erase(ctx, disks)
	}
	return cmp.Or(durable.Discard(c.erasure.path), c.host.WipeDisks(ctx, disks))
}

// EraseDisks erases clean.wipeDisks securely, whatever clean.erase says.
func (c *Cleaner) EraseDisks(ctx context.Context) error {
	return c.erase(ctx, c.config.SparingAsNow().Clean.WipeDisks)
}

func (c *Cleaner) erase(ctx context.Context, disks []string) error {
	if err := c.erasure.write(lease.Erasure{Running: true}); err != nil {
		return err
	}
	slog.Info("Erasing clean.wipeDisks, which may take hours", "disks", disks)
	erased, err := c.host.EraseDisks(ctx, disks)
	for _, d := range erased {
		slog.Info("Erased a disk", "disk", d.Name, "method", d.Method, "took", d.Duration)
	}
	return cmp.Or(err, c.erasure.write(lease.Erasure{Disks: erased}))
}

// Erasure is for the report of a host in that phase.
func (c *Cleaner) Erasure(phase journal.Phase) lease.Erasure {
	e, _ := c.erasure.read() // the next erase replaces it
	e.SystemDisks, e.Running = c.config.Image.Disks(), e.Running && phase.Working()
	e.Secure = c.config.Clean.Erase == config.SecureErase
	return e
}
