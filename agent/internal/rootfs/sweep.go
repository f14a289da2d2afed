package rootfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// listedDepth keeps a dry run's text from growing with the square of a tree's depth.
const listedDepth = 32

// Verdict is what a [Sweep] does with an entry.
type Verdict int

const (
	// Spare leaves the entry and all in it.
	Spare Verdict = iota
	// Remove removes the entry, unless something in it stays.
	Remove
	// Empty sweeps a folder and leaves it. Any other entry is removed.
	Empty
	// EmptyMount sweeps a folder that is known to be a mount point.
	EmptyMount
)

// MountError is the path of a mount point that stood in a sweep's way.
type MountError string

func (e MountError) Error() string {
	return string(e) + " is a mount point, and cleaning never deletes across one; " +
		"unmount it in hooks.deprovision, or list it in clean.keepPaths"
}

// Entry is a file or folder that a sweep has come to.
type Entry struct {
	// Path has "…" for the folders that would take it past the kernel's limit.
	Path string

	folder *os.File
	name   string
}

// IsFolder follows no link.
func (e Entry) IsFolder() bool {
	var stat unix.Stat_t
	err := unix.Fstatat(int(e.folder.Fd()), e.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// Sweep removes a tree from the bottom up. It follows no link, and crosses no
// mount point unasked. Any Pod can make a tree of any depth, so it has one
// folder open at a time, and keeps only names for those above.
type Sweep struct {
	// Judge is asked before an entry is touched. An error spares the entry.
	Judge func(Entry) (Verdict, error)
	// DryRun, if set, is told of what would go, down to listedDepth, and nothing goes.
	DryRun func(path string)
}

// Run sweeps the entry of parent that the host knows by path. It removes all
// that it can before it returns the first error. What it removed stays away
// after a power cut.
func (s Sweep) Run(ctx context.Context, parent *os.Root, path string) error {
	folder, err := parent.Open(".")
	if err != nil {
		return err
	}
	w := &walk{Sweep: s, folder: folder}
	defer func() { w.folder.Close() }()
	id, err := identify(folder)
	if err != nil {
		return err
	}
	above, name := filepath.Split(path)
	w.path, w.levels = []byte(above), []level{{id: id, pathLen: len(above), todo: []string{name}}}
	for ctx.Err() == nil {
		here := w.here()
		if len(here.todo) > 0 {
			name, here.todo = here.todo[0], here.todo[1:]
			w.note(w.visit(w.entry(name)))
			continue
		}
		if here.changed && (here.stays || len(w.levels) == 1) {
			w.note(w.folder.Sync())
		}
		if len(w.levels) == 1 {
			return w.first
		}
		if err := w.ascend(); err != nil {
			return cmp.Or(w.first, err)
		}
	}
	return ctx.Err()
}

// folderID tells a folder from all others, and from its bind mounts.
type folderID struct {
	mount         string
	device, inode uint64
}

func identify(folder *os.File) (folderID, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(folder.Fd()), &stat); err != nil {
		return folderID{}, err
	}
	mount, err := mountOf(folder)
	return folderID{mount, stat.Dev, stat.Ino}, err
}

// level is a folder on the way down.
type level struct {
	name           string
	id             folderID
	pathLen        int
	todo           []string
	stays, changed bool
}

type walk struct {
	Sweep
	levels []level
	folder *os.File // that of the last level
	path   []byte   // of that folder, with a slash at the end
	first  error
}

func (w *walk) here() *level { return &w.levels[len(w.levels)-1] }

func (w *walk) note(err error) {
	if err != nil {
		w.here().stays, w.first = true, cmp.Or(w.first, err)
	}
}

func (w *walk) entry(name string) Entry {
	if len(w.path) > unix.PathMax {
		return Entry{string(w.path[:unix.PathMax]) + "…/" + name, w.folder, name}
	}
	return Entry{string(w.path) + name, w.folder, name}
}

func (w *walk) visit(e Entry) error {
	verdict, err := w.Judge(e)
	if err != nil || verdict == Spare {
		w.here().stays = true
		return err
	}
	inner, id, err := w.open(e.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return w.remove(e, 0)
	case err != nil:
		return fmt.Errorf("%s: %w", e.Path, err)
	case id.mount != w.here().id.mount && verdict != EmptyMount:
		inner.Close()
		return MountError(e.Path)
	}
	names, err := inner.Readdirnames(-1)
	if err != nil {
		inner.Close()
		return fmt.Errorf("%s: %w", e.Path, err)
	}
	slices.Sort(names)
	w.folder.Close()
	w.folder, w.path = inner, append(w.path, e.name+"/"...)
	w.levels = append(w.levels, level{name: e.name, id: id, pathLen: len(w.path), todo: names, stays: verdict != Remove})
	return nil
}

func (w *walk) open(name string) (*os.File, folderID, error) {
	fd, err := unix.Openat(int(w.folder.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, folderID{}, err
	}
	folder := os.NewFile(uintptr(fd), name)
	id, err := identify(folder)
	if err != nil {
		folder.Close()
	}
	return folder, id, err
}

// ascend fails unless ".." is the folder that the walk came from: after a move
// or a mount, it is somebody else's.
func (w *walk) ascend() error {
	left := *w.here()
	w.levels = w.levels[:len(w.levels)-1]
	w.path = w.path[:w.here().pathLen]
	outer, id, err := w.open("..")
	if err != nil {
		return fmt.Errorf("leave %s: %w", w.entry(left.name).Path, err)
	}
	w.folder.Close()
	switch w.folder = outer; {
	case id != w.here().id:
		return fmt.Errorf("%s was moved or mounted over during its removal; stop what does that, in hooks.deprovision", w.entry(left.name).Path)
	case left.stays:
		w.here().stays = true
	default:
		w.note(w.remove(w.entry(left.name), unix.AT_REMOVEDIR))
	}
	return nil
}

func (w *walk) remove(e Entry, flags int) error {
	if w.DryRun != nil {
		if len(w.levels) <= listedDepth {
			w.DryRun(e.Path)
		}
		return nil
	}
	err := unix.Unlinkat(int(w.folder.Fd()), e.name, flags)
	if errors.Is(err, unix.EPERM) {
		err = w.removeLocked(e.name, flags)
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		return MountError(e.Path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("remove %s: %w", e.Path, err)
	}
	w.here().changed = true
	return nil
}

// lockFlags are FS_IMMUTABLE_FL and FS_APPEND_FL, which keep even root from removing.
const lockFlags = 0x10 | 0x20

// removeLocked removes an entry that is immutable, or whose folder is. CSI
// drivers lock a mount point so, and leave it. What stays is locked again.
func (w *walk) removeLocked(name string, flags int) error {
	folder := int(w.folder.Fd())
	if len(w.levels) > 1 { // the folder above the tree is not the sweep's
		defer unlock(w.folder)()
	}
	var stat unix.Stat_t
	err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	// Opening a device could act on it, and a file with another name is not the sweep's alone.
	if kind := stat.Mode & unix.S_IFMT; err == nil && (kind == unix.S_IFDIR || kind == unix.S_IFREG && stat.Nlink == 1) {
		if fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			entry := os.NewFile(uintptr(fd), name)
			defer entry.Close()
			defer unlock(entry)()
		}
	}
	return unix.Unlinkat(folder, name, flags)
}

// unlock does what it can: the removal says what is still in its way.
func unlock(f *os.File) (relock func()) {
	set := func(flags uint32) { _ = unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(flags)) }
	flags, err := unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS)
	if err != nil || flags&lockFlags == 0 {
		return func() {}
	}
	set(flags &^ lockFlags)
	return func() { set(flags) }
}
