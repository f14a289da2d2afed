package steps

import (
	"context"
	"log/slog"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// inPlace applies the bootstrap data to the running system.
type inPlace struct{ *Steps }

func (s inPlace) check(ctx context.Context, o lease.ProvisionOrder, d userdata.Document) error {
	return s.task(o.ProviderID, o.HostReuse).Check(ctx, d, s.config.Hooks.Provision != "")
}

func (s inPlace) step(ctx context.Context, job journal.Job) decide.Result {
	err := s.beforeProvisioning(ctx, job)
	if err == nil {
		err = s.checkNotLost(job)
	}
	switch hooks := s.config.Hooks; {
	case err != nil:
	case job.Phase == journal.ProvisionHook:
		err = s.hook(ctx, job, "provision", hooks.Provision, hooks.ProvisionTimeout)
	case job.Format == lease.CloudConfig, job.Format == lease.CloudInit:
		err = s.cloudConfig(ctx, job)
	default:
		err = s.runScript(ctx, job)
	}
	if job.Phase == journal.Bootstrap && ctx.Err() == nil {
		if err := s.afterBootstrap(ctx, time.Now()); err != nil {
			slog.Warn("What the bootstrap made is noted at the release instead", "error", err)
		}
	}
	return resultOf(err)
}
