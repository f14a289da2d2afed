package reinstall

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

const member = "E:ID_FS_TYPE=linux_raid_member\nE:ID_FS_UUID="

// mirrored has the array md0 on sda1, whose other member on sdb1 has dropped out. sdc is in another array.
var mirrored = []string{
	"sda/dev=8:0", "sda/sda1/partition=1", "sda/sda1/dev=8:1", "b8:1=" + member + "one",
	"sdb/dev=8:16", "sdb/sdb1/partition=1", "sdb/sdb1/dev=8:17", "b8:17=" + member + "one", "b8:16=S:disk/by-path/b\nS:disk/by-id/wwn-b",
	"sdc/dev=8:32", "b8:32=" + member + "two",
	"sda/sda1/holders/md0>md0", "md0/md/array_state=clean", "md0/slaves/sda1>sda/sda1",
	"md0/holders/dm-0>dm-0", "dm-0/dm/name=vg-root", "dm-0/slaves/md0>md0",
}

var inSync = []string{"sdb/sdb1/holders/md0>md0", "md0/slaves/sdb1>sdb/sdb1"}

func named(root string, names ...string) (found disks) {
	for _, name := range names {
		found = append(found, disk{Block: sysfs.Device(filepath.Join(root, name))})
	}
	return found
}

func TestEveryMemberOfAnArrayMustBeNamed(t *testing.T) {
	for name, tc := range map[string]struct {
		disks string
		sysfs []string
		want  string
	}{
		"both":                    {"sda sdb", inSync, "<nil>"},
		"one":                     {"sda", inSync, "also on /dev/disk/by-id/wwn-b; to have"},
		"the wrong one":           {"sda sdc", inSync, "also on /dev/disk/by-id/wwn-b; to have"},
		"one has dropped out":     {"sda", nil, "also on /dev/disk/by-id/wwn-b; to have"},
		"and is named":            {"sda sdb", nil, "<nil>"},
		"a spare that udev lacks": {"sda sdb", []string{"md0/slaves/sdd>sdd", "sdd/dev=8:48"}, "also on /dev/sdd;"},
		"a volume reaches beyond": {"sda sdb", []string{"dm-0/slaves/sdc>sdc"}, "shares vg-root with sdc"},
		"the firmware's":          {"sda sdb", []string{"md0/md/metadata_version=external:/md127/0"}, "the firmware's RAID"},
	} {
		root := fakeSysfs(t, slices.Concat(mirrored, tc.sysfs)...)
		found := named(root, strings.Fields(tc.disks)...)
		if got := fmt.Sprint(cmp.Or(found.checkArrays(root, named(root, "sda", "sdb", "sdc").stack()), found.checkHolders())); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnArrayIsStoppedAfterWhatItCarries(t *testing.T) {
	var names []string
	for _, b := range named(fakeSysfs(t, slices.Concat(mirrored, inSync)...), "sda", "sdb").stack() {
		names = append(names, b.Name())
	}
	if want := []string{"dm-0", "md0", "sda1", "sda", "sdb1", "sdb"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
