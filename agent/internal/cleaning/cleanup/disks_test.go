package cleanup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// A disk of 2 GiB, whose one partition has 64 MiB from 100 MiB on.
func partitionedDisk(t *testing.T) (folder string, extents []extent) {
	t.Helper()
	folder = tree(t, "sdb1/partition")
	var err error
	for name, text := range map[string]string{"dev": "8:16", "size": "4194304", "sdb1/dev": "8:17", "sdb1/start": "204800", "sdb1/size": "131072"} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(folder, name), []byte(text+"\n"), 0o600))
	}
	extents, readErr := readExtents(sysfs.Device(folder))
	if err := cmp.Or(err, readErr); err != nil {
		t.Fatal(err)
	}
	return folder, extents
}

func TestLabelAreasCoverPartitionsFirst(t *testing.T) {
	_, extents := partitionedDisk(t)
	var starts []int64
	for _, area := range labelAreas(extents) {
		starts = append(starts, area.start/mebibyte)
	}
	if want := []int64{148, 100, 1024, 2032, 0}; !slices.Equal(starts, want) {
		t.Errorf("the areas start at %v MiB, want %v", starts, want)
	}
	if got := labelAreas([]extent{{length: 4096}}); got[0] != (extent{length: 4096}) {
		t.Errorf("a tiny disk has the areas %v", got)
	}
}

func TestRefusedDisks(t *testing.T) {
	folder, extents := partitionedDisk(t)
	_, partition := readExtents(sysfs.Device(filepath.Join(folder, "sdb1")))
	_, missing := claimDisk(filepath.Join(folder, "absent"), os.O_RDONLY, nil)
	_, plainFile := claimDisk(filepath.Join(folder, "size"), os.O_RDONLY, nil)
	mountedAt := func(path string) error {
		return checkUnmounted(extents, []*mountinfo.Info{{Major: 8, Minor: 1, Mountpoint: "/usr"}, {Major: 8, Minor: 17, Mountpoint: path}})
	}
	for want, err := range map[string]error{
		"is a partition": partition, "is missing": missing, "is not a block device": plainFile,
		"is mounted at /srv": mountedAt("/srv"), "holds the running system (/)": mountedAt("/"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
