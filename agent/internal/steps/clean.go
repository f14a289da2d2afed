package steps

import (
	"cmp"
	"context"

	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/undo"
)

// beforeProvisioning runs ahead of the provision hook and again ahead of the
// bootstrap, and once more whenever a new agent takes either up. It is the
// place to note what the host looks like: write the note to a file in
// s.config.StateDir unless one is there, and drop it once removal succeeds.
// An error fails the provisioning.
func (s *Steps) beforeProvisioning(context.Context, journal.Job) error {
	return nil
}

func (s *Steps) deprovisionHook(ctx context.Context, job journal.Job) decide.Result {
	// The hook runs in any case: it may be what frees a stuck process.
	stopErr := s.stop(ctx, job)
	hooks := s.config.Hooks
	if err := s.hook(ctx, job, "deprovision", hooks.Deprovision, hooks.DeprovisionTimeout); err != nil {
		return decide.Result{Failure: err.Error(), Stopped: cmp.Or(stopErr, s.host.CheckStopped()) == nil}
	}
	return decide.Result{}
}

func (s *Steps) removal(ctx context.Context, job journal.Job) decide.Result {
	if err := cmp.Or(s.stop(ctx, job), s.host.CheckStopped()); err != nil {
		return decide.Result{Failure: err.Error()}
	}
	// Undoing comes first, or it could put back a file that must go. It wants
	// the containers stopped and their volumes unmounted. For a dry run,
	// undo.For(config).Pending() lists what it would do.
	if err := undo.For(s.config).Revert(ctx); err != nil {
		return decide.Result{Failure: err.Error(), Stopped: true}
	}
	if err := s.host.RemoveData(ctx); err != nil {
		return decide.Result{Failure: err.Error(), Stopped: true}
	}
	return decide.Result{}
}

// stop ends what earlier steps started, and the kubelet. In that order, or a
// bootstrap that still runs could start the kubelet again.
func (s *Steps) stop(ctx context.Context, job journal.Job) error {
	return cmp.Or(s.runs.EndAll(ctx, runName(job)), s.host.StopKubelet(ctx))
}
