package reinstall

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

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
