package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

const (
	// podNetworks starts the paths at which containerd pins Pods' network namespaces.
	podNetworks = "/run/netns/cni-"
	// unmountLimit bounds the wait for a volume whose server is gone.
	unmountLimit = 15 * time.Second
)

// volumeFolders, in kubeletDir, are where the kubelet and CSI drivers mount.
var volumeFolders = []string{"pods", "plugins"}

func mountPoints() ([]string, error) { return pointsOf(system.MountTable()) }

func pointsOf(mounts []*mountinfo.Info, err error) (points []string, _ error) {
	for _, m := range mounts {
		points = append(points, m.Mountpoint)
	}
	return points, err
}

func surveyMounts(_ context.Context, b *Baseline) (err error) {
	b.Mounts, err = mountPoints()
	return err
}

// Volumes unmounts what was mounted for Pods. It never detaches lazily: that
// would hide a volume that is still written to from its next node.
func (h Host) Volumes() Task {
	return h.onMachine(func(context.Context) ([]change, error) {
		points, err := mountPoints()
		points = h.podMountsAmong(points)
		return append(volumeLocks(points), unmounts(points)...), err
	})
}

// SparingMounts returns the host whose cleaning unmounts nothing that is mounted now.
func (h Host) SparingMounts() Host {
	h.before.Mounts, _ = mountPoints() // unmounting would fail likewise
	return h
}

// Sandboxes unmounts Pods' network namespaces, and the containers of a
// distribution's own runtime, which must have been stopped.
func (h Host) Sandboxes() Task {
	return h.onMachine(func(context.Context) ([]change, error) {
		points, err := mountPoints()
		return unmounts(h.runtimeMountsAmong(points)), err
	})
}

func unmounts(points []string) (changes []change) {
	for _, point := range points {
		changes = append(changes, change{"unmount " + point, func(ctx context.Context) error { return unmount(ctx, point, points) }})
	}
	return changes
}

// kubeletDirs lists the folders in which the tenant's kubelet may have mounted.
func (h Host) kubeletDirs() []string {
	folders := h.placesOf(kubeletDir)
	for _, d := range h.distributions() {
		folders = append(folders, h.placesOf(d.kubeletDir)...)
	}
	return union(nil, folders)
}

func (h Host) podMountsAmong(points []string) []string {
	var folders []string
	for _, kubelet := range h.kubeletDirs() {
		folders = append(folders, under(kubelet+"/", volumeFolders...)...)
	}
	return h.tenantsMounts(points, func(point string) bool { return rootfs.WithinAny(filepath.Dir(point), folders) })
}

func (h Host) runtimeMountsAmong(points []string) []string {
	var folders []string
	for _, d := range h.distributions() {
		for _, folder := range d.runtimeDirs {
			folders = append(folders, h.placesOf(folder)...)
		}
	}
	others := h.othersNetworks()
	return h.tenantsMounts(points, func(point string) bool {
		return strings.HasPrefix(point, podNetworks) && !slices.Contains(others, point) || rootfs.WithinAny(filepath.Dir(point), folders)
	})
}

// othersNetworks lists CNI's network namespaces in which something runs that is no Pod, as Podman's containers do.
func (h Host) othersNetworks() (points []string) {
	pinned, _ := filepath.Glob(podNetworks + "*") // fails only on a bad pattern
	if len(pinned) == 0 {
		return nil
	}
	inUse := map[string]bool{}
	for _, p := range h.operatorsProcesses() {
		inUse[p.Namespace("net")] = true
	}
	return slices.DeleteFunc(pinned, func(point string) bool {
		var stat unix.Stat_t
		return unix.Stat(point, &stat) != nil || !inUse[fmt.Sprintf("net:[%d]", stat.Ino)]
	})
}

// tenantsMounts lists the mounts to undo, each before the one that it lies in.
func (h Host) tenantsMounts(points []string, wanted func(point string) bool) []string {
	points = slices.DeleteFunc(slices.Clone(points), func(point string) bool {
		return !wanted(point) || slices.Contains(h.before.Mounts, point) || len(h.keep) > 0 && h.keptMount(point)
	})
	slices.Sort(points)
	slices.Reverse(points)
	return points
}

// keptMount does not look at the mount itself, whose server may be gone.
func (h Host) keptMount(point string) bool {
	return h.kept(point) || slices.ContainsFunc(h.keep, func(keep string) bool { return rootfs.WithinAny(point, h.placesOf(keep)) })
}

func unmount(ctx context.Context, point string, all []string) error {
	result := make(chan error, 1)
	go func() {
		// Within a recursive bind of a host's folder, an unmount would spread to
		// the original and take the host's own mount with it.
		for _, outer := range all {
			if outer != point && rootfs.Within(point, outer) {
				if err := unix.Mount("", outer, "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
					result <- err
					return
				}
			}
		}
		err := unix.Unmount(point, unix.UMOUNT_NOFOLLOW)
		if err == nil && strings.HasPrefix(point, podNetworks) {
			err = os.Remove(point)
		}
		result <- err
	}()
	var err error
	select {
	case err = <-result:
	case <-time.After(unmountLimit):
		err = errors.New("its file system does not answer")
	case <-ctx.Done():
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w; its data is untouched: end what uses it (see 'fuser -vm'), or unmount it in hooks.deprovision", err)
	}
	return nil
}

// Unmount is neither lazy nor forced.
func Unmount(ctx context.Context, point string) error { return unmount(ctx, point, nil) }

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
