// Package reinstall replaces the system that the agent runs on.
//
// Stage and Seed build the new disk in memory, and change nothing else. Reboot
// hands it to a copy of this program that systemd starts as the last step of
// its shutdown. That copy writes only if it finds an order, and an order exists
// only once systemd has accepted this agent's own request to reboot.
//
// Under a test root the disk is a regular file there, which Reboot writes at once.
package reinstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/lease"
)

const (
	// stagingFolder gets a tmpfs of its own: /run is small, and runs no programs.
	stagingFolder = "/run/hostlease-image"
	rawFile       = "disk.raw"

	// Of the available memory, spareMemory stays with the old system and the
	// agent, and ownMemory holds the first-boot data and this program's copy.
	spareMemory = 256 << 20
	ownMemory   = 96 << 20
)

// Target is a host's image.disk, with its image.wipeDisks.
type Target struct {
	config *config.Config
	medium medium
	// fromMedium says that this program runs from a boot medium, and no system from the disk.
	fromMedium bool
}

// medium is what the disks are: block devices, or files under a test root.
type medium interface {
	// find returns an error that reads on from the path.
	find(path string) (disk, error)
	systemDisks(Target) (disks, error)
	install(context.Context, Target, plan) error
}

// For returns the target that a config names.
func For(c *config.Config) Target {
	return Target{config: c, medium: system.Pick[medium](c.System(), devices{}, plainFiles{c})}
}

func (t Target) staged(name string) string { return filepath.Join(t.config.Root, stagingFolder, name) }

func (t Target) firmware() efi.Variables {
	return efi.Variables(filepath.Join(t.config.Root, efi.Folder))
}

// Room returns what the host has for an image, or why it takes none.
func (t Target) Room() (lease.Room, error) {
	found, limits, err := t.survey()
	if err = cmp.Or(err, firstboot.CheckHost(t.config)); err != nil {
		return lease.Room{}, err
	}
	room := lease.Room{DiskBytes: limits.Disk, MemoryBytes: limits.Memory}
	for _, d := range found {
		if t.config.Image.Erase != config.QuickErase {
			room.EraseSeconds = max(room.EraseSeconds, int64(d.eraseTime().Seconds()))
		}
	}
	return room, nil
}

func (t Target) survey() (disks, image.Limits, error) {
	d, err := t.findDisks()
	if err == nil {
		err = t.config.System().Do(t.checkSystem)
	}
	if err != nil {
		return d, image.Limits{}, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return d, image.Limits{}, err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return d, image.Limits{}, err
	}
	limits := image.Limits{Disk: d[0].Bytes - bootdisk.Overhead, Memory: int64(*memory.MemAvailableBytes) - spareMemory - ownMemory}
	switch {
	case limits.Disk <= 0:
		err = fmt.Errorf("image.disk has only %d MiB; name the system's disk", d[0].Bytes>>20)
	case limits.Memory <= 0:
		err = fmt.Errorf("only %d MiB of memory are available; stop what uses it", *memory.MemAvailableBytes>>20)
	}
	return d, limits, err
}

// Stage downloads and checks an image, in place of any that is staged.
func (t Target) Stage(ctx context.Context, src image.Source, format lease.Format, progress image.Progress) error {
	if err := t.Unstage(); err != nil {
		return err
	}
	d, limits, err := t.survey()
	if err == nil {
		err = d.checkClaims()
	}
	if err == nil {
		err = t.makeStaging(limits.Memory + ownMemory)
	}
	if err != nil {
		return err
	}
	raw, err := os.OpenFile(t.staged(rawFile), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer raw.Close()
	if err := image.Stage(ctx, src, raw, limits, progress); err != nil {
		return err
	}
	firmware := t.firmware()
	layout, err := bootdisk.Prepare(ctx, raw, bootdisk.Host{
		DiskBytes: d[0].Bytes, SectorBytes: d[0].SectorBytes,
		UEFI: firmware.Present(), SecureBoot: firmware.SecureBoot(), Trusted: firmware.SignatureDB(),
	}, format)
	if err != nil {
		return err
	}
	p := plan{Version: planVersion, Disk: d[0], Others: d[1:], Erase: t.config.Image.Erase, Layout: layout}
	return os.WriteFile(t.staged(planFile), p.encode(), 0o600)
}

func (t Target) makeStaging(bytes int64) error {
	err := os.MkdirAll(t.staged(""), 0o700)
	if err == nil {
		err = t.config.System().Do(func() error {
			return unix.Mount("hostlease-image", stagingFolder, "tmpfs", unix.MS_NOSUID, fmt.Sprintf("size=%d,mode=0700", bytes))
		})
	}
	if err != nil {
		return fmt.Errorf("set memory aside at %s: %w", stagingFolder, err)
	}
	return nil
}

// Seed adds the first-boot data to the staged image. The user's part is held back until the erase has ended.
// From a medium the erase comes first, so nothing is held back.
func (t Target) Seed(ctx context.Context, data firstboot.Data) error {
	// A reboot that an earlier agent asked for must not meet a half-seeded image.
	if err := t.Disarm(); err != nil {
		return err
	}
	p, err := readPlan(t.staged(planFile))
	if err != nil {
		return err
	}
	raw, err := os.OpenFile(t.staged(rawFile), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err = p.Layout.Seed(ctx, raw, data); err == nil && !t.fromMedium {
		err = p.Layout.Shut(raw, data.Lock())
	}
	if err = cmp.Or(err, raw.Close()); err != nil {
		return err
	}
	return os.WriteFile(t.staged(planFile), p.encode(), 0o600)
}

// Unstage takes back all that Stage, Seed and Reboot have prepared.
func (t Target) Unstage() error {
	if _, err := os.Lstat(t.staged("")); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := t.Disarm(); err != nil {
		return err
	}
	err := t.config.System().Do(func() error { return unix.Unmount(stagingFolder, unix.MNT_DETACH) })
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("unmount %s: %w", stagingFolder, err)
	}
	if err := os.RemoveAll(t.staged("")); err != nil {
		return err
	}
	slog.Info("The staged image is dropped")
	return nil
}

// Declined returns why the last shutdown failed to write its image, if the firmware has kept that.
func (t Target) Declined() string { return t.firmware().TakeNote() }

// CheckWritten returns what the reinstall that made the running system has left undone.
func (t Target) CheckWritten() error {
	note := t.Declined()
	switch unerased, err := t.unerased(); {
	case err != nil:
		return fmt.Errorf("cannot tell whether the disks were erased: %w; use an image whose root is on image.disk", err)
	case unerased:
		return fmt.Errorf("old data may be left on the disks (%s); delete the Machine, and the next image erases them again",
			cmp.Or(note, "the power was cut, or the reason is on the console"))
	case note != "":
		return errors.New(note)
	}
	return nil
}
