package cleanup

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// networkDisk starts the name of each in the kernel's state.
const networkDisk = "network disk "

var iscsiSession = regexp.MustCompile(`/(session\d+)/`)

// networkDisks names those that are attached. One that the operator keeps,
// mounts, swaps on or has open counts as held.
func (h Host) networkDisks(sys string, held bool) (names []string) {
	disks, _ := filepath.Glob(filepath.Join(sys, "block", "*")) // fails only on a bad pattern
	var used map[string]bool
	for _, disk := range disks {
		source := networkSource(sys, disk)
		if source == "" {
			continue
		}
		if used == nil && !held {
			used = h.operatorsDevices(sys)
		}
		if !slices.ContainsFunc(sysfs.Device(disk).Stack(), func(d sysfs.Device) bool { return used[d.Name()] }) {
			names = append(names, networkDisk+source)
		}
	}
	return names
}

// networkSource returns where a disk's data is, or "" if that is this host.
func networkSource(sys, disk string) string {
	name := filepath.Base(disk)
	device, _ := filepath.EvalSymlinks(disk) // fails if it has gone
	if session := iscsiSession.FindStringSubmatch(device); session != nil {
		return "iSCSI " + sysfs.Device(filepath.Join(sys, "class/iscsi_session", session[1])).Read("targetname")
	}
	if number, ok := strings.CutPrefix(name, "rbd"); ok {
		image := filepath.Join(sys, "bus/rbd/devices", number)
		return "RBD " + sysfs.Device(image).Read("pool") + "/" + sysfs.Device(image).Read("name")
	}
	if strings.HasPrefix(name, "nbd") && sysfs.Device(disk).Read("pid") != "" {
		return "NBD " + name
	}
	// With several paths, the disk belongs to a subsystem, which has the controllers.
	controllers, _ := filepath.Glob(filepath.Join(disk, "device", "nvme*"))
	for _, controller := range append(controllers, filepath.Join(disk, "device")) {
		if slices.Contains([]string{"tcp", "rdma", "fc"}, sysfs.Device(controller).Read("transport")) {
			return "NVMe-oF " + sysfs.Device(controller).Read("subsysnqn")
		}
	}
	return ""
}

// operatorsDevices has the kernel's names of the block devices that the operator uses.
func (h Host) operatorsDevices(sys string) map[string]bool {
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
	mounts, err := system.MountTable()
	points, _ := pointsOf(mounts, err) // in doubt, nothing is held
	volumes := setOf(h.podMountsAmong(points))
	for _, m := range mounts {
		if !volumes[m.Mountpoint] {
			add(m.Source)
			if device, err := os.Readlink(filepath.Join(sys, "dev/block", string(deviceOf(m)))); err == nil {
				used[filepath.Base(device)] = true
			}
		}
	}
	h.eachOperatorsDescriptor(func(p proc.Process, _, target string) {
		// multipathd keeps every path open, whoever attached it.
		if strings.HasPrefix(target, "/dev/") && p.Name != "multipathd" {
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
