package reinstall

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// sysfs lays out files, each written as path=content, and links, as path>target.
func fakeSysfs(t *testing.T, entries ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		path, target, isLink := strings.Cut(entry, ">")
		path, content, _ := strings.Cut(path, "=")
		path = filepath.Join(root, path)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			err = cmp.Or(err, os.Symlink(filepath.Join(root, target), path))
		} else {
			err = cmp.Or(err, os.WriteFile(path, []byte(content+"\n"), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

var (
	twoDisks = []string{"sda/dev=8:0", "sda/sda1/partition=1", "sda/sda1/dev=8:1", "sda/sda2/partition=2", "sdb/dev=8:16"}
	// The root is a logical volume inside an encrypted partition.
	encrypted = []string{
		"sda/sda2/holders/dm-0>dm-0", "dm-0/dm/name=luks", "dm-0/slaves/sda2>sda/sda2",
		"dm-0/holders/dm-1>dm-1", "dm-1/dm/name=vg-root", "dm-1/slaves/dm-0>dm-0", "dm-1/dev=253:1",
	}
)

func TestWhichDiskMayBeWritten(t *testing.T) {
	plainRoot := mountinfo.Info{Mountpoint: "/", Major: 8, Minor: 1}
	for name, tc := range map[string]struct {
		disk  string
		sysfs []string
		root  mountinfo.Info
		want  string
	}{
		"plain":               {"sda", nil, plainRoot, "<nil>"},
		"ostree":              {"sda", nil, mountinfo.Info{Mountpoint: "/sysroot", Major: 8, Minor: 1}, "<nil>"},
		"LVM on LUKS":         {"sda", encrypted, mountinfo.Info{Mountpoint: "/", Major: 253, Minor: 1}, "<nil>"},
		"a data disk":         {"sdb", nil, plainRoot, "does not hold the running system"},
		"a mounted data disk": {"sdb", nil, mountinfo.Info{Mountpoint: "/srv", Major: 8, Minor: 16}, "does not hold the running system"},
		"a partition":         {"sda/sda1", nil, plainRoot, "is a partition"},
		"a volume":            {"dm-1", encrypted, plainRoot, "takes apart"},
		"a volume on two":     {"sda", append([]string{"dm-1/slaves/sdb>sdb"}, encrypted...), plainRoot, "shares vg-root with sdb"},
		"behind a cache":      {"sda", []string{"sda/sda2/holders/bcache0>bcache0", "bcache0/dev=252:0"}, plainRoot, "is part of bcache0"},
		"multipath":           {"sda", []string{"sda/holders/dm-2>dm-2", "dm-2/dm/name=a", "dm-2/dm/uuid=mpath-1"}, plainRoot, "is under multipath"},
		"its map":             {"dm-2", []string{"dm-2/dm/name=a", "dm-2/dm/uuid=mpath-1"}, plainRoot, "is under multipath"},
		"a part of its map":   {"dm-3", []string{"dm-3/dm/name=a1", "dm-3/dm/uuid=part1-mpath-1"}, plainRoot, "is under multipath"},
		"read-only":           {"sda", []string{"sda/ro=1"}, plainRoot, "is read-only"},
		"NVMe over TCP":       {"sda", []string{"sda/device/nvme0/transport=tcp"}, plainRoot, "over the network"},
		"iSCSI":               {"host2/session1/sdc", []string{"host2/session1/sdc/dev=8:32"}, plainRoot, "over the network"},
	} {
		b := sysfs.Device(filepath.Join(fakeSysfs(t, slices.Concat(twoDisks, tc.sysfs)...), tc.disk))
		if got := fmt.Sprint(cmp.Or(checkWritable(b), disks{{Block: b}}.checkHolders(), checkHoldsSystem(b, []*mountinfo.Info{&tc.root}))); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAVolumeIsRemovedBeforeWhatCarriesIt(t *testing.T) {
	var names []string
	for _, b := range sysfs.Device(filepath.Join(fakeSysfs(t, slices.Concat(twoDisks, encrypted)...), "sda")).Stack() {
		names = append(names, b.Name())
	}
	if want := []string{"sda1", "dm-1", "dm-0", "sda2", "sda"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestANameOfTwoDisksIsRefused(t *testing.T) {
	udev := fakeSysfs(t, "b8:0=S:disk/by-id/twin\nS:disk/by-path/a", "b8:1=S:disk/by-path/a-part1", "b8:16=S:disk/by-id/twin")
	if err := checkUnambiguous(udev, "/dev/disk/by-path/a"); err != nil {
		t.Error(err)
	}
	if got := fmt.Sprint(checkUnambiguous(udev, "/dev/disk/by-id/twin")); !strings.Contains(got, "ambiguous: the devices 8:0 and 8:16") {
		t.Errorf("got %q", got)
	}
}

func TestTwoPathsToADiskAreOneDisk(t *testing.T) {
	d := named(fakeSysfs(t, "sda/device/wwid=naa.1", "sdb/device/wwid=naa.1", "sdc/device/wwid=naa.2"), "sda", "sdb", "sdc", "vda", "vdb")
	if twin, other, nameless := d[0].same(d[1]), d[0].same(d[2]), d[3].same(d[4]); !twin || other || nameless {
		t.Errorf("got %t for the same ID, %t for another, and %t for none", twin, other, nameless)
	}
}

func TestAVolumeThatIsNotInUseIsRefused(t *testing.T) {
	root := fakeSysfs(t, "sda1/dev=8:1", "sda2/dev=8:2", "b8:1=E:ID_FS_TYPE=btrfs", "b8:2=S:x\nE:ID_FS_TYPE=btrfs")
	mounts := []*mountinfo.Info{{Mountpoint: "/", Major: 8, Minor: 1}}
	mounted, idle := checkMember(sysfs.Device(root+"/sda1"), root, mounts), checkMember(sysfs.Device(root+"/sda2"), root, mounts)
	if mounted != nil || !strings.Contains(fmt.Sprint(idle), "btrfs on /dev/sda2") {
		t.Errorf("got %v for the root, and %v for the other", mounted, idle)
	}
}
