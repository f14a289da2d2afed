// Package process runs the lab's programs, keeps their logs, and sees to it
// that none outlives the lab.
package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Spec describes a program to run.
type Spec struct {
	Name string   // the log is Dir/Name.log; a restart appends to it
	Dir  string   // KillUnder(Dir) ends the program and all that it started
	Path string   // the executable
	Args []string // its arguments
	Env  []string // additions to the lab's own environment
}

// Process is a program that was started.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	// pausing keeps a Resume from cancelling the stop that Pause waits for.
	pausing sync.Mutex
}

// OpenLog opens the log of the program called name for appending.
func OpenLog(dir, name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// Start runs a program in the background. Its log ends with how it exited.
func Start(spec Spec) (*Process, error) {
	log, err := OpenLog(spec.Dir, spec.Name)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Dir = spec.Dir
	cmd.Env = append(append(os.Environ(), ownerVariable+"="+spec.Dir), spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	// Ctrl-C is for the lab, which then stops its programs in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		log.Close()
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}

	p := &Process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		defer log.Close()
		_ = cmd.Wait() // the next line records the outcome
		fmt.Fprintf(log, "lab: %s ended: %s\n", spec.Name, cmd.ProcessState)
	}()
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Killed reports whether SIGKILL ended the process.
func (p *Process) Killed() bool {
	if p.Running() {
		return false
	}
	status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGKILL
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only for an ended process
}

// Pause freezes the process, and waits until it is frozen: on a busy machine,
// its other threads run on while one has yet to take the signal.
func (p *Process) Pause() {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	p.Signal(syscall.SIGSTOP)
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR) && p.Running(); {
		err = unix.Waitid(unix.P_PID, p.PID(), nil, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
}

// Resume undoes Pause.
func (p *Process) Resume() {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	p.Signal(syscall.SIGCONT)
}

// Kill ends the process without warning, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}
