// Package proc lists, signals and starts processes.
package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// ID names one process, even after its PID has gone to another.
type ID struct {
	PID     int
	started uint64
}

// Process is one that has not exited.
type Process struct {
	ID
	Name   string
	Parent int
	// Files reads its folder in /proc.
	Files procfs.Proc
}

// All lists those of this machine.
func All() ([]Process, error) { return In(procfs.DefaultMountPoint) }

// In lists those of a proc file system.
func In(folder string) ([]Process, error) { return list(folder, func(int) bool { return true }) }

// Mentioning lists the processes that may have one of the texts in their environment,
// at a fraction of the cost of [All]. It skips the PIDs in others, and adds those
// that show an environment without any.
func Mentioning(others map[int]bool, texts ...string) ([]Process, error) {
	buffer := make([]byte, 32<<10)
	return list(procfs.DefaultMountPoint, func(pid int) bool {
		if others[pid] {
			return false
		}
		file, err := syscall.Open(fmt.Sprintf("/proc/%d/environ", pid), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return false
		}
		defer syscall.Close(file)
		n, _ := syscall.Read(file, buffer) // the kernel gives all that fits
		if n <= 0 {
			return false
		}
		others[pid] = n < len(buffer) && !slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(buffer[:n], []byte(text)) })
		return !others[pid]
	})
}

func list(folder string, wanted func(pid int) bool) (found []Process, _ error) {
	files, err := procfs.NewFS(folder)
	var all procfs.Procs
	if err == nil {
		all, err = files.AllProcs()
	}
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	for _, p := range all {
		if !wanted(p.PID) {
			continue
		}
		// A zombie with threads has lost only the first of them.
		if stat, err := p.Stat(); err == nil && (stat.State != "Z" || stat.NumThreads > 1) {
			found = append(found, Process{ID{p.PID, stat.Starttime}, stat.Comm, stat.PPID, p})
		}
	}
	return found, nil
}

func (p Process) String() string { return fmt.Sprintf("process %d (%s)", p.PID, p.Name) }

// Namespace names the process's of a kind, such as "net", or is "" if it has exited.
func (p Process) Namespace(kind string) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", p.PID, kind))
	return name
}

// Shares reports whether the process is in the agent's namespace of a kind.
func (p Process) Shares(kind string) bool {
	ours, err := os.Readlink("/proc/self/ns/" + kind)
	return err == nil && ours == p.Namespace(kind)
}

// RunsAs goes by the real user ID.
func (p Process) RunsAs(uid int) bool {
	status, err := p.Files.NewStatus()
	return err == nil && status.UIDs[0] == uint64(uid)
}

// Args returns nothing for a process that has exited.
func (p Process) Args() []string {
	args, _ := p.Files.CmdLine()
	return args
}

// Signal does nothing to a process that is gone. The caller looks again, and so notices a failure.
func (id ID) Signal(signal syscall.Signal) {
	handle, err := os.FindProcess(id.PID) // a pidfd, so the check below stays true
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it only closes the pidfd
	if files, err := procfs.NewProc(id.PID); err == nil {
		if now, err := files.Stat(); err == nil && now.Starttime == id.started {
			_ = handle.Signal(signal)
		}
	}
}

// Descendants lists parents before their children, so that a script is
// signalled before the end of its command lets it go on to the next.
func Descendants(pid int) ([]Process, error) {
	all, err := All()
	children := map[int][]Process{}
	for _, p := range all {
		children[p.Parent] = append(children[p.Parent], p)
	}
	tree := children[pid]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].PID]...)
	}
	return tree, err
}

// Run runs a tool to its end. An error has the tool's output.
func Run(ctx context.Context, input string, words ...string) error {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", words[0], err, bytes.TrimSpace(output))
	}
	return nil
}
