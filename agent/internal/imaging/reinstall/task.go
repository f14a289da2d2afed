package reinstall

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// task is work that PID 1 leaves to a child, whose crash or hang it survives.
type task string

const (
	unmountTask task = "hostlease-unmount"
	freeTask    task = "hostlease-free-disk"
	writeTask   task = "hostlease-write-disk"
	eraseTask   task = "hostlease-erase-disk"

	// progressFD is the pipe to which a child writes a byte for each step.
	progressFD = 3
)

func (t task) run(limit time.Duration, progress pulse) error {
	return supervise(&exec.Cmd{Path: shutdownProgram, Args: []string{string(t)}, Stdin: os.Stdin, Stderr: os.Stderr}, limit, progress)
}

// supervise gives up on a child that makes no progress for limit, even if it cannot be killed.
func supervise(child *exec.Cmd, limit time.Duration, progress pulse) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	var reason bytes.Buffer
	child.Stdout, child.ExtraFiles = &reason, []*os.File{writer}
	progress.beat()
	err = child.Start()
	writer.Close()
	if err != nil {
		return err
	}
	defer child.Process.Kill() //nolint:errcheck // mostly it has ended
	own, done := make(pulse, 1), make(chan error, 1)
	go func() {
		for step := make([]byte, 1); ; own.beat() {
			if _, err := reader.Read(step); err != nil {
				break
			}
		}
		err := child.Wait()
		if err != nil {
			err = errors.New(cmp.Or(strings.TrimSpace(reason.String()), err.Error()))
		}
		done <- err
	}()
	return own.await(done, limit, progress)
}

func (t task) do() error {
	defer unix.Sync()
	if t == unmountTask {
		return unmountOld()
	}
	progress := func() { _, _ = unix.Write(progressFD, []byte{0}) } // PID 1 may have stopped listening
	// PID 1 has judged the order's age, which must not end a later try.
	switch p, err := readPlan("/" + orderFile); {
	case err != nil:
		return err
	case t == freeTask:
		return p.disks().free()
	case t == writeTask:
		return p.write("/"+rawFile, firmware, progress)
	case t == eraseTask:
		return p.erase(progress)
	}
	return fmt.Errorf("%s is no task", t)
}
