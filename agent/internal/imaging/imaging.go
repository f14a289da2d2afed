// Package imaging provisions a host by replacing its system with a Machine's image.
//
// Download builds the new disk in memory (image/download.go ends a server that
// stalls). The reboot writes it, as the last step of the shutdown (reinstall/shutdown.go,
// where reinstall/progress.go ends a disk that stalls). FirstBoot waits for the new
// system to apply the bootstrap data (firstboot/wait.go).
package imaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// progressGap keeps a download from costing Kubernetes many writes.
const progressGap = 10 * time.Second

// Installer reinstalls the host, whose new system applies the bootstrap data.
type Installer struct {
	config   *config.Config
	host     cleanup.Host
	progress chan string
}

// New returns the installer of a host.
func New(c *config.Config, h cleanup.Host) Installer { return Installer{c, h, make(chan string, 1)} }

// Progress tells now and then how far a download has come.
func (s Installer) Progress() <-chan string { return s.progress }

// Room returns what the host has for an image, or why it takes none.
func (s Installer) Room() (lease.Room, error) {
	if s.config.Image.Disk == "" {
		return lease.Room{}, nil
	}
	return reinstall.For(s.config).Room()
}

// Unstage gives back the memory of an image that the job does not need. No step may be running.
func (s Installer) Unstage(job journal.Job) {
	if job.Phase.Staging() {
		return
	}
	if err := reinstall.For(s.config).Unstage(); err != nil {
		slog.Warn("An image stays in memory until the next reboot", "error", err)
	}
}

// Step does the work of the job's phase. After a download it returns the boot that the reinstall is to end.
func (s Installer) Step(ctx context.Context, job journal.Job) (rebootFrom journal.BootID, _ error) {
	target := reinstall.For(s.config)
	if job.Phase == journal.FirstBoot {
		if err := target.CheckWritten(); err != nil {
			return "", fmt.Errorf("the new system has started, but writing it failed: %w", err)
		}
		// The data runs whatever happens here, so a failure must not fail the Machine.
		if err := cleaning.New(s.config, s.host).BeforeProvisioning(context.WithoutCancel(ctx), job); err != nil {
			slog.Warn("The next cleaning will spare the tenant's interfaces and packet rules", "error", err)
		}
		return "", firstboot.Wait(ctx, s.config, job.Format)
	}
	boot, err := system.BootID()
	switch {
	case err != nil:
		return "", err
	case job.Phase == journal.Download:
		return journal.BootID(boot), s.download(ctx, job)
	case job.Phase == journal.Staged:
		if err := target.Disarm(); err != nil {
			return "", err
		}
		<-ctx.Done() // an order ends this phase
		return "", ctx.Err()
	case job.BootID != journal.BootID(boot):
		// Never a second try: a host that declined at each boot would never stay up.
		return "", errors.New("the old system is back after the reboot: " + cmp.Or(target.Declined(),
			"something else restarted the host, or the reason is on its console"))
	}
	return "", s.reinstall(ctx, job)
}

func (s Installer) download(ctx context.Context, job journal.Job) error {
	request, err := s.request(job)
	if err != nil {
		return err
	}
	if err := cmp.Or(firstboot.Check(request), firstboot.CheckGateReachable(ctx, s.config)); err != nil {
		return err
	}
	src, err := s.imageSource(ctx, job.Binding)
	if err != nil {
		return err
	}
	var told time.Time
	return reinstall.For(s.config).Stage(ctx, src, job.Format, func(done, total int64) {
		if time.Since(told) < progressGap {
			return
		}
		told = time.Now()
		text := fmt.Sprintf("%d MiB", done>>20)
		if total >= 0 {
			text = fmt.Sprintf("%d of %d MiB", done>>20, total>>20)
		}
		select {
		case s.progress <- text:
		default:
		}
	})
}

func (s Installer) reinstall(ctx context.Context, job journal.Job) error {
	if evidence := s.host.Evidence(); len(evidence) > 0 {
		return errors.New("the host has joined a cluster by other means since the order: it holds " + strings.Join(evidence, ", "))
	}
	request, err := s.request(job)
	if err != nil {
		return err
	}
	// No order changes the journal in this phase, so the new system misses nothing.
	state, err := journal.In(s.config.StateDir).Load()
	if err != nil {
		return err
	}
	if request.Journal, err = journal.Encode(decide.Timed(state, decide.OnResult(state, decide.Result{}), clock.Now())); err != nil {
		return err
	}
	data, err := firstboot.Build(request)
	if err != nil {
		return err
	}
	target := reinstall.For(s.config)
	if err := target.Seed(ctx, data); err != nil {
		return err
	}
	return target.Reboot(ctx)
}

func (s Installer) request(job journal.Job) (firstboot.Request, error) {
	data, err := os.ReadFile(runner.DataFile(s.config))
	return firstboot.Request{
		Config: s.config, Format: job.Format, UserData: data,
		Binding: job.Binding, Machine: job.Machine, ProviderID: job.ProviderID, KubernetesVersion: job.KubernetesVersion,
	}, err
}
