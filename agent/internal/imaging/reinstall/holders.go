package reinstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// checkHolders refuses disks that cannot be freed, and those whose loss would damage what another disk holds.
func (ds disks) checkHolders() error {
	stack := ds.stack()
	for _, device := range stack {
		named := slices.ContainsFunc(ds, func(d disk) bool { return d.Block == device })
		freed := device.Read("partition") != "" || device.IsArray() || device.IsMapped() && !strings.HasPrefix(device.Read("dm/uuid"), "mpath-")
		if !named && !freed {
			return fmt.Errorf("a disk of image.disk or image.wipeDisks is part of %s, which the agent does not take apart; "+
				"only a plain disk, MD, LVM or LUKS can be reinstalled", device.Name())
		}
		together := sysfs.Glob(device.Path("slaves/*"))
		pools, _ := filepath.Glob("/sys/fs/btrfs/*/devices/" + device.Name()) // fails only on a bad pattern
		for _, pool := range pools {
			together = append(together, sysfs.Glob(filepath.Dir(pool)+"/*")...)
		}
		for _, other := range together {
			if !slices.Contains(stack, other) {
				return fmt.Errorf("a disk of image.disk or image.wipeDisks shares %s with %s, whose data would be lost too; move that volume to one disk",
					cmp.Or(device.Read("dm/name"), device.Name()), other.Name())
			}
		}
	}
	return nil
}

// checkClaims finds a holder that sysfs does not show, such as ZFS. It claims
// each unused device for a moment, so it is not for the periodic check.
func (ds disks) checkClaims() error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	swaps, _ := os.ReadFile("/proc/swaps") // a kernel without swap has none
	for _, device := range ds.stack() {
		if err := checkMember(device, udevDatabase, mounts); err != nil {
			return fmt.Errorf("a disk of image.disk or image.wipeDisks %w", err)
		}
		if len(device.Stack()) > 1 || slices.ContainsFunc(mounts, device.Backs) || slices.Contains(strings.Fields(string(swaps)), device.Node()) {
			continue
		}
		file, err := os.OpenFile(device.Node(), os.O_RDONLY|os.O_EXCL, 0)
		if errors.Is(err, unix.EBUSY) {
			return fmt.Errorf("the disk cannot be freed: %s is in use, and not by a mount, swap, MD or LVM; see 'lsblk -f', and stop what holds it", device.Node())
		} else if err == nil {
			file.Close()
		}
	}
	return nil
}

// checkMember finds a volume that reaches other disks although it is not in use, so that sysfs does not show it.
func checkMember(b sysfs.Device, database string, mounts []*mountinfo.Info) error {
	switch content := b.Property(database, "ID_FS_TYPE"); content {
	case "LVM2_member":
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		out, err := exec.CommandContext(ctx, "lvm", "pvs", "--readonly", "--noheadings", "--options=pv_count", b.Node()).Output()
		if err != nil {
			return fmt.Errorf("has a volume group on %s that 'lvm pvs' cannot read (%w); mend that, or remove it", b.Node(), err)
		}
		if count, err := strconv.Atoi(strings.TrimSpace(string(out))); err != nil || count > 1 {
			return fmt.Errorf("has a volume group on %s that spans other devices, whose data would be lost too; see 'vgsplit'", b.Node())
		}
	case "btrfs", "zfs_member", "bcache", "bcachefs":
		if content != "btrfs" || !slices.ContainsFunc(mounts, b.Backs) {
			return fmt.Errorf("has a %s on %s, which may span other disks; if it is not needed, run 'wipefs --all %[2]s'", content, b.Node())
		}
	}
	return nil
}

// checkArrays wants every member of an MD array on the disks to be on one of
// them. Any other would boot the old system, or hand its data to the new one.
func (ds disks) checkArrays(database string, devices []sysfs.Device) error {
	stack := ds.stack()
	var unnamed []string
	for _, device := range stack {
		if strings.HasPrefix(device.Read("md/metadata_version"), "external:") {
			return fmt.Errorf("%s is the firmware's RAID, which the agent does not take apart; turn that off, and install the host on a plain disk or on MD", device.Name())
		}
		for _, member := range fellowMembers(device, database, devices) {
			if name := lastingName(member.Whole(), database); !slices.Contains(stack, member) && !slices.Contains(unnamed, name) {
				unnamed = append(unnamed, name)
			}
		}
	}
	if len(unnamed) > 0 {
		return fmt.Errorf("an MD array on the disks to reinstall is also on %s; to have all of that erased, add it to image.wipeDisks "+
			"(under a BIOS, image.disk must be the one that it starts first)", strings.Join(unnamed, " and "))
	}
	return nil
}

// fellowMembers lists an array's members. For a member it lists all with the same
// ID, since the kernel does not know one that was dropped, or an array that is stopped.
func fellowMembers(b sysfs.Device, database string, devices []sysfs.Device) []sysfs.Device {
	arrayID := func(b sysfs.Device) string {
		if b.Property(database, "ID_FS_TYPE") != "linux_raid_member" {
			return ""
		}
		return b.Property(database, "ID_FS_UUID")
	}
	var members []sysfs.Device
	if id := arrayID(b); id != "" {
		members = slices.DeleteFunc(slices.Clone(devices), func(other sysfs.Device) bool { return arrayID(other) != id })
	}
	if b.IsArray() {
		members = append(members, sysfs.Glob(b.Path("slaves/*"))...)
	}
	return members
}

// lastingName is one that agent.yaml takes, if the device has any.
func lastingName(b sysfs.Device, database string) string {
	for _, folder := range []string{"disk/by-id/", "disk/by-path/"} {
		if names := b.Udev(database, "S:"+folder); len(names) > 0 {
			return "/dev/" + folder + slices.Max(names)
		}
	}
	return b.Node()
}

// stopArray lets go of an array's members. Their data stays.
func stopArray(array sysfs.Device) error {
	if err := os.WriteFile(array.Path("md/array_state"), []byte("clear"), 0o644); err != nil {
		return fmt.Errorf("stop %s: %w", array.Name(), err)
	}
	return nil
}
