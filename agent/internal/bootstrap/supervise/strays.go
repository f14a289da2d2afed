package supervise

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// strays are the processes of some runs as the kernel knows them. That finds
// them when a run's folder was removed, or its supervisor killed.
type strays struct{ supervisors, marked []process }

func findStrays(of func(run) bool) (found strays, _ error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return found, fmt.Errorf("list processes: %w", err)
	}
	isMark := func(variable string) bool {
		folder, ok := strings.CutPrefix(variable, markPrefix)
		return ok && of(run(folder))
	}
	for _, proc := range all {
		stat, err := proc.Stat()
		if err != nil || proc.PID == os.Getpid() {
			continue
		}
		p := process{stat.PID, stat.Starttime}
		if args, _ := proc.CmdLine(); len(args) > 1 && args[0] == supervisorName && of(run(args[1])) && ownUser(proc) {
			found.supervisors = append(found.supervisors, p)
		} else if env, _ := proc.Environ(); slices.ContainsFunc(env, isMark) {
			found.marked = append(found.marked, p)
		}
	}
	return found, nil
}

// ownUser keeps another user's process from posing as a supervisor.
func ownUser(proc procfs.Proc) bool {
	status, err := proc.NewStatus()
	return err == nil && status.UIDs[0] == uint64(os.Getuid())
}

func (s strays) none() bool { return len(s.supervisors)+len(s.marked) == 0 }

// killStrays has to look until none is left, and once more: a process shows no
// environment while it changes its program. A supervisor is left to go by itself
// after its last descendant, since it holds those that cleared their environment.
func killStrays(ctx context.Context, of func(run) bool) error {
	for quiet := 0; ; {
		found, err := findStrays(of)
		if err != nil {
			return err
		}
		if quiet++; !found.none() {
			quiet = 0
		} else if quiet == 2 {
			return nil
		}
		var doomed []process
		for _, supervisor := range found.supervisors {
			tree, err := descendants(supervisor.pid)
			if err != nil {
				return err
			}
			doomed = append(doomed, tree...)
		}
		for _, p := range append(doomed, found.marked...) {
			p.signal(syscall.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
