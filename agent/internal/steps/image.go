package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

// progressGap keeps a download from costing Kubernetes many writes.
const progressGap = 10 * time.Second

// fromImage reinstalls the host, whose new system applies the bootstrap data.
type fromImage struct{ *Steps }

// Room returns what the host has for an image, or why it takes none.
func (s *Steps) Room() (lease.Room, error) {
	if s.config.Image.Disk == "" {
		return lease.Room{}, nil
	}
	return reinstall.For(s.config).Room()
}

// Unstage gives back the memory of an image that the job does not need. No step may be running.
func (s *Steps) Unstage(job journal.Job) {
	if job.Phase.Staging() {
		return
	}
	if err := reinstall.For(s.config).Unstage(); err != nil {
		slog.Warn("An image stays in memory until the next reboot", "error", err)
	}
}

// check leaves the host's part to the first step, which may take its time and changes nothing either.
func (fromImage) check(_ context.Context, _ lease.ProvisionOrder, d userdata.Document) error {
	_, err := d.ForImage()
	return err
}

func (s fromImage) step(ctx context.Context, job journal.Job) decide.Result {
	if job.Phase == journal.FirstBoot {
		if err := reinstall.For(s.config).CheckWritten(); err != nil {
			return decide.Result{Failure: "the new system has started, but writing it failed: " + err.Error()}
		}
		// The data runs whatever happens here, so a failure must not fail the Machine.
		if err := s.beforeProvisioning(context.WithoutCancel(ctx), job); err != nil {
			slog.Warn("The next cleaning will spare the tenant's interfaces and packet rules", "error", err)
		}
		return resultOf(firstboot.Wait(ctx, s.config, job.Format))
	}
	boot, err := system.BootID()
	switch {
	case err != nil:
		return resultOf(err)
	case job.Phase == journal.Download:
		if err := s.download(ctx, job); err != nil {
			return resultOf(err)
		}
		return decide.Result{RebootFrom: journal.BootID(boot)}
	case job.Phase == journal.Staged:
		if err := reinstall.For(s.config).Disarm(); err != nil {
			return resultOf(err)
		}
		<-ctx.Done() // an order ends this phase
		return resultOf(ctx.Err())
	case job.BootID != journal.BootID(boot):
		// Never a second try: a host that declined at each boot would never stay up.
		return decide.Result{Failure: "the old system is back after the reboot: " + cmp.Or(reinstall.For(s.config).Declined(),
			"something else restarted the host, or the reason is on its console")}
	}
	return resultOf(s.reinstall(ctx, job))
}

func (s fromImage) download(ctx context.Context, job journal.Job) error {
	request, err := s.request(job)
	if err != nil {
		return err
	}
	if err := cmp.Or(firstboot.Check(request), firstboot.CheckWayBack(ctx, s.config)); err != nil {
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

func (s fromImage) reinstall(ctx context.Context, job journal.Job) error {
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

func (s fromImage) request(job journal.Job) (firstboot.Request, error) {
	data, err := os.ReadFile(s.script)
	return firstboot.Request{
		Config: s.config, Format: job.Format, UserData: data,
		Binding: job.Binding, Machine: job.Machine, ProviderID: job.ProviderID, KubernetesVersion: job.KubernetesVersion,
	}, err
}
