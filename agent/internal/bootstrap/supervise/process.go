package supervise

import (
	"fmt"
	"os"
	"syscall"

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
