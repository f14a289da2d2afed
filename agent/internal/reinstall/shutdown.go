package reinstall

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/efi"
)

// task is work that PID 1 leaves to a child, whose crash it survives.
type task string

const (
	unmountTask task = "hostlease-unmount"
	freeTask    task = "hostlease-free-disk"
	writeTask   task = "hostlease-write-disk"

	// freeLimit lets the old system come back from a mount that hangs.
	freeLimit = 3 * time.Minute
	// A disk that is half written has nothing to lose by another try.
	writeTries = 3

	firmware efi.Variables = efi.Folder
)

// Taking over in init lets any program that links this package end a shutdown.
func init() {
	switch {
	case len(os.Args) > 1 && os.Args[0] == shutdownProgram && os.Getpid() == 1:
		endShutdown(os.Args[1])
	case len(os.Args) == 1 && os.Getppid() == 1 && exists("/"+planFile):
		if err := task(os.Args[0]).do(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// endShutdown is PID 1, in a root that holds only what was staged. It never returns.
func endShutdown(verb string) {
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_CAD_OFF)                  // Ctrl-Alt-Del must not cut the write short
	_ = os.WriteFile("/proc/sys/kernel/panic", []byte("10"), 0o644) // if PID 1 dies all the same, the host restarts
	watchdog, _ := os.OpenFile("/dev/watchdog0", os.O_WRONLY, 0)    // systemd has left it running, if there is one
	go func() {
		for ; watchdog != nil; time.Sleep(time.Second) {
			_, _ = watchdog.Write([]byte{0})
		}
	}()
	_ = unix.Kill(-1, unix.SIGKILL) // systemd spares storage daemons
	_ = unix.Mount("efivarfs", efi.Folder, "efivarfs", 0, "")

	if _, err := readOrder(); err != nil || verb != "reboot" {
		say("this %s is not the agent's own, so nothing is written", verb)
		_ = unmountTask.run(time.After(freeLimit)) // systemd has made it all read-only
	} else if err := carryOut(); err != nil {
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

func carryOut() (err error) {
	if err := freeTask.run(time.After(freeLimit)); err != nil {
		return fmt.Errorf("the disk could not be freed: %w", err)
	}
	say("writing the image; do not cut the power")
	for range writeTries {
		if err = writeTask.run(nil); err == nil {
			say("the image is written")
			return nil
		}
	}
	return err
}

// run does not wait past the limit, even for a child that cannot be killed.
func (t task) run(limit <-chan time.Time) error {
	var reason bytes.Buffer
	child := exec.Cmd{Path: shutdownProgram, Args: []string{string(t)}, Stdin: os.Stdin, Stdout: &reason, Stderr: os.Stderr}
	done := make(chan error, 1)
	go func() { done <- child.Run() }()
	select {
	case <-limit:
		return fmt.Errorf("no end after %s", freeLimit)
	case err := <-done:
		if err != nil {
			return errors.New(cmp.Or(strings.TrimSpace(reason.String()), err.Error()))
		}
		return nil
	}
}

func (t task) do() error {
	defer unix.Sync()
	if t == unmountTask {
		return unmountOld()
	}
	// PID 1 has judged the order's age, which must not end a later try.
	switch p, err := readPlan("/" + orderFile); {
	case err != nil:
		return err
	case t == freeTask:
		return p.Disk.free()
	case t == writeTask:
		return p.write("/"+rawFile, firmware)
	}
	return fmt.Errorf("%s is no task", t)
}
