// Package supervise runs programs so that they outlive the agent, and can still
// be awaited and ended, with all that they started, by the next one.
//
// Each run has a folder and a supervisor: this same executable, started again
// as a child subreaper in its own session. The two sides talk through named
// pipes in that folder. A pipe is open for exactly as long as its supervisor
// lives, so no process ID is stored, and none can be mistaken after a reboot.
package supervise

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/systemd"
)

// The files of a run.
const (
	runningPipe     = "running" // held open until there is a result; carries one that cannot be stored
	alivePipe       = "alive"   // held open until the supervisor exits
	stopPipe        = "stop"    // a byte here ends the whole tree
	outputPipe      = "printed" // carries the program's output to the supervisor
	outputFile      = "output"
	olderOutputFile = "output.1"
	rotatedFile     = "rotated" // says where olderOutputFile ends in all that was printed
	unitFile        = "unit"    // names the run's scope, if it is to have one
	startedFile     = "started" // synced before the program starts
	resultFile      = "result"  // why the program failed; empty if it succeeded
	endedFile       = "ended"   // the supervisor saw its last descendant go
)

// pipes are handed to the supervisor in this order, from descriptor 3.
var pipes = []string{runningPipe, alivePipe, stopPipe}

const (
	stopLimit = 15 * time.Second
	// maxStarts keeps a program that kills its supervisor from running for ever.
	maxStarts = 3
)

// ErrCutShort means that a program was started and left no result.
var ErrCutShort = errors.New("was cut short, as by a reboot, and left no result")

// Name names a run. It must be unique on the machine, and fit for a file name.
type Name string

// Program is what to run.
type Program struct {
	Path string
	// Args start with the program's name. Without any, that is Path.
	Args []string
	Dir  string
	Env  []string
	// Limit, unless zero, is when the program and its descendants are ended.
	Limit time.Duration
	// Repeatable lets the program start again if it was cut short.
	Repeatable bool
	// OwnUnit puts the run into a transient unit, where systemd runs.
	OwnUnit bool
}

// Runs is the folder that holds the runs.
type Runs string

func (r Runs) named(name Name) run { return run(filepath.Join(string(r), string(name))) }

// Run starts the program, unless this run has started before, and returns its
// result. An error reads on from the program's name, and its further lines
// are the end of the output. When ctx ends, the program goes on.
func (r Runs) Run(ctx context.Context, name Name, p Program) error {
	run := r.named(name)
	for starts := 0; ; starts++ {
		told, err := run.awaitClosed(ctx, runningPipe)
		if err != nil {
			return fmt.Errorf("could not be awaited: %w", err)
		}
		failure, unstored := bytes.CutSuffix(told, []byte("\n"))
		if !unstored {
			failure, err = os.ReadFile(run.path(resultFile))
		}
		switch {
		case err == nil && len(failure) == 0:
			return nil
		case err == nil:
			return run.withOutput(errors.New(string(failure)))
		case !errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("left a result that cannot be read: %w", err)
		case starts == maxStarts, !p.Repeatable && !run.lacks(startedFile):
			return run.withOutput(ErrCutShort)
		}
		if err := run.endLostStart(ctx, p.Repeatable); err != nil {
			return err
		}
		reader, err := run.startAfresh(ctx, p)
		if err != nil {
			return fmt.Errorf("could not start: %w", err)
		}
		defer reader.Close()
	}
}

// EndAll ends every process of every run but the spared one, and forgets them.
func (r Runs) EndAll(ctx context.Context, spare Name) error {
	entries, err := os.ReadDir(string(r))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var group errgroup.Group
	for _, entry := range entries {
		if name := Name(entry.Name()); name != spare {
			group.Go(func() error { return r.End(ctx, name) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// The folders are no proof that nothing else runs: anyone with root can remove them.
	ctx, cancel := withStopLimit(ctx, string(r))
	defer cancel()
	return killStrays(ctx, func(other run) bool {
		return filepath.Dir(string(other)) == filepath.Clean(string(r)) && other != r.named(spare)
	})
}

// End ends every process of a run, if there is one, and forgets it.
func (r Runs) End(ctx context.Context, name Name) error { return r.named(name).remove(ctx) }

// run is the folder of one run.
type run string

func (r run) path(file string) string { return filepath.Join(string(r), file) }

// lacks is true only if the file is known not to exist.
func (r run) lacks(file string) bool {
	_, err := os.Lstat(r.path(file))
	return errors.Is(err, fs.ErrNotExist)
}

// startAfresh leaves a folder that is only reserved, which must outlast a crash.
func (r run) startAfresh(ctx context.Context, p Program) (*os.File, error) {
	if entries, err := os.ReadDir(string(r)); err != nil || len(entries) > 0 {
		if err := r.remove(ctx); err != nil {
			return nil, err
		}
	}
	return r.start(p)
}

// start opens the pipes before the supervisor exists, so that there is no
// moment at which one runs unseen. It returns a reader of runningPipe, since a
// pipe that nobody has open forgets what it was told.
func (r run) start(p Program) (*os.File, error) {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	output, err := r.openOutput() // for the supervisor's own complaints
	if err != nil {
		return nil, err
	}
	defer output.Close()
	if p.OwnUnit {
		// Not synced: no scope outlasts a reboot. Random: the last try's may linger.
		unit := fmt.Sprintf("hostlease-%s-%.6s.scope", filepath.Base(string(r)), rand.Text())
		if err := os.WriteFile(r.path(unitFile), []byte(unit), 0o600); err != nil {
			return nil, err
		}
	}
	if len(p.Args) == 0 {
		p.Args = []string{p.Path}
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{ProcessName, string(r), p.Limit.String(), p.Path}, p.Args...),
		Dir: p.Dir, Env: p.Env, Stdout: output, Stderr: output,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	cmd.Env = append(cmd.Environ(), r.mark())
	for _, name := range pipes {
		if err := unix.Mkfifo(r.path(name), 0o600); err != nil {
			return nil, fmt.Errorf("make %s: %w", r.path(name), err)
		}
		pipe, err := os.OpenFile(r.path(name), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, pipe)
	}
	reader, err := r.listen(runningPipe)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		reader.Close()
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // only reaps it: the result is in the folder
	return reader, nil
}

func (r run) listen(pipe string) (*os.File, error) {
	return os.OpenFile(r.path(pipe), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// awaitClosed returns what the pipe was told, once no supervisor holds it.
func (r run) awaitClosed(ctx context.Context, name string) ([]byte, error) {
	pipe, err := r.listen(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	defer pipe.Close()
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	told, err := io.ReadAll(pipe)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return told, err
}

func withStopLimit(ctx context.Context, folder string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, stopLimit, fmt.Errorf(
		"processes of %s outlived SIGKILL; look for a hung disk or mount, or reboot the host", folder))
}

func (r run) is(other run) bool { return r == other }

// endLostStart keeps a program whose folder was removed from running twice at
// once, or again if it must not. Its error reads on from the program's name.
func (r run) endLostStart(ctx context.Context, repeatable bool) error {
	if !r.lacks(alivePipe) {
		return nil
	}
	found, err := findStrays(r.is, map[int]bool{})
	switch {
	case err != nil:
	case found.none():
		return nil
	case !repeatable:
		return fmt.Errorf("was started, but its result is lost, since %s was removed", r)
	default:
		ctx, cancel := withStopLimit(ctx, string(r))
		defer cancel()
		err = killStrays(ctx, r.is)
	}
	if err != nil {
		return fmt.Errorf("could not start: %w", err)
	}
	return nil
}

func (r run) remove(ctx context.Context) error {
	ctx, cancel := withStopLimit(ctx, string(r))
	defer cancel()
	if pipe, err := os.OpenFile(r.path(stopPipe), os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
		_, _ = pipe.Write([]byte{0}) // fails only if the supervisor has just gone
		pipe.Close()
	}
	if _, err := r.awaitClosed(ctx, alivePipe); err != nil {
		return err
	}
	if !r.lacks(startedFile) && r.lacks(endedFile) {
		if err := errors.Join(killStrays(ctx, r.is), r.onUnit(ctx, systemd.Local.EndScope)); err != nil {
			return err
		}
	}
	return os.RemoveAll(string(r))
}

// onUnit does nothing if the run has no unit.
func (r run) onUnit(ctx context.Context, do func(ctx context.Context, unit string) error) error {
	unit, err := os.ReadFile(r.path(unitFile))
	if len(unit) > 0 {
		return do(ctx, string(unit))
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// mark is in the environment of the run's processes, its supervisor too. It finds them
// if that was killed, or the folder removed. The path keeps a copied folder from claiming them.
func (r run) mark() string { return markPrefix + string(r) }

const markPrefix = "HOSTLEASE_RUN="
