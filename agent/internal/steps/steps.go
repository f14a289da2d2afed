// Package steps hands each phase of a job to bootstrap, imaging or cleaning.
//
// Run may be called again for the same job, by this agent or the next. It then
// takes up what is still running, and repeats only what is safe to repeat.
package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/runner"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// Steps works on one host.
type Steps struct {
	Runner    runner.Runner
	Cleaner   *cleaning.Cleaner
	Installer imaging.Installer

	config  *config.Config
	inPlace bootstrap.InPlace
}

// New prepares the state folder for steps.
func New(c *config.Config, h cleanup.Host) (*Steps, error) {
	s := &Steps{Runner: runner.For(c), Cleaner: cleaning.New(c, h), Installer: imaging.New(c, h), config: c}
	s.inPlace = bootstrap.InPlace{Config: c, Cleaner: s.Cleaner}
	return s, os.MkdirAll(string(s.Runner.Runs), 0o700)
}

// checkLimit keeps a slow user directory from stalling the agent's loop.
const checkLimit = 10 * time.Second

// Prepare unpacks and renders the order's bootstrap data, if it has any, so that
// no step does. It returns why that data cannot be applied.
func (s *Steps) Prepare(o lease.ProvisionOrder) (lease.ProvisionOrder, error) {
	if !slices.Contains([]lease.Format{lease.Script, lease.CloudConfig, lease.CloudInit}, o.Format) {
		return o, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkLimit)
	defer cancel()
	vars := runner.Variables(s.config, o.ProviderID)
	vars.Own = o.Variables
	d, err := userdata.Read(ctx, o.Bootstrap, vars)
	if err == nil && o.Verb() == lease.Reinstall {
		_, err = d.ForImage() // the host's part is left to the download, which may take its time
	} else if err == nil {
		err = s.inPlace.Check(ctx, o, d)
	}
	if err != nil && o.Format == lease.CloudConfig {
		return o, fmt.Errorf("the cloud-config was refused: %w", err)
	} else if err != nil {
		return o, fmt.Errorf("the bootstrap data was refused: %w", err)
	}
	o.Format, o.Bootstrap = d.Format(), d.Bytes()
	return o, nil
}

// StoreBootstrap keeps the order's secrets for the steps. Call it before the job
// is journalled: the order does not come again, and saving the journal syncs
// the folder that the two share.
func (s *Steps) StoreBootstrap(o lease.ProvisionOrder) error {
	if err := durable.WriteSecret(runner.DataFile(s.config), o.Bootstrap, 0o700); err != nil || o.Verb() != lease.Reinstall {
		return err
	}
	return s.Installer.Store(o.Image)
}

// DropBootstrap removes the stored data, if there is any.
func (s *Steps) DropBootstrap() error {
	return errors.Join(durable.Discard(runner.DataFile(s.config)), s.Installer.Drop())
}

// Run does the step of the job's phase. If ctx ends, the result means nothing.
func (s *Steps) Run(ctx context.Context, job journal.Job) (r decide.Result) {
	var err error
	switch phase := job.Phase; {
	case phase.Provisioning() && phase.Imaging():
		r.RebootFrom, err = s.Installer.Step(ctx, job)
	case phase.Provisioning():
		err = s.inPlace.Step(ctx, job)
	case phase == journal.DeprovisionHook, phase == journal.Removal, phase == journal.Reboot:
		r = s.Cleaner.Step(ctx, job)
	case phase.Erasing():
		err = s.erase(ctx, job)
	default:
		err = fmt.Errorf("phase %q has no step", phase)
	}
	if err != nil {
		r = decide.Result{Failure: err.Error()}
	}
	if phase := job.Phase; phase == journal.Removal || phase == journal.Reboot || phase.Staging() || phase.Erasing() {
		// These quote no program's output, so a newline may be from a file's name.
		r.Failure = lease.Printable(r.Failure)
	}
	return r
}
