package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
	"github.com/hostlease/hostlease/systemd"
)

// ProcessName is argv[0] of a supervisor.
const ProcessName = "hostlease-supervisor"

// grace is the time from SIGTERM to SIGKILL.
const grace = 2 * time.Second

// unitLimit is shorter than stopLimit, since a cancelled supervisor waits it out.
const unitLimit = 12 * time.Second

// Main is the supervisor. Its arguments are the run's folder, the time limit,
// the program's path and the program's argv.
func Main(args []string) error {
	limit, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	s := supervisor{run: run(args[0]), termed: map[proc.ID]bool{}}
	return s.supervise(args[2], args[3:], limit)
}

type supervisor struct {
	run     run
	program int
	output  *capture
	// running is nil once the program's fate is settled.
	running *os.File
	// shuttingDown says that SIGTERM came, as it does to every process before
	// a reboot. A program that then fails was cut short.
	shuttingDown bool

	// ending is the signal that the tree gets; zero while it may live.
	ending   syscall.Signal
	termed   map[proc.ID]bool
	graceEnd <-chan time.Time
}

// supervise returns when the program and all its descendants are gone.
func (s *supervisor) supervise(path string, args []string, limit time.Duration) error {
	for i := range pipes {
		unix.CloseOnExec(3 + i)
	}
	s.running = os.NewFile(3, runningPipe) // alivePipe, at 4, only has to stay open
	stop := make(chan struct{}, 1)
	go func() {
		_, _ = os.NewFile(5, stopPipe).Read(make([]byte, 1)) // it is open for writing too, so only a byte ends this
		stop <- struct{}{}
	}()
	// Before SIGTERM is caught: if the agent's unit is stopped now, this must
	// die with nothing started, and the next agent starts it again.
	err := s.enterUnit()
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)

	if err == nil {
		err = s.start(path, args)
	}
	if err != nil {
		s.settle("could not start: " + err.Error())
	}
	var timeUp <-chan time.Time
	if limit > 0 {
		timeUp = time.After(limit)
	}
	for s.reap() {
		s.signalTree()
		select {
		case sig := <-signals:
			s.shuttingDown = s.shuttingDown || sig == unix.SIGTERM
		case <-stop:
			s.settle("was cancelled")
			s.end()
		case <-timeUp:
			if s.running != nil {
				s.settle(fmt.Sprintf("was ended at its time limit of %s", limit))
				s.end()
			}
		case <-s.graceEnd:
			s.ending = unix.SIGKILL
		}
	}
	s.output.flush()
	return os.WriteFile(s.run.path(endedFile), nil, 0o600)
}

func (s *supervisor) enterUnit() error {
	ctx, cancel := context.WithTimeout(context.Background(), unitLimit)
	defer cancel()
	return s.run.onUnit(ctx, func(ctx context.Context, unit string) error {
		return systemd.Local.EnterScope(ctx, unit, "Hostlease step in "+string(s.run))
	})
}

func (s *supervisor) start(path string, args []string) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	if err := os.WriteFile(s.run.path(startedFile), nil, 0o600); err != nil {
		return err
	}
	if err := durable.Sync(string(s.run), filepath.Dir(string(s.run))); err != nil {
		return err
	}
	output, pipe, err := s.run.captureOutput()
	if err != nil {
		return err
	}
	defer unix.Close(pipe)
	s.output = output
	s.program, err = syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, uintptr(pipe), uintptr(pipe)},
		Sys: &syscall.SysProcAttr{Setpgid: true}, // so that a script's "kill 0" spares us
	})
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOEXEC):
		return fmt.Errorf("%s: %w; check that it exists, that its #! line names an installed program, and that its lines end in LF, not CRLF", path, err)
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("%s: %w; check its mode, and that its file system is not mounted noexec", path, err)
	}
	return err
}

// reap collects the dead, and reports whether any child is left.
func (s *supervisor) reap() bool {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			return false
		case pid == 0:
			return true
		case pid != s.program:
		case status.Exited() && status.ExitStatus() == 0:
			s.settle("")
		case s.shuttingDown:
			s.release()
		case status.Signaled():
			s.settle("was killed by " + unix.SignalName(status.Signal()))
		default:
			s.settle(fmt.Sprintf("failed with exit status %d", status.ExitStatus()))
		}
	}
}

// settle stores the program's first result. If the disk does not take it, the
// agent that awaits it still gets it.
func (s *supervisor) settle(failure string) {
	if s.running == nil {
		return
	}
	s.output.flush()
	if err := durable.WriteFile(s.run.path(resultFile), []byte(failure), 0o600); err != nil {
		fmt.Fprintf(os.Stderr, "%s: store the result: %v\n", ProcessName, err)
		_, _ = s.running.WriteString(failure + "\n") // it is open for reading too, and has room
	}
	s.release()
}

// release wakes whoever awaits the result.
func (s *supervisor) release() {
	if s.running != nil {
		s.output.flush()
		s.running.Close()
		s.running = nil
	}
}

func (s *supervisor) end() {
	if s.ending == 0 {
		s.ending, s.graceEnd = unix.SIGTERM, time.After(grace)
	}
}

// signalTree runs again whenever a child dies. What a round misses becomes a
// child in its turn, so nothing escapes by forking.
func (s *supervisor) signalTree() {
	if s.ending == 0 {
		return
	}
	tree, err := proc.Descendants(os.Getpid())
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", ProcessName, err)
	}
	for _, p := range tree {
		if s.ending == unix.SIGKILL || !s.termed[p.ID] {
			s.termed[p.ID] = true
			p.Signal(s.ending)
		}
	}
}
