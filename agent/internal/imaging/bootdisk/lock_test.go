package bootdisk

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

func TestALockShutsAndOpensInASoundFileSystem(t *testing.T) {
	testneed.Met(t, "root and loop devices", unix.Access("/dev/loop-control", unix.W_OK))
	lock := firstboot.Lock{Open: []byte("the gate is open"), Shut: []byte("the gate is shut")}
	for name, tc := range map[string]struct {
		system string
		format lease.Format
		before int
	}{
		"a boot partition":        {"boot ignition.firstboot", lease.Ignition, 0},
		"a drive":                 {"root etc/cloud/cloud.cfg", lease.Script, 0},
		"across a drive's blocks": {"root etc/cloud/cloud.cfg", lease.Script, 4090},
	} {
		t.Run(name, func(t *testing.T) {
			raw, dir := build(t, "esp 16; loaders BOOT/BOOT$ARCH.EFI; ext4 "+tc.system)
			layout, err := Prepare(t.Context(), raw, uefi, tc.format)
			with := func(text []byte) string {
				return strings.Repeat(" ", tc.before) + string(text) + strings.Repeat(" ", 2<<20)
			}
			data := firstboot.Data{Ignition: []byte(with(lock.Open))}
			for i := range 40 {
				data.Drive = append(data.Drive, firstboot.File{Path: fmt.Sprintf("openstack/content/%04d", i), Data: make([]byte, i*100+1)})
			}
			data.Drive = append(data.Drive, firstboot.File{Path: "openstack/latest/user_data", Data: data.Ignition})
			for range 2 {
				err = cmp.Or(err, layout.Seed(t.Context(), raw, data), layout.Shut(raw, lock))
			}
			read := fmt.Sprintf("mtype -i disk@@%d ::openstack/latest/user_data", layout.Drive.Offset)
			if tc.format == lease.Ignition {
				read = `dd if=disk of=boot bs=1M skip=41 count=20 status=none; e2fsck -fn boot >/dev/null 2>&1; debugfs -R "cat ignition/config.ign" boot 2>/dev/null`
			}
			for _, want := range [][]byte{lock.Shut, lock.Open} {
				if got := run(t, dir, read); err != nil || got != with(want) {
					t.Fatalf("got %q and %v, want %q", strings.TrimSpace(got), err, want)
				}
				err = layout.MarkErased(raw)
			}
			if layout.Shut(raw, firstboot.Lock{Open: []byte("another gate")}) == nil {
				t.Error("a gate that is not there was shut")
			}
		})
	}
}
