package reinstall

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

const (
	// A disk that does not get through stepBytes in stallLimit counts as hung. That is
	// under 1 MiB a second, and longer than the kernel takes to reset a controller.
	stepBytes  = 256 << 20
	stallLimit = 5 * time.Minute
	// starveLimit gives PID 1 the time to deal with a stall itself.
	starveLimit = stallLimit + time.Minute
)

// steps cuts ranges into the units of progress. Sync each, or the last one waits for all.
func steps(ranges []image.Range) iter.Seq[image.Range] {
	return func(yield func(image.Range) bool) {
		for _, r := range ranges {
			for at, end := r.Offset, r.Offset+r.Length; at < end; at += stepBytes {
				if !yield(image.Range{Offset: at, Length: min(stepBytes, end-at)}) {
					return
				}
			}
		}
	}
}

// heartbeat carries signs of progress to one listener. It needs room for one.
type heartbeat chan struct{}

func (p heartbeat) beat() {
	select {
	case p <- struct{}{}:
	default:
	}
}

// await returns what done brings, unless the heartbeat stops for longer than limit. It passes each beat on.
func (p heartbeat) await(done <-chan error, limit time.Duration, next heartbeat) error {
	for {
		select {
		case err := <-done:
			return err
		case <-p:
			next.beat()
		case <-time.After(limit):
			return fmt.Errorf("no progress for %s; the disk or its controller may be failing", limit)
		}
	}
}

// feed keeps a watchdog quiet until the heartbeat has stopped for starveLimit.
func (p heartbeat) feed(watchdog io.Writer) {
	for last := time.Now(); time.Since(last) < starveLimit; {
		select {
		case <-p:
			last = time.Now()
		case <-time.After(time.Second):
		}
		_, _ = watchdog.Write([]byte{0}) // the host may have none
	}
}

// guard restarts a host whose shutdown hangs. Even reboot(2) waits for the disks.
func (p heartbeat) guard(verb string) {
	watchdog, _ := os.OpenFile("/dev/watchdog0", os.O_WRONLY, 0) // systemd has left it running, if there is one
	p.feed(watchdog)
	if verb == "reboot" {
		_ = os.WriteFile("/proc/sysrq-trigger", []byte("b"), 0o200) // without it, the watchdog's time runs out
	}
}

// supervise gives up on a child that makes no progress for limit, even if it cannot be killed.
func supervise(child *exec.Cmd, limit time.Duration, progress heartbeat) error {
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
	own, done := make(heartbeat, 1), make(chan error, 1)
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
