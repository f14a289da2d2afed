package reinstall

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/systemd"
)

const (
	// systemd makes pivotFolder its root at the end of a shutdown, if ShutdownProgram is in it.
	pivotFolder     = "/run/initramfs"
	ShutdownProgram = "/shutdown"
	ownProgram      = "/proc/self/exe"

	requestLimit = time.Minute
	// shutdownLimit is how long systemd has to get as far as stopping the agent.
	shutdownLimit = 10 * time.Minute
)

var linkedStatically = sync.OnceValue(func() bool {
	program, err := elf.Open(ownProgram)
	if err != nil {
		return false
	}
	defer program.Close()
	return !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
})

// checkSystem returns why the shutdown would never reach this program.
func (t Target) checkSystem() error {
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	systemds, _ := os.Readlink("/proc/1/ns/mnt")
	switch {
	case t.fromMedium:
		return t.checkFirmware()
	case !exists("/run/systemd/system") || exists("/run/systemd/container"):
		return errors.New("an image needs a host that systemd runs, not a container; remove image.disk")
	case ours != systemds:
		return errors.New("the agent's mounts are hidden from systemd; run it as root, without sandboxing such as PrivateTmp")
	case !linkedStatically():
		return errors.New("this agent needs the old system's libraries; install the package, or build it with CGO_ENABLED=0")
	}
	return t.checkFirmware()
}

func (t Target) checkFirmware() error {
	if t.firmware().Present() && t.firmware().Writable() != nil {
		return fmt.Errorf("UEFI's boot order cannot be changed (%w); mount efivarfs read-write, and on a real-time kernel boot with efi=runtime", t.firmware().Writable())
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Reboot restarts the host into the staged image. On a real host it returns
// only if that fails, or if ctx ends, as it does when the shutdown stops the agent.
func (t Target) Reboot(ctx context.Context) error {
	p, err := readPlan(t.staged(planFile))
	if err != nil {
		return err
	}
	found, err := t.findDisks()
	if err == nil && !slices.Equal(found, p.disks()) {
		err = errors.New("image.disk or image.wipeDisks has come to mean other disks since the download")
	}
	if err = cmp.Or(err, found.checkClaims(), ctx.Err()); err != nil {
		return err
	}
	if err := p.markUnerased(t.staged(rawFile)); err != nil {
		return err
	}
	return t.medium.install(ctx, t, p)
}

func (devices) install(ctx context.Context, t Target, p plan) error {
	t.Declined() // an old note is not this reboot's
	if err := arm(ctx, p); err != nil {
		return errors.Join(err, t.Disarm())
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(shutdownLimit):
		return errors.Join(fmt.Errorf("the host is still up %s after its reboot began; see 'systemctl list-jobs'", shutdownLimit), t.Disarm())
	}
}

func arm(ctx context.Context, p plan) error {
	// Open from before the shutdown begins, which unmounts the folder.
	staging, err := os.OpenRoot(stagingFolder)
	if err != nil {
		return err
	}
	defer staging.Close()
	if err := installProgram(staging); err != nil {
		return fmt.Errorf("put the agent in %s: %w", pivotFolder, err)
	}
	// The shutdown ends ctx, maybe before systemd's answer is here.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestLimit)
	defer cancel()
	if err := systemd.Local.Reboot(ctx); err != nil {
		return fmt.Errorf("reboot: %w; see 'systemctl list-jobs'", err)
	}
	p.Lapses = sinceBoot() + orderLife
	return staging.WriteFile(orderFile, p.encode(), 0o600)
}

// installProgram covers what pivotFolder held, so dracut finds no mark that
// asks for its own shutdown image. It is read-only, so that nothing else that
// runs at shutdown can replace the program.
func installProgram(staging *os.Root) error {
	program, err := os.ReadFile(ownProgram)
	if err != nil {
		return err
	}
	err = staging.WriteFile(filepath.Base(ShutdownProgram), program, 0o700)
	for _, folder := range []string{"dev", "proc", "sys", "run", "oldroot"} {
		err = cmp.Or(err, staging.MkdirAll(folder, 0o755))
	}
	if err = cmp.Or(err, os.MkdirAll(pivotFolder, 0o755)); err != nil {
		return err
	}
	// SELinux lets systemd run a program only if it is labelled as one.
	label := make([]byte, 256)
	if n, err := unix.Getxattr(ownProgram, "security.selinux", label); err == nil {
		_ = unix.Setxattr(stagingFolder+ShutdownProgram, "security.selinux", label[:n], 0) // at worst the old system boots
	}
	if err := unix.Mount(stagingFolder, pivotFolder, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", pivotFolder, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

// Disarm leaves the next shutdown to the old system.
func (t Target) Disarm() error { return t.config.System().Do(t.disarm) }

func (t Target) disarm() error {
	if err := os.RemoveAll(t.staged(orderFile)); err != nil {
		return err
	}
	for exists(filepath.Join(pivotFolder, planFile)) {
		if err := unix.Unmount(pivotFolder, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount %s: %w", pivotFolder, err)
		}
	}
	return nil
}
