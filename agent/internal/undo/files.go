package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/host"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const orKeep = "in hooks.deprovision, or list the path in clean.keepPaths"

func (r *reversal) keeps(name rootfs.Name) bool {
	return slices.ContainsFunc(r.kept, func(keep string) bool { return host.Within(name.Path(), keep) })
}

func (r *reversal) revertFile(c change, backup string) error {
	// A link or a mount that has come since leads to somebody else's file.
	parent, err := r.tree.Resolve(c.File.Parent().Path())
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	switch mount := r.mounts.holder(c.File); {
	case mount != c.Mount && host.Within(mount, c.Mount):
		if c.Kind == newFolder {
			return nil // it is not empty
		}
		return errMount(mount)
	case mount != c.Mount && c.Kind == oldFile:
		return fmt.Errorf("%s is no longer mounted; mount it %s", c.Mount, orKeep)
	case parent != c.File.Parent() && c.Kind == oldFile:
		return fmt.Errorf("a folder above it has been replaced; bring that back %s", orKeep)
	case mount != c.Mount, parent != c.File.Parent():
		return nil
	case c.Kind == oldFile:
		err = r.restore(c, backup)
	default:
		err = r.remove(c.File, c.Kind == newHome)
	}
	if err != nil {
		return err
	}
	return r.sync(parent)
}

func errMount(path string) error {
	return fmt.Errorf("%s is a mount point, and cleaning never deletes across one; unmount it %s", path, orKeep)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// remove follows no link, and leaves a folder in which something stays.
func (r *reversal) remove(name rootfs.Name, contentsToo bool) error {
	if r.keeps(name) {
		return nil
	}
	if r.mounts[name.Path()] {
		return errMount(name.Path())
	}
	info, err := r.tree.Lstat(string(name))
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	if contentsToo && info.IsDir() {
		if err := r.empty(name); err != nil {
			return err
		}
	}
	if err := r.tree.Remove(string(name)); !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	return r.sync(name)
}

func (r *reversal) empty(name rootfs.Name) (first error) {
	folder, err := r.tree.Open(string(name))
	if err != nil {
		return err
	}
	entries, err := folder.Readdirnames(0)
	folder.Close()
	for _, entry := range entries {
		first = cmp.Or(first, r.remove(rootfs.Name(filepath.Join(string(name), entry)), true))
	}
	return cmp.Or(err, first)
}

// restore writes in place where it can, which keeps the file's hard links,
// labels and bind mounts. The backup outlasts a crash halfway.
func (r *reversal) restore(c change, backup string) error {
	from, err := os.Open(backup)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := r.tree.Lstat(string(c.File))
	if errors.Is(err, fs.ErrNotExist) {
		err = r.tree.MkdirAll(string(c.File.Parent()), 0o755)
	} else if err == nil {
		if stat := info.Sys().(*syscall.Stat_t); !info.Mode().IsRegular() || stat.Ino != c.Inode && stat.Nlink > 1 {
			err = r.tree.Remove(string(c.File))
		}
	}
	if err != nil {
		return fmt.Errorf("%w; clear the way %s", err, orKeep)
	}
	to, err := r.tree.Create(c.File, rootfs.Attributes{Mode: &c.Mode, UID: c.UID, GID: c.GID}, os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, flush(to))
}

// sync keeps a power cut from bringing a file back once the log is gone.
func (r *reversal) sync(folder rootfs.Name) error {
	f, err := r.tree.Open(string(folder))
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	return flush(f)
}

func flush(f *os.File) error {
	err := f.Sync()
	if errors.Is(err, syscall.EINVAL) { // as in /proc
		err = nil
	}
	return errors.Join(err, f.Close())
}
