// Package steps does the work of each phase of a job.
//
// Run may be called again for the same job, by this agent or the next. It then
// takes up what is still running, and repeats only what is safe to repeat.
package steps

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
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
	"github.com/hostlease/hostlease/systemd"
)

// Steps works on one host.
type Steps struct {
	config   *config.Config
	host     cleanup.Host
	runs     supervise.Runs
	script   string
	progress chan string
	// These do nothing under a test root, so tests put faults in their place.
	clearPods, clearNetwork func(context.Context, cleanup.Host) error
}

// New prepares the state folder for steps.
func New(c *config.Config, h cleanup.Host) (*Steps, error) {
	runs := filepath.Join(c.StateDir, "runs")
	if err := os.MkdirAll(runs, 0o700); err != nil {
		return nil, err
	}
	return &Steps{
		config: c, host: h, runs: supervise.Runs(runs), script: filepath.Join(c.StateDir, "bootstrap"),
		clearPods: clearPods, clearNetwork: clearNetwork, progress: make(chan string, 1),
	}, nil
}

// provisioner gives a host its Machine's system, in one step or several.
type provisioner interface {
	// check returns why the order cannot be carried out. It changes nothing.
	check(context.Context, lease.ProvisionOrder, userdata.Document) error
	step(context.Context, journal.Job) decide.Result
}

func (s *Steps) provisioner(image bool) provisioner {
	if image {
		return fromImage{s}
	}
	return inPlace{s}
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
	d, err := userdata.Read(ctx, o.Bootstrap, s.variables(o.ProviderID, o.Variables))
	if err == nil {
		err = s.provisioner(o.Verb() == lease.Reinstall).check(ctx, o, d)
	}
	if err != nil && o.Format == lease.CloudConfig {
		return o, fmt.Errorf("the cloud-config was refused: %w", err)
	} else if err != nil {
		return o, fmt.Errorf("the bootstrap data was refused: %w", err)
	}
	o.Format, o.Bootstrap = d.Format(), d.Bytes()
	return o, nil
}

// Progress tells now and then how far a long step has come.
func (s *Steps) Progress() <-chan string { return s.progress }

// Run does the step of the job's phase. If ctx ends, the result means nothing.
func (s *Steps) Run(ctx context.Context, job journal.Job) decide.Result {
	r := s.run(ctx, job)
	if phase := job.Phase; phase == journal.Removal || phase == journal.Reboot || phase.Staging() {
		// These quote no program's output, so a newline may be from a file's name.
		r.Failure = lease.Printable(r.Failure)
	}
	return r
}

// DiscardOrphanedOutput is that of [supervise.Runs].
func (s *Steps) DiscardOrphanedOutput() { s.runs.DiscardOrphanedOutput() }

func (s *Steps) run(ctx context.Context, job journal.Job) decide.Result {
	if job.Phase.Cleaning() {
		s = new(*s)
		s.config = s.config.SparingAsNow()
		s.host = s.host.Keeping(s.config.Clean.KeepPaths)
	}
	switch phase := job.Phase; {
	case phase.Provisioning():
		return s.provisioner(phase.Imaging()).step(ctx, job)
	case phase == journal.DeprovisionHook:
		return s.deprovisionHook(ctx, job)
	case phase == journal.Removal:
		return s.removal(ctx, job)
	case phase == journal.Reboot:
		return s.reboot(ctx, job)
	}
	return resultOf(fmt.Errorf("phase %q has no step", job.Phase))
}

func resultOf(err error) decide.Result {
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
	env = append(withLogin(env), "HOSTLEASE_HOST="+s.config.Name, "HOSTLEASE_ROOT="+s.config.Root,
		"HOSTLEASE_MACHINE="+job.Machine, "HOSTLEASE_PROVIDER_ID="+job.ProviderID)
	if job.KeepDisks {
		env = append(env, "HOSTLEASE_KEEP_DATA=true")
	}
	if job.KubernetesVersion != "" {
		env = append(env, "HOSTLEASE_KUBERNETES_VERSION="+job.KubernetesVersion)
	}
	return supervise.Program{Path: path, Dir: s.config.Root, Env: env, OwnUnit: s.config.System().Systemd() == systemd.Local}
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
