package cleanup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/erase"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
	"github.com/hostlease/hostlease/lease"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// wipedLength covers the labels of partition tables, file systems, RAID, LVM and ZFS, and LUKS's keys.
	wipedLength = 16 * mebibyte
)

// cephLabels are where BlueStore keeps copies of its label.
var cephLabels = []int64{gibibyte, 10 * gibibyte, 100 * gibibyte, 1000 * gibibyte}

// device is a block device's number, as sysfs writes it: "8:16".
type device string

func deviceOf(m *mountinfo.Info) device { return device(fmt.Sprintf("%d:%d", m.Major, m.Minor)) }

// extent is a disk or one of its partitions.
type extent struct {
	device        device
	start, length int64
}

// disk is open exclusively, so nothing can mount it between check and wipe.
type disk struct {
	file    *os.File
	extents []extent // the whole disk first
}

// WipeDisks makes the disks look empty. If it refuses one, it wipes none.
func (h Host) WipeDisks(ctx context.Context, paths []string) error {
	return h.withDisks(paths, os.O_RDWR, func(disks []disk) error { return wipeAll(ctx, disks) })
}

// EraseDisks is WipeDisks after a secure erase. It returns the disks that it erased, even if another failed.
func (h Host) EraseDisks(ctx context.Context, paths []string) (erased []lease.ErasedDisk, _ error) {
	err := h.withDisks(paths, os.O_RDWR, func(disks []disk) (err error) {
		var files []*os.File
		for _, d := range disks {
			files = append(files, d.file)
		}
		if erased, err = erase.Disks(ctx, files, func() {}); err != nil {
			return fmt.Errorf("%w; check or replace the disk, or take it out of clean.wipeDisks", err)
		}
		return wipeAll(ctx, disks) // a drive may read as noise now, and the kernel has the old partitions
	})
	return erased, err
}

// PendingDisks says what WipeDisks or EraseDisks would do, or why it would refuse now.
func (h Host) PendingDisks(paths []string, secure bool) (lines []string, _ error) {
	verb := "wipe"
	if secure {
		verb = "securely erase"
	}
	err := h.withDisks(paths, os.O_RDONLY, func(disks []disk) error {
		for _, d := range disks {
			lines = append(lines, verb+" disk "+d.file.Name())
		}
		return nil
	})
	return lines, err
}

// CheckDiskUnused returns why a disk of this machine must not be written now.
func CheckDiskUnused(path string) error {
	mounts, err := system.MountTable()
	if err != nil {
		return err
	}
	d, err := claimDisk(path, os.O_RDONLY, mounts)
	if err != nil {
		return fmt.Errorf("clean.wipeDisks has %s, but that %w", path, err)
	}
	return d.file.Close()
}

func (h Host) withDisks(paths []string, mode int, act func([]disk) error) error {
	if len(paths) == 0 {
		return nil
	}
	return h.sys.Do(func() error { return claimAll(paths, mode, act) })
}

func claimAll(paths []string, mode int, act func([]disk) error) error {
	mounts, err := system.MountTable()
	if err != nil {
		return err
	}
	var disks []disk
	for _, path := range paths {
		d, err := claimDisk(path, mode, mounts)
		if err != nil {
			return fmt.Errorf("clean.wipeDisks: no disk was wiped, because %s %w", path, err)
		}
		defer d.file.Close()
		disks = append(disks, d)
	}
	return act(disks)
}

func wipeAll(ctx context.Context, disks []disk) error {
	for _, d := range disks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := d.wipe(); err != nil {
			return fmt.Errorf("wipe %s: %w; check the disk, or take it out of clean.wipeDisks", d.file.Name(), err)
		}
	}
	return nil
}

// claimDisk returns an error that reads on from the disk's name.
func claimDisk(path string, mode int, mounts []*mountinfo.Info) (disk, error) {
	whole, err := sysfs.At(path)
	if errors.Is(err, sysfs.ErrNotBlock) {
		return disk{}, fmt.Errorf("%w; correct the entry", err)
	} else if err != nil {
		return disk{}, fmt.Errorf("is missing (%w); attach it, or correct the entry", errors.Unwrap(err))
	}
	extents, err := readExtents(whole)
	if err == nil {
		err = cmp.Or(checkUnmounted(extents, mounts), checkUnopened(extents))
	}
	if err != nil {
		return disk{}, err
	}
	// The kernel refuses this for every holder that the checks above cannot name.
	file, err := os.OpenFile(path, mode|os.O_EXCL, 0)
	if errors.Is(err, syscall.EBUSY) {
		return disk{}, errors.New("is in use, as by swap, LVM, RAID or an earlier entry; see 'lsblk', and free it in hooks.deprovision")
	} else if err != nil {
		return disk{}, fmt.Errorf("cannot be opened: %w", errors.Unwrap(err))
	}
	return disk{file, extents}, nil
}

func readExtents(whole sysfs.Device) (extents []extent, _ error) {
	if _, err := os.Stat(whole.Path("partition")); err == nil {
		return nil, errors.New("is a partition; name a whole disk")
	}
	for _, d := range append([]sysfs.Device{whole}, whole.Partitions()...) {
		start, length := d.Extent()
		if length == 0 {
			return nil, fmt.Errorf("has no size in %s; attach it, or correct the entry", d)
		}
		extents = append(extents, extent{device(d.Read("dev")), start, length})
	}
	return extents, nil
}

func holds(extents []extent, d device) bool {
	return slices.ContainsFunc(extents, func(e extent) bool { return e.device == d })
}

func checkUnmounted(extents []extent, mounts []*mountinfo.Info) (mounted error) {
	for _, m := range mounts {
		switch {
		case !holds(extents, deviceOf(m)):
		case slices.Contains([]string{"/", "/boot", "/boot/efi", "/usr", "/sysroot"}, m.Mountpoint):
			return fmt.Errorf("holds the running system (%s); take it out of the list", m.Mountpoint)
		case mounted == nil:
			mounted = fmt.Errorf("is mounted at %s; unmount it in hooks.deprovision, or take it out of the list", m.Mountpoint)
		}
	}
	return mounted
}

// checkUnopened finds programs that use a raw disk without claiming it, as a hypervisor does.
func checkUnopened(extents []extent) error {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // fails only on a bad pattern
	for _, path := range descriptors {
		// Reading the link first keeps Stat off file systems that may hang.
		if target, _ := os.Readlink(path); !strings.HasPrefix(target, "/dev/") {
			continue
		}
		if d, err := sysfs.At(path); err == nil && holds(extents, device(d.Read("dev"))) {
			return fmt.Errorf("is in use by process %s; stop it in hooks.deprovision", strings.Split(path, "/")[2])
		}
	}
	return nil
}

// labelAreas lists the partitions' areas before the disk's own, so that a wipe
// that is cut short still finds the partitions on its next try.
func labelAreas(extents []extent) (areas []extent) {
	for _, e := range slices.Backward(extents) {
		for _, offset := range slices.Concat(cephLabels, []int64{max(0, e.length-wipedLength), 0}) {
			if offset < e.length {
				areas = append(areas, extent{start: e.start + offset, length: min(wipedLength, e.length-offset)})
			}
		}
	}
	return areas
}

func (d disk) wipe() error {
	zeros, areas := make([]byte, mebibyte), labelAreas(d.extents)
	for _, a := range areas {
		for done := int64(0); done < a.length; done += mebibyte {
			if _, err := d.file.WriteAt(zeros[:min(mebibyte, a.length-done)], a.start+done); err != nil {
				return err
			}
		}
	}
	// Dropping the cache makes the check read the disk.
	fd := int(d.file.Fd())
	if err := cmp.Or(d.file.Sync(), unix.IoctlSetInt(fd, unix.BLKFLSBUF, 0)); err != nil {
		return err
	}
	for _, a := range areas {
		data, err := io.ReadAll(io.NewSectionReader(d.file, a.start, a.length))
		if err != nil {
			return err
		}
		if len(bytes.TrimLeft(data, "\x00")) > 0 {
			return fmt.Errorf("the zeros from byte %d do not read back", a.start)
		}
	}
	if len(d.extents) > 1 {
		return unix.IoctlSetInt(fd, unix.BLKRRPART, 0)
	}
	return nil
}
