package reinstall

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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
	progress := make(pulse, 1)
	go progress.guard(verb)
	_ = unix.Kill(-1, unix.SIGKILL) // systemd spares storage daemons
	_ = unix.Mount("efivarfs", efi.Folder, "efivarfs", 0, "")

	if _, err := readOrder(); err != nil || verb != "reboot" {
		say("this %s is not the agent's own, so nothing is written", verb)
		_ = unmountTask.run(freeLimit, progress) // systemd has made it all read-only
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

func carryOut(progress pulse) error {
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
