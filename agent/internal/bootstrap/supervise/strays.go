package supervise

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

// strays are the processes of some runs as the kernel knows them. That finds
// them when a run's folder was removed, or its supervisor killed.
type strays struct{ supervisors, marked []proc.Process }

// findStrays takes others as [proc.Mentioning] does.
func findStrays(of func(run) bool, others map[int]bool) (found strays, _ error) {
	isMark := func(variable string) bool {
		folder, ok := strings.CutPrefix(variable, markPrefix)
		return ok && of(run(folder))
	}
	all, err := proc.Mentioning(others, markPrefix, "HOSTLEASE_HOST=") // an older agent's supervisor has only the second
	for _, p := range all {
		if p.PID == os.Getpid() {
			continue
		}
		// Another user's process must not pose as a supervisor.
		if args := p.Args(); len(args) > 1 && args[0] == ProcessName && of(run(args[1])) && p.RunsAs(os.Getuid()) {
			found.supervisors = append(found.supervisors, p)
		} else if env, _ := p.Files.Environ(); slices.ContainsFunc(env, isMark) {
			found.marked = append(found.marked, p)
		}
	}
	return found, err
}

func (s strays) none() bool { return len(s.supervisors)+len(s.marked) == 0 }

// killStrays has to look until none is left, and once more: a process shows no
// environment while it changes its program. A supervisor is left to go by itself
// after its last descendant, since it holds those that cleared their environment.
func killStrays(ctx context.Context, of func(run) bool) error {
	others := map[int]bool{}
	for quiet := 0; ; {
		found, err := findStrays(of, others)
		if err != nil {
			return err
		}
		if quiet++; !found.none() {
			quiet = 0
			clear(others) // their PIDs may be reused while this goes on
		} else if quiet == 2 {
			return nil
		}
		var doomed []proc.Process
		for _, supervisor := range found.supervisors {
			tree, err := proc.Descendants(supervisor.PID)
			if err != nil {
				return err
			}
			doomed = append(doomed, tree...)
		}
		for _, p := range append(doomed, found.marked...) {
			p.Signal(syscall.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
