package reinstall

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

const (
	// Killed processes and loop devices let go a moment later, and nothing says when.
	freeRounds = 50
	freePause  = 200 * time.Millisecond
)

// unmountOld unmounts the old system, each mount before the one that it lies on.
func unmountOld() error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter("/oldroot"))
	slices.Reverse(mounts)
	slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int {
		return strings.Count(b.Mountpoint, "/") - strings.Count(a.Mountpoint, "/")
	})
	for _, m := range mounts {
		// A mount that stays busy goes with its last user. O_EXCL is the guard.
		if unix.Unmount(m.Mountpoint, unix.UMOUNT_NOFOLLOW) != nil {
			_ = unix.Unmount(m.Mountpoint, unix.UMOUNT_NOFOLLOW|unix.MNT_DETACH)
		}
	}
	return err
}

// free returns once the disks can be opened exclusively.
func (ds disks) free() (err error) {
	for range freeRounds {
		err = unmountOld()
		for _, device := range ds.stack() {
			if device.IsMapped() {
				err = errors.Join(err, unmap(device))
			} else if device.IsArray() {
				err = errors.Join(err, stopArray(device))
			}
		}
		files, busy := ds.open()
		if busy == nil {
			return closeAll(files)
		}
		err = errors.Join(busy, err)
		time.Sleep(freePause)
	}
	return err
}

// unmap removes a device-mapper device. Its data stays.
func unmap(device sysfs.Device) error {
	control, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer control.Close()
	request := unix.DmIoctl{Version: [3]uint32{unix.DM_VERSION_MAJOR}, Data_size: unix.SizeofDmIoctl}
	name := device.Read("dm/name")
	copy(request.Name[:], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), unix.DM_DEV_REMOVE, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return fmt.Errorf("remove %s: %w", name, errno)
	}
	return nil
}
