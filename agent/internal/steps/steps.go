// Package steps does the work of each phase of a job.
//
// Run may be called again for the same job, by this agent or the next. It then
// takes up what is still running, and repeats only what is safe to repeat.
package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/host"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/supervise"
	"github.com/hostlease/hostlease/lease"
)

// Steps works on one host.
type Steps struct {
	config *config.Config
	host   host.Host
	runs   supervise.Runs
	script string
	// These do nothing under a test root, so tests put faults in their place.
	clearPods, clearNetwork func(context.Context, host.Host) error
}

// New prepares the state folder for steps.
func New(c *config.Config, h host.Host) (*Steps, error) {
	runs := filepath.Join(c.StateDir, "runs")
	if err := os.MkdirAll(runs, 0o700); err != nil {
		return nil, err
	}
	return &Steps{
		config: c, host: h, runs: supervise.Runs(runs), script: filepath.Join(c.StateDir, "bootstrap"),
		clearPods: clearPods, clearNetwork: clearNetwork,
	}, nil
}

// StoreBootstrap keeps the data for the bootstrap step. Call it before the job
// is journalled: the order does not come again, and saving the journal syncs
// the folder that the two share.
func (s *Steps) StoreBootstrap(data []byte) error {
	// Not by way of a temporary file, which a crash would leave with its secrets.
	if err := os.WriteFile(s.script, data, 0o700); err != nil {
		return err
	}
	return durable.Sync(s.script)
}

// DropBootstrap removes the stored data, if there is any.
func (s *Steps) DropBootstrap() error {
	// A read-only disk refuses to remove even what is not there.
	if _, err := os.Lstat(s.script); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.Remove(s.script)
}

// Run does the step of the job's phase. If ctx ends, the result means nothing.
func (s *Steps) Run(ctx context.Context, job journal.Job) decide.Result {
	if job.Phase == journal.ProvisionHook || job.Phase == journal.Bootstrap {
		if err := s.beforeProvisioning(ctx, job); err != nil {
			return decide.Result{Failure: err.Error()}
		}
	}
	var err error
	switch hooks := s.config.Hooks; job.Phase {
	case journal.ProvisionHook:
		err = s.hook(ctx, job, "provision", hooks.Provision, hooks.ProvisionTimeout)
	case journal.Bootstrap:
		if job.Format == lease.CloudConfig {
			err = s.cloudConfig(ctx, job)
		} else if err = s.runs.Run(ctx, runName(job), s.program(job, s.script)); err != nil {
			err = fmt.Errorf("the bootstrap script %w", err)
		}
	case journal.DeprovisionHook:
		return s.deprovisionHook(ctx, job)
	case journal.Removal:
		return s.removal(ctx, job)
	case journal.Reboot:
		return s.reboot(ctx, job)
	default:
		err = fmt.Errorf("phase %q has no step", job.Phase)
	}
	if err != nil {
		return decide.Result{Failure: err.Error()}
	}
	return decide.Result{}
}

func (s *Steps) hook(ctx context.Context, job journal.Job, kind, path string, limit time.Duration) error {
	if path == "" { // taken out of the config since the job began
		return s.runs.End(ctx, runName(job))
	}
	p := s.program(job, path)
	p.Limit, p.Repeatable = limit, true
	if err := s.runs.Run(ctx, runName(job), p); err != nil {
		return fmt.Errorf("the %s hook %w", kind, err)
	}
	return nil
}

func runName(job journal.Job) supervise.Name {
	return supervise.Name(fmt.Sprintf("%s-%d-%s", job.Phase, job.FailedTries+1, job.ID))
}

func (s *Steps) program(job journal.Job, path string) supervise.Program {
	// A step must not speak to systemd in the agent's name, or see its settings.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HOSTLEASE_") || strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
	env = append(env, "HOSTLEASE_HOST="+s.config.Name, "HOSTLEASE_ROOT="+s.config.Root,
		"HOSTLEASE_MACHINE="+job.Machine, "HOSTLEASE_PROVIDER_ID="+job.ProviderID)
	if job.KubernetesVersion != "" {
		env = append(env, "HOSTLEASE_KUBERNETES_VERSION="+job.KubernetesVersion)
	}
	return supervise.Program{Path: path, Dir: s.config.Root, Env: env, OwnUnit: s.config.Root == "/"}
}
