package reinstall

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
)

const (
	// freeLimit lets the old system come back from a mount that hangs.
	freeLimit = 3 * time.Minute
	// A disk that is half written has nothing to lose by another try.
	writeTries = 3

	firmware efi.Variables = efi.Folder
)

// IsShutdownTask reports whether this process is a child of [EndShutdown].
func IsShutdownTask() bool { return os.Getppid() == 1 && exists("/"+planFile) }

// EndShutdown is PID 1, in a root that holds only what was staged. It never returns.
func EndShutdown(verb string) {
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_CAD_OFF)                  // Ctrl-Alt-Del must not cut the write short
	_ = os.WriteFile("/proc/sys/kernel/panic", []byte("10"), 0o644) // if PID 1 dies all the same, the host restarts
	progress := make(heartbeat, 1)
	go progress.guard(verb)
	_ = unix.Kill(-1, unix.SIGKILL) // systemd spares storage daemons
	_ = unix.Mount("efivarfs", efi.Folder, "efivarfs", 0, "")

	if p, err := readOrder(); err != nil || verb != "reboot" {
		say("this %s is not the agent's own, so nothing is written", verb)
		_ = unmountTask.run(freeLimit, progress) // systemd has made it all read-only
	} else if p.retires() {
		verb = retire(progress)
	} else if err := carryOut(progress); err != nil {
		say("%v", err)
		_ = firmware.LeaveNote(err.Error()) // a BIOS keeps none
	}
	for ; ; time.Sleep(time.Second) {
		_ = unix.Reboot(cmp.Or(map[string]int{"poweroff": unix.LINUX_REBOOT_CMD_POWER_OFF, "halt": unix.LINUX_REBOOT_CMD_HALT}[verb], unix.LINUX_REBOOT_CMD_RESTART))
	}
}

func say(format string, args ...any) { fmt.Printf("hostlease: "+format+"\n", args...) }

func readOrder() (plan, error) {
	p, err := readPlan("/" + orderFile)
	if err == nil && sinceBoot() > p.Lapses {
		err = errors.New("the order has lapsed")
	}
	return p, err
}

func carryOut(progress heartbeat) error {
	if err := freeTask.run(freeLimit, progress); err != nil {
		return fmt.Errorf("the disk could not be freed: %w", err)
	}
	say("writing the image; do not cut the power")
	var first error // a child that hangs keeps the disk from the later tries
	for range writeTries {
		err := writeTask.run(stallLimit, progress)
		if err == nil {
			say("the image is written; erasing the rest, which may take hours")
			return eraseTask.run(stallLimit, progress)
		}
		say("%v", err)
		first = cmp.Or(first, err)
	}
	return first
}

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

func (t task) run(limit time.Duration, progress heartbeat) error {
	return supervise(&exec.Cmd{Path: ShutdownProgram, Args: []string{string(t)}, Stdin: os.Stdin, Stderr: os.Stderr}, limit, progress)
}

// RunTask is such a child, by its argv[0].
func RunTask(name string) error {
	t := task(name)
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
	case t == retireTask:
		return p.eraseSecurely(progress)
	case t == eraseTask:
		return p.erase(progress)
	}
	return fmt.Errorf("%s is no task", t)
}
