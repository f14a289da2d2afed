// Package runner runs a job's programs, which are the hooks and the bootstrap, and
// says what they are told of their host.
package runner

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

// Runner supervises them.
type Runner struct {
	supervise.Runs
	config *config.Config
}

// For returns the runner of a host. It touches no file.
func For(c *config.Config) Runner {
	return Runner{supervise.Runs(filepath.Join(c.StateDir, "runs")), c}
}

// DataFile holds the bootstrap data until the provisioning has ended.
func DataFile(c *config.Config) string { return filepath.Join(c.StateDir, "bootstrap") }

// Name is that of the run of a job's current step.
func Name(job journal.Job) supervise.Name {
	return supervise.Name(fmt.Sprintf("%s-%d-%s", job.Phase, job.FailedTries+1, job.ID))
}

// Hook runs one of the operator's, whose path is "" if it has left the config since the job began.
func (r Runner) Hook(ctx context.Context, job journal.Job, kind, path string, limit time.Duration) error {
	if path == "" {
		return r.End(ctx, Name(job))
	}
	if err := r.Step(ctx, job, supervise.Program{Path: path, Limit: limit, Repeatable: true}); err != nil {
		return fmt.Errorf("the %s hook %w", kind, err)
	}
	return nil
}

// Step is [supervise.Runs.Run] for the job's current step, in the host's root and environment.
func (r Runner) Step(ctx context.Context, job journal.Job, p supervise.Program) error {
	p.Dir, p.Env, p.OwnUnit = r.config.Root, r.environ(job), r.config.System().HasUnits()
	return r.Run(ctx, Name(job), p)
}

func (r Runner) environ(job journal.Job) []string {
	// A step must not speak to systemd in the agent's name, or see its settings.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HOSTLEASE_") || strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
	for name, value := range Environment(r.config, job) {
		env = append(env, name+"="+value)
	}
	return withLogin(env)
}

// withLogin adds what systemd gives only to a service that names a user.
func withLogin(env []string) []string {
	me, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		me = &user.User{Username: "root", HomeDir: "/root"}
	}
	for name, value := range map[string]string{"HOME": me.HomeDir, "USER": me.Username, "LOGNAME": me.Username} {
		if os.Getenv(name) == "" {
			env = append(slices.DeleteFunc(env, func(v string) bool { return v == name+"=" }), name+"="+value)
		}
	}
	return env
}

// Environment has the variables that a job's programs get, in place and at a first boot.
func Environment(c *config.Config, job journal.Job) map[string]string {
	env := map[string]string{"HOSTLEASE_HOST": c.Name, "HOSTLEASE_ROOT": c.Root, "HOSTLEASE_MACHINE": job.Machine, "HOSTLEASE_PROVIDER_ID": job.ProviderID}
	if job.KeepDisks {
		env["HOSTLEASE_KEEP_DATA"] = "true"
	}
	if job.KubernetesVersion != "" {
		env["HOSTLEASE_KUBERNETES_VERSION"] = job.KubernetesVersion
	}
	return env
}

// Variables are what a template may ask for, besides the Host's own.
func Variables(c *config.Config, providerID string) userdata.Variables {
	addresses, _ := inventory.Addresses(c.NodeIP) // a template that asks for a missing one is refused
	return userdata.Variables{Host: c.Name, ProviderID: providerID, Addresses: addresses}
}
