package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// OpenTarget opens an existing block device or regular file for itself alone.
// If it is mounted or in use, the error is syscall.EBUSY.
func OpenTarget(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	flags := os.O_RDWR
	if info.Mode().Type() == fs.ModeDevice {
		flags |= os.O_EXCL
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("target %s is neither a block device nor a regular file; name a disk or a file", path)
	}
	f, err := os.OpenFile(path, flags, 0)
	if errors.Is(err, unix.EBUSY) {
		return nil, inUse(path, "it or a partition is mounted, or held by swap, LVM, RAID or a program", "see 'lsblk' and free it")
	} else if err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	if err := claim(f, info); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func inUse(path, why, remedy string) error {
	return fmt.Errorf("target %s is in use (%w): %s; %s", path, unix.EBUSY, why, remedy)
}

// claim looks for the users that O_EXCL does not show.
func claim(f *os.File, info fs.FileInfo) error {
	is := func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	}
	loops, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, loop := range loops {
		if backing, err := os.ReadFile(loop); err == nil && is(strings.TrimSuffix(string(backing), "\n")) {
			return inUse(f.Name(), "it is attached to /dev/"+strings.Split(loop, "/")[3], "unmount that, and detach it with 'losetup -d'")
		}
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		swaps, _ := proc.Swaps() // a kernel without swap has no list
		for _, swap := range swaps {
			if is(strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(swap.Filename)) {
				return inUse(f.Name(), "it is a swap file", "run 'swapoff' on it")
			}
		}
	}
	// QEMU takes the first kind of lock on its disks, and most other programs the second.
	if errors.Is(unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}), unix.EAGAIN) ||
		errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN) {
		return inUse(f.Name(), "another program has locked it", "stop that program")
	}
	return nil
}
