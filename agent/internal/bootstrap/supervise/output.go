package supervise

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lease"
)

// withOutput adds the end of the run's output, if there is any.
func (r run) withOutput(failure error) error {
	_, output, err := r.output(lease.TailContext)
	tail := lease.Tail(output)
	switch {
	case err != nil:
		return fmt.Errorf("%w; its output cannot be read: %w", failure, err)
	case tail == "":
		return fmt.Errorf("%w, and printed nothing", failure)
	}
	return fmt.Errorf("%w; its output ends:\n%s", failure, tail)
}

// outputBytes bounds each of a run's two output files, and its pipe.
const outputBytes = 1 << 20

// capture moves a run's output from its pipe into its files.
type capture struct {
	run  run
	pipe int

	mu     sync.Mutex
	buffer [64 << 10]byte
}

// captureOutput also returns the program's end of the pipe. That is open for
// reading too, so a daemon gets no SIGPIPE if the supervisor is killed.
func (r run) captureOutput() (_ *capture, programs int, err error) {
	c, path := &capture{run: r}, r.path(outputPipe)
	if err = unix.Mkfifo(path, 0o600); err == nil {
		c.pipe, err = unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	}
	if err == nil {
		programs, err = unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("make %s: %w", path, err)
	}
	_, _ = unix.FcntlInt(uintptr(c.pipe), unix.F_SETPIPE_SZ, outputBytes) // a smaller one works too
	listening := make(chan struct{})
	go func() {
		close(listening)
		for {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(c.pipe), Events: unix.POLLIN}}, -1) // a signal only makes it look early
			c.flush()
		}
	}()
	<-listening // what waits in the pipe is lost if all are killed
	return c, programs, nil
}

// flush stores all that was printed before the call. It does nothing on nil.
func (c *capture) flush() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	drain(c.pipe, c.buffer[:], c.run.store)
}

// drain reads at most a pipeful, so it ends however fast the writer is.
func drain(pipe int, buffer []byte, take func([]byte)) {
	for left := outputBytes; left > 0; {
		n, _ := unix.Read(pipe, buffer)
		if n <= 0 {
			return
		}
		take(buffer[:n])
		left -= n
	}
}

// store drops what the disk does not take: the program must not wait for room.
func (r run) store(output []byte) {
	path := r.path(outputFile)
	if info, err := os.Stat(path); err == nil && info.Size()+int64(len(output)) > outputBytes && r.rotate(info) != nil {
		return
	}
	if file, err := r.openOutput(); err == nil {
		_, _ = file.Write(output)
		file.Close()
	}
}

func (r run) openOutput() (*os.File, error) {
	return os.OpenFile(r.path(outputFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// DiscardOrphanedOutput empties the pipes of the runs whose supervisor was
// killed. Call it now and then, or their daemons come to wait on a full pipe.
func (r Runs) DiscardOrphanedOutput() {
	entries, _ := os.ReadDir(string(r)) // without the folder there is no pipe to reach
	for _, entry := range entries {
		run := r.named(Name(entry.Name()))
		if run.supervised() {
			continue
		}
		if pipe, err := run.peek(outputPipe); err == nil {
			drain(pipe, make([]byte, 64<<10), func([]byte) {})
			unix.Close(pipe)
		}
	}
}

// supervised is false only if alivePipe is known to have no writer.
func (r run) supervised() bool {
	pipe, err := r.peek(alivePipe)
	if err != nil {
		return true
	}
	defer unix.Close(pipe)
	_, err = unix.Read(pipe, make([]byte, 1))
	return errors.Is(err, unix.EAGAIN)
}

// peek opens a pipe for reads that never wait.
func (r run) peek(pipe string) (int, error) {
	return unix.Open(r.path(pipe), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
}
