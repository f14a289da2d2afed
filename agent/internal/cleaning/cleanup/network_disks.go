package cleanup

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// networkDisk starts the name of each in the kernel's state.
const networkDisk = "network disk "

var iscsiSession = regexp.MustCompile(`/(session\d+)/`)

// networkDisks names those that are attached. One that the operator keeps,
// mounts, swaps on or has open counts as held.
func (h Host) networkDisks(sysfs string, held bool) (names []string) {
	disks, _ := filepath.Glob(filepath.Join(sysfs, "block", "*")) // fails only on a bad pattern
	var used map[string]bool
	for _, disk := range disks {
		source := networkSource(sysfs, disk)
		if source == "" {
			continue
		}
		if used == nil && !held {
			used = h.operatorsDevices(sysfs)
		}
		if !slices.ContainsFunc(stackOn(disk), func(name string) bool { return used[name] }) {
			names = append(names, networkDisk+source)
		}
	}
	return names
}

// networkSource returns where a disk's data is, or "" if that is this host.
func networkSource(sysfs, disk string) string {
	name := filepath.Base(disk)
	device, _ := filepath.EvalSymlinks(disk) // fails if it has gone
	if session := iscsiSession.FindStringSubmatch(device); session != nil {
		return "iSCSI " + readAttribute(filepath.Join(sysfs, "class/iscsi_session", session[1]), "targetname")
	}
	if number, ok := strings.CutPrefix(name, "rbd"); ok {
		image := filepath.Join(sysfs, "bus/rbd/devices", number)
		return "RBD " + readAttribute(image, "pool") + "/" + readAttribute(image, "name")
	}
	if strings.HasPrefix(name, "nbd") && readAttribute(disk, "pid") != "" {
		return "NBD " + name
	}
	// With several paths, the disk belongs to a subsystem, which has the controllers.
	controllers, _ := filepath.Glob(filepath.Join(disk, "device", "nvme*"))
	for _, controller := range append(controllers, filepath.Join(disk, "device")) {
		if slices.Contains([]string{"tcp", "rdma", "fc"}, readAttribute(controller, "transport")) {
			return "NVMe-oF " + readAttribute(controller, "subsysnqn")
		}
	}
	return ""
}

// stackOn names a block device, its partitions, and all that is built on those.
func stackOn(device string) []string {
	names := []string{filepath.Base(device)}
	partitions, _ := filepath.Glob(filepath.Join(device, "*", "partition")) // fails only on a bad pattern
	holders, _ := filepath.Glob(filepath.Join(device, "holders", "*"))
	for _, partition := range partitions {
		holders = append(holders, filepath.Dir(partition))
	}
	for _, above := range holders {
		names = append(names, stackOn(above)...)
	}
	return names
}

// operatorsDevices has the kernel's names of the block devices that the operator uses.
func (h Host) operatorsDevices(sysfs string) map[string]bool {
	used := map[string]bool{}
	add := func(path string) {
		if !strings.HasPrefix(path, "/dev/") {
			return
		}
		if node, err := filepath.EvalSymlinks(filepath.Join(h.root, path)); err == nil {
			used[filepath.Base(node)] = true
		}
	}
	swaps, _ := os.ReadFile("/proc/swaps") // absent without swap
	for _, path := range slices.Concat(h.keep, strings.Fields(string(swaps))) {
		add(path)
	}
	points, _ := mountPoints() // in doubt, nothing is held
	mounts, _ := mountinfo.GetMounts(nil)
	volumes := setOf(h.podMountsAmong(points))
	for _, m := range mounts {
		if !volumes[m.Mountpoint] {
			add(m.Source)
			if device, err := os.Readlink(filepath.Join(sysfs, "dev/block", string(deviceOf(uint32(m.Major), uint32(m.Minor))))); err == nil {
				used[filepath.Base(device)] = true
			}
		}
	}
	h.eachOperatorsDescriptor(func(path, target string) {
		// multipathd keeps every path open, whoever attached it.
		if strings.HasPrefix(target, "/dev/") && readAttribute(filepath.Dir(filepath.Dir(path)), "comm") != "multipathd" {
			add(target)
		}
	})
	return used
}

// CheckNoNetworkDisks returns an error for a tenant's that a reboot has attached again.
func (h Host) CheckNoNetworkDisks() error {
	for _, name := range h.TenantsKernelState() {
		if h.before.Known && h.before.Kernel != nil && strings.HasPrefix(name, networkDisk) {
			return fmt.Errorf("the tenant's %s is attached again after the reboot; detach it and remove what attaches it at boot, "+
				"such as its iSCSI node record, or list its link in /dev/disk in clean.keepPaths", name)
		}
	}
	return nil
}
