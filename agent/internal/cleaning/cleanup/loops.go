package cleanup

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// volumeLocks detaches the loop devices with which the kubelet holds block
// volumes open. Each is backed by one of the mount points, and keeps it busy.
func volumeLocks(points []string) (changes []change) {
	loops, _ := filepath.Glob("/sys/block/loop*") // fails only on a bad pattern
	for _, loop := range loops {
		node := "/dev/" + filepath.Base(loop)
		if backing := sysfs.Device(loop).Read("loop/backing_file"); slices.Contains(points, backing) && isBackedBy(node, backing) {
			changes = append(changes, change{"detach " + node + " from " + backing, func(context.Context) error {
				return onLoop(node, func(fd int) error { return unix.IoctlSetInt(fd, unix.LOOP_CLR_FD, 0) })
			}})
		}
	}
	return changes
}

// isBackedBy asks the device, since a cluster in a container has the same paths.
func isBackedBy(node, path string) (same bool) {
	_ = onLoop(node, func(fd int) error { // one that cannot be asked is not known to be ours
		var file unix.Stat_t
		status, err := unix.IoctlLoopGetStatus64(fd)
		same = err == nil && unix.Stat(path, &file) == nil && status.Device == file.Dev && status.Inode == file.Ino
		return nil
	})
	return same
}

func onLoop(node string, do func(fd int) error) error {
	device, err := os.Open(node)
	if err != nil {
		return err
	}
	defer device.Close()
	return do(int(device.Fd()))
}
