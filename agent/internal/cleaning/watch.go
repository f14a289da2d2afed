package cleaning

import (
	"context"
	"log/slog"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

const (
	// watchInterval finds the folder of the logs once it is there, and what inotify missed.
	watchInterval = time.Minute
	// watchPause lets a burst of containers cost one look.
	watchPause = time.Second
)

// Watch notes the hostPaths of a bound host's Pods until ctx ends. At the
// release, a drain has removed most of those Pods.
func (c *Cleaner) Watch(ctx context.Context, job journal.Job) {
	if job.Phase == journal.Provisioned || job.Phase == journal.ProvisioningFailed {
		_ = c.config.System().Do(func() error { return c.watch(ctx) }) // it ends only with ctx
	}
}

func (c *Cleaner) watch(ctx context.Context) error {
	logs := &fsnotify.Watcher{}
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		logs = watcher
		defer logs.Close()
	}
	seen := cleanup.SeenContainers{}
	for {
		if logs.Events != nil {
			_ = logs.Add(cleanup.ContainerLogs) // no kubelet has run yet
		}
		err := c.node.update(func(known *cleanup.NodeInfo) { *known = c.host.WithHostPaths(ctx, *known, seen) })
		if err != nil {
			slog.Warn("A Pod's hostPath may go unlisted at the release", "error", err)
			clear(seen)
		}
		if !awaitContainers(ctx, logs) {
			return ctx.Err()
		}
	}
}

func awaitContainers(ctx context.Context, logs *fsnotify.Watcher) bool {
	for due, heard := time.After(watchInterval), false; ; {
		select {
		case <-ctx.Done():
			return false
		case <-due:
			return true
		case err := <-logs.Errors:
			slog.Debug("A container may be seen only at the next look", "error", err)
		case event := <-logs.Events:
			if event.Has(fsnotify.Create) && !heard {
				due, heard = time.After(watchPause), true
			}
		}
	}
}
