package install

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/systemd"
)

// Finish ends the first boot of a system that Run has written, and does nothing on any other.
// Call it before the journal is read, so that no Machine meets a cloud-init that still runs.
func Finish(ctx context.Context, c *config.Config, log *slog.Logger) error {
	if !firstboot.InstallPending(c) {
		return nil
	}
	if err := firstboot.MoveInstallJournal(c); err != nil {
		return fmt.Errorf("move the install's journal to stateDir %s: %w; it must be a folder with free space", c.StateDir, err)
	}
	log.Info("Waiting for the first boot to end")
	systemd.NotifyStatus("waiting for the first boot to end")
	systemd.NotifyReady() // cloud-init waits for it
	done := make(chan error, 1)
	go func() { done <- firstboot.FinishInstall(ctx, c, reinstall.For(c).WipeDrive) }()
	for watchdog := systemd.WatchdogTicks(); ; {
		select {
		case <-watchdog:
			systemd.FeedWatchdog()
		case err := <-done:
			if err != nil && ctx.Err() == nil { // whoever can read a copy can read etcd.keyFile too
				log.Warn("A copy of this host's key stays on its disk until the agent's next start", "error", err)
			}
			return nil
		}
	}
}
