package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// What a bootstrap script starts leaves its parent, group and session behind,
// but keeps its environment. So a process belongs to the folder that one of
// these variables names.
const (
	ownerVariable = "HOSTLEASE_LAB_OWNER"
	rootVariable  = "HOSTLEASE_ROOT"
)

// Under lists the live processes that belong to dir or to a folder below it.
func Under(dir string) ([]int, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	belongs := func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return (name == ownerVariable || name == rootVariable) && strings.HasPrefix(value+"/", dir+"/")
	}
	var pids []int
	for _, proc := range all {
		// An error means that the process has ended, or is another user's.
		if env, err := proc.Environ(); err == nil && slices.ContainsFunc(env, belongs) {
			pids = append(pids, proc.PID)
		}
	}
	return pids, nil
}

// KillUnder kills the processes that Under lists, until none is left.
func KillUnder(dir string) error {
	for {
		pids, err := Under(dir)
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
		}
	}
}

// Guard ends the processes of a folder even if the lab panics or is killed.
type Guard struct {
	reaper   *exec.Cmd
	lifeline io.Closer
}

// StartGuard runs the reaper program for dir. All that this process starts
// from now on belongs to dir, also through libraries, so call it once.
func StartGuard(reaper, dir string) (*Guard, error) {
	cmd := exec.Command(reaper, dir)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the reaper: %w", err)
	}
	return &Guard{reaper: cmd, lifeline: lifeline}, os.Setenv(ownerVariable, dir)
}

// Close kills the folder's processes and waits until they are gone.
func (g *Guard) Close() error {
	g.lifeline.Close()
	return g.reaper.Wait()
}
