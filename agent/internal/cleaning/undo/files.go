package undo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const orKeep = "in hooks.deprovision, or list the path in clean.keepPaths"

func (r *reversal) keeps(name rootfs.Name) bool { return rootfs.WithinAny(name.Path(), r.kept) }

func (r *reversal) revertFile(ctx context.Context, c change, backup string) error {
	// A link or a mount that has come since leads to somebody else's file.
	parent, err := r.tree.Resolve(c.File.Parent().Path())
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	switch mount := r.mounts.holder(c.File); {
	case mount != c.Mount && rootfs.Within(mount, c.Mount):
		if c.Kind == newFolder {
			return nil // it is not empty
		}
		return rootfs.MountError(mount)
	case mount != c.Mount && r.ownMounts[c.Mount]:
		return nil // an earlier try has dealt with it, and then unmounted
	case mount != c.Mount && c.existed():
		return fmt.Errorf("%s is no longer mounted; mount it %s", c.Mount, orKeep)
	case parent != c.File.Parent() && c.existed():
		return fmt.Errorf("a folder above it has been replaced; bring that back %s", orKeep)
	case mount != c.Mount, parent != c.File.Parent():
		return nil
	}
	switch err := r.revertInFolder(ctx, c, backup); {
	case err == nil:
		return r.sync(parent)
	case (errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)) && r.unchanged(c, backup):
		return nil // the bootstrap could not write it either
	default:
		return err
	}
}

// unchanged reports whether the file is as it was before the change.
func (r *reversal) unchanged(c change, backup string) bool {
	info, err := r.tree.Lstat(string(c.File))
	if err != nil || !c.existed() {
		return absent(err) && !c.existed()
	}
	now := c
	if now.describe(info); now.Mode != c.Mode || now.UID != c.UID || now.GID != c.GID {
		return false
	}
	old, oldErr := os.ReadFile(backup)
	if c.isAppend() {
		old = old[:min(max(c.Offset, 0), len(old))]
	}
	content, err := r.tree.ReadFile(string(c.File))
	return oldErr == nil && err == nil && bytes.Equal(content, old)
}

func (r *reversal) revertInFolder(ctx context.Context, c change, backup string) error {
	folder, err := r.reach(c.File.Parent())
	if err == nil {
		defer folder.Close()
		err = r.checkNoNewMount(folder, c.File)
	}
	switch {
	case err != nil && !absent(err):
		return err
	case c.Kind == oldFile:
		return r.restore(c, backup)
	case err != nil:
		return nil
	case c.isAppend():
		return r.takeBack(folder, c, backup)
	case c.Kind == newHome:
		return rootfs.Sweep{Judge: r.judge}.Run(ctx, folder, c.File.Path())
	}
	return r.remove(folder, c.File)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func (r *reversal) judge(e rootfs.Entry) (rootfs.Verdict, error) {
	switch {
	case rootfs.WithinAny(e.Path, r.kept):
		return rootfs.Spare, nil
	case r.mounts[e.Path]:
		return rootfs.Spare, rootfs.MountError(e.Path)
	}
	return rootfs.Remove, nil
}

// remove follows no link, and leaves a folder in which something stays. It goes
// by an open folder, since a mount may come to cover a path at any time.
func (r *reversal) remove(parent *os.Root, name rootfs.Name) error {
	if r.mounts[name.Path()] {
		return rootfs.MountError(name.Path())
	}
	switch err := parent.Remove(filepath.Base(string(name))); {
	case absent(err):
		return nil
	case errors.Is(err, syscall.EBUSY):
		return rootfs.MountError(name.Path())
	case !errors.Is(err, syscall.ENOTEMPTY):
		return err
	}
	return r.sync(name)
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
		err = r.tree.MakeParents(c.File)
	} else if err == nil {
		if stat := info.Sys().(*syscall.Stat_t); !info.Mode().IsRegular() || stat.Ino != c.Inode && stat.Nlink > 1 {
			err = r.tree.Remove(string(c.File))
		} else if stat.Ino != c.Inode {
			r.tree.Label(c.File) // one that was moved here has kept its own
		}
	}
	if err != nil {
		return fmt.Errorf("%w; clear the way %s", err, orKeep)
	}
	to, err := r.tree.Create(c.File, c.attributes(), os.O_TRUNC)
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
