package apply

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
)

func TestOnlyTheDisksOfWipeDisksAreTouched(t *testing.T) {
	h := newHost(t, "mkdir -p dev/disk/by-id; cd dev/disk/by-id; ln -s ../../nvme0n1 data; ln -s ../../sdb wwn-0x500; ln -s ../../sdb1 other-name")
	h.Disks = append(h.Disks, "/dev/disk/by-id/wwn-0x500")
	for device, allowed := range map[string]bool{
		"/dev/disk/by-id/data": true, "/dev/disk/by-id/data-part2": true, "/dev/nvme0n1": true, "/dev/nvme0n1p3": true,
		"sdb": true, "/dev/sdb.1": true, "/dev/sdb12": true, "/dev/disk/by-id/other-name": true,
		"/dev/sda": false, "/dev/sdba": false, "/dev/nvme0n11": false, "/dev/disk/by-id/wwn-0x5001": false, "/dev/disk/by-id/data2": false, "ephemeral0": false,
	} {
		for _, body := range []string{"fs_setup: [{filesystem: ext4, device: %s}]", "mounts: [[%s, /srv]]"} {
			err := h.Check(t.Context(), h.read(strings.ReplaceAll(body, "%s", device)), true)
			if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), device+" is not on a disk of clean.wipeDisks") {
				t.Errorf("%s for %s: got %v", body, device, err)
			}
		}
	}
	const ordinary = "disk_setup: {sdb: {table_type: gpt, layout: [[9, 0c], [9, '07']]}}\nmounts: [[sdb1, /srv/a], [/srv/a/b, /var/lib/kubelet, none, bind]]"
	if err := h.Check(t.Context(), h.read(ordinary), true); err != nil {
		t.Error(err)
	}
	for body, want := range map[string]string{
		"disk_setup: {/dev/sda: {layout: true}}":                       "/dev/sda is not on a disk",
		"disk_setup: {/dev/sdb1: {layout: true}}":                      "is a partition",
		"disk_setup: {/dev/sdb: {layout: [[9, a5]], table_type: gpt}}": "write a GUID",
		"mounts: [[/srv/shared, /etc/kubernetes, none, bind]]":         "a release would empty",
		"mounts: [['nas:/a', /var/lib/rancher, nfs]]":                  "a release would empty",
		"mounts: [[LABEL=a, /var]]":                                    "would hide /var/log",
		"mounts: [[tmpfs, " + h.StateDir + ", tmpfs]]":                 "would hide " + h.StateDir,
	} {
		if err := h.Check(t.Context(), h.read(body), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestWhereAFileSystemGoes(t *testing.T) {
	ours, other, empty := place{"ours", content{"ext4", "data", ""}}, place{"other", content{"xfs", "old", ""}}, place{"empty", content{}}
	for name, tc := range map[string]struct {
		choice          cloudconfig.Choice
		overwrite, keep bool
		places          []place
		want            string
	}{
		"auto finds its own":               {cloudconfig.Auto, false, false, []place{empty, ours}, "reuse ours"},
		"auto takes the first unused":      {cloudconfig.Auto, true, false, []place{other, empty}, "format empty"},
		"auto destroys no other":           {cloudconfig.Auto, false, false, []place{other}, "refuse"},
		"a named one is replaced":          {"1", false, false, []place{other}, "format other"},
		"a named one is as wanted":         {"1", false, false, []place{ours}, "reuse ours"},
		"overwrite makes it again":         {"1", true, false, []place{ours}, "format ours"},
		"hostReuse outranks overwrite":     {"1", true, true, []place{ours}, "reuse ours"},
		"hostReuse keeps another":          {"1", true, true, []place{other}, "refuse"},
		"hostReuse formats what is unused": {"1", false, true, []place{empty}, "format empty"},
	} {
		device, reuse, err := choose(cloudconfig.Filesystem{Type: "ext4", Label: "data", Partition: tc.choice, Overwrite: tc.overwrite}, tc.places, tc.keep)
		got := map[bool]string{true: "reuse ", false: "format "}[reuse] + device
		if err != nil {
			got = "refuse"
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAMountIsUndoneThoughFstabIsKept(t *testing.T) {
	h := newHost(t, "mkdir etc; echo mine >etc/fstab")
	before := h.files()
	err := h.try("mounts: [[tmpfs, /srv, tmpfs]]")
	kept := &config.Config{Root: h.Root, StateDir: h.StateDir, Clean: config.Clean{KeepPaths: []string{"/etc/fstab"}}}
	if err = errors.Join(err, undo.For(kept).Revert(t.Context())); err != nil || !maps.Equal(before, h.files()) {
		t.Errorf("got %v, and the files %q", err, h.files())
	}
}
