// Package boot is the agent as the only program of a booted medium.
//
// PID 1 does little, since the kernel panics if it ends. A child does the work,
// so that a crash too is shown on the console, and ends in a reboot.
package boot

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/medium/drivers"
	"github.com/hostlease/hostlease/lease"
)

// The files of a medium.
const (
	Program    = "/init"
	TicketFile = "/ticket.json"
	// ManualFile marks a medium that nothing will eject.
	ManualFile = "/manual"
)

const (
	workerName = "hostlease-install"
	// modprobe is a link to Program, by which the kernel asks for a module.
	modprobe = "/hostlease-modprobe"

	// A failure stays on the console for so long. A person needs longer than a BMC's log.
	showFailure, showManualFailure = 10 * time.Second, time.Minute
)

// Install writes the server's system, once it has its drivers and its network.
type Install func(ctx context.Context, root string, t lease.Ticket, log *slog.Logger) error

// IsHelper reports whether this process is one of a booted medium's.
func IsHelper() bool {
	switch name := os.Args[0]; {
	case name == Program && os.Getpid() == 1, name == workerName && os.Getppid() == 1, name == modprobe:
		return exists(TicketFile)
	}
	return false
}

// RunHelper does the work of a process for which IsHelper holds.
func RunHelper(install Install) error {
	if os.Args[0] == Program {
		return supervise()
	}
	loader, err := drivers.NewLoader()
	if err != nil {
		return err
	}
	if os.Args[0] == modprobe {
		return loader.Load(os.Args[len(os.Args)-1])
	}
	return work(loader, install)
}

// supervise returns only if the server can neither reboot nor power off.
func supervise() error {
	err := mountAll()
	out := openConsole()
	if err == nil {
		err = runWorker(out)
	}
	next, words, pause := unix.LINUX_REBOOT_CMD_RESTART, "Rebooting", showFailure
	if err != nil {
		if exists(ManualFile) {
			next, words, pause = unix.LINUX_REBOOT_CMD_POWER_OFF, "Powering off", showManualFailure
		}
		out.show(fmt.Sprintf("The installation failed (%v). %s in %.0f s.", err, words, pause.Seconds()))
		time.Sleep(pause)
	}
	unix.Sync()
	return unix.Reboot(next)
}

func mountAll() error {
	for _, m := range []struct{ kind, at, options string }{
		{"devtmpfs", "/dev", ""}, {"proc", "/proc", ""}, {"sysfs", "/sys", ""},
		{"tmpfs", "/run", "size=90%"}, {"tmpfs", "/tmp", "size=90%"},
	} {
		if err := cmp.Or(os.MkdirAll(m.at, 0o755), unix.Mount(m.kind, m.at, m.kind, 0, m.options)); err != nil {
			return fmt.Errorf("mount %s: %w", m.at, err)
		}
	}
	return nil
}

func runWorker(out console) error {
	worker := &exec.Cmd{Path: Program, Args: []string{workerName}}
	output, err := worker.StdoutPipe()
	worker.Stderr = worker.Stdout
	if err = cmp.Or(err, worker.Start()); err != nil {
		return err
	}
	for lines := bufio.NewReader(output); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return worker.Wait()
		}
		out.show(string(line))
	}
}

func work(loader *drivers.Loader, install Install) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	slog.SetDefault(log)
	text, err := os.ReadFile(TicketFile)
	if err != nil {
		return err
	}
	ticket, err := lease.ParseTicket(text)
	if err != nil {
		return err
	}
	log.Info("Loading drivers", "host", ticket.Host)
	if err := cmp.Or(os.Symlink(Program, modprobe), os.WriteFile("/proc/sys/kernel/modprobe", []byte(modprobe), 0)); err != nil {
		return err
	}
	// sd_mod is for a disk that appears only after the devices have settled.
	if err := loader.Load(append(NetworkDrivers(ticket.Network), "efivarfs", "loop", "sd_mod")...); err != nil {
		return err
	}
	if err := unix.Mount("efivarfs", "/sys/firmware/efi/efivars", "efivarfs", 0, ""); err != nil {
		log.Warn("The firmware's variables are out of reach", "error", err)
	}
	ctx := context.Background()
	loader.Settle(ctx, log)
	if err := connect(ctx, "/", ticket, log); err != nil {
		return fmt.Errorf("set up the network: %w", err)
	}
	return install(ctx, "/", ticket, log)
}

// withoutTime leaves the time to the kernel's log.
func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// console writes through the kernel's log, which reaches the screen and the serial port alike.
type console struct{ io.Writer }

func openConsole() console {
	if kernelLog, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0); err == nil {
		return console{kernelLog}
	}
	return console{os.Stdout}
}

func (c console) show(line string) {
	const maxRunes = 200 // the kernel refuses a record of about 1000 bytes
	for part := range slices.Chunk([]rune(lease.PrintableLines(line)), maxRunes) {
		fmt.Fprintf(c, "<2>hostlease: %s\n", string(part)) // a level that "quiet" shows
	}
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
