package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// erase does either part of a retiring host's erase.
func (s *Steps) erase(ctx context.Context, job journal.Job) error {
	target := reinstall.For(s.config)
	if job.Phase == journal.EraseDisks {
		if err := target.CheckRetire(); err != nil {
			return fmt.Errorf("the system disk could not be erased, so the erase did not start: %w", err)
		}
		return s.Cleaner.EraseDisks(ctx)
	}
	boot, err := system.BootID()
	if err != nil {
		return err
	}
	if job.BootID != journal.BootID(boot) {
		return errors.New("the system is back after its shutdown: " + cmp.Or(target.Declined(), "something else restarted the host, or the reason is on its console"))
	}
	return target.Retire(ctx)
}
