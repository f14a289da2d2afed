package supervise

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// process names one process, even after its ID has gone to another.
type process struct {
	pid     int
	started uint64
}

// signal does nothing to a process that is gone.
func (p process) signal(sig syscall.Signal) {
	handle, err := os.FindProcess(p.pid) // a pidfd, so the check below stays true
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if proc, err := procfs.NewProc(p.pid); err == nil {
		if stat, err := proc.Stat(); err == nil && stat.Starttime == p.started {
			_ = handle.Signal(sig) // callers wait for the exit, and so notice a failure
		}
	}
}

// descendants lists parents before their children, so that a script is
// signalled before the end of its command lets it go on to the next.
func descendants(pid int) ([]process, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	children := map[int][]process{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process{stat.PID, stat.Starttime})
		}
	}
	tree := children[pid]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].pid]...)
	}
	return tree, nil
}

// killMarked kills the processes that have mark in their environment. They are
// nobody's children here, so it has to look until none is left, and once more:
// a process shows no environment while it changes its program.
func killMarked(ctx context.Context, mark string) error {
	for quiet := 0; ; {
		all, err := procfs.AllProcs()
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		quiet++
		for _, proc := range all {
			stat, err := proc.Stat()
			if err != nil || proc.PID == os.Getpid() {
				continue
			}
			if env, err := proc.Environ(); err == nil && slices.Contains(env, mark) {
				quiet = 0
				process{stat.PID, stat.Starttime}.signal(syscall.SIGKILL)
			}
		}
		if quiet == 2 {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
