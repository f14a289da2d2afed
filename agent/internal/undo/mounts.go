package undo

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// mountTable holds the mount points in a tree, as the host sees them. Unlike
// device numbers, it shows bind mounts, and is the same after a reboot.
type mountTable map[string]bool

func readMounts(tree rootfs.FS) (mountTable, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, fmt.Errorf("list mounts: %w", err)
	}
	table := mountTable{}
	for _, m := range mounts {
		if inside, ok := strings.CutPrefix(m.Mountpoint, strings.TrimSuffix(tree.Name(), "/")+"/"); ok {
			table["/"+inside] = true
		}
	}
	return table, nil
}

// holder is the nearest mount point at or above a file.
func (t mountTable) holder(name rootfs.Name) string {
	path := name.Path()
	for path != "/" && !t[path] {
		path = filepath.Dir(path)
	}
	return path
}
