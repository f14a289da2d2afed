package undo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// mountTable holds the mount points in a tree, as the host sees them. Unlike
// device numbers, it shows bind mounts, and is the same after a reboot.
type mountTable map[string]bool

func readMounts(tree rootfs.FS) (mountTable, error) {
	mounts, err := system.MountTable()
	table := mountTable{}
	for _, m := range mounts {
		if inside, ok := strings.CutPrefix(m.Mountpoint, strings.TrimSuffix(tree.Name(), "/")+"/"); ok {
			table["/"+inside] = true
		}
	}
	return table, err
}

// holder is the nearest mount point at or above a file.
func (t mountTable) holder(name rootfs.Name) string {
	path := name.Path()
	for path != "/" && !t[path] {
		path = filepath.Dir(path)
	}
	return path
}

// reach opens a folder, and crosses only the mount points in the table.
func (r *reversal) reach(name rootfs.Name) (*os.Root, error) {
	if name == "." {
		return r.tree.OpenRoot(".")
	}
	parent, err := r.reach(name.Parent())
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return r.enter(parent, name)
}

func (r *reversal) enter(parent *os.Root, name rootfs.Name) (*os.Root, error) {
	base := filepath.Base(string(name))
	// OpenRoot does not say ENOTDIR, and would hang on a named pipe.
	if info, err := parent.Lstat(base); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s: %w", name.Path(), syscall.ENOTDIR)
	}
	folder, crossed, err := rootfs.OpenFolder(parent, base)
	if crossed && !r.mounts[name.Path()] {
		folder.Close()
		return nil, rootfs.MountError(name.Path())
	}
	return folder, err
}

// checkNoNewMount finds a file that was mounted over since the table was read.
func (r *reversal) checkNoNewMount(parent *os.Root, name rootfs.Name) error {
	base := filepath.Base(string(name))
	if info, err := parent.Lstat(base); err != nil || !info.Mode().IsRegular() || r.mounts[name.Path()] {
		return err
	}
	isMount, err := rootfs.IsMountPoint(parent, base)
	if err == nil && isMount {
		return rootfs.MountError(name.Path())
	}
	return err
}
