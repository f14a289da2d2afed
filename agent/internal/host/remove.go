package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// CleanedPaths are the folders that cleaning removes, or removes from.
var CleanedPaths = []string{
	"/etc/kubernetes", kubeletDir, "/var/lib/etcd", "/var/log/pods", "/var/log/containers",
	cniConfigDir, cniStateDir, "/var/lib/calico", "/run/flannel", "/run/cluster-api",
}

// RemoveData removes CleanedPaths but for what is to be kept, and then checks
// that nothing else is there. It removes all that it can before it returns the
// first error.
func (h Host) RemoveData(ctx context.Context) error {
	mounted, err := mountSet()
	if err != nil {
		return err
	}
	return h.removeData(ctx, mounted)
}

// PendingData says what RemoveData would remove once the volumes are unmounted.
func (h Host) PendingData(ctx context.Context) (lines []string, _ error) {
	mounted, err := mountSet()
	if err != nil {
		return nil, err
	}
	volumes, err := h.podMounts()
	h.keep = slices.Concat(h.keep, volumes)
	err = cmp.Or(err, h.sweepAll(ctx, mounted, func(folder *os.Root, name string) error {
		lines = append(lines, "remove "+h.asSeen(filepath.Join(folder.Name(), name)))
		return nil
	}))
	slices.Sort(lines)
	return lines, err
}

func mountSet() (map[string]bool, error) {
	points, err := mountPoints()
	mounted := map[string]bool{}
	for _, point := range points {
		mounted[point] = true
	}
	return mounted, err
}

// asSeen takes the root off a path.
func (h Host) asSeen(onDisk string) string {
	return filepath.Join("/", strings.TrimPrefix(onDisk, h.root))
}

func (h Host) removeData(ctx context.Context, mounted map[string]bool) error {
	if err := h.sweepAll(ctx, mounted, (*os.Root).Remove); err != nil {
		return err
	}
	return h.sweepAll(ctx, mounted, func(folder *os.Root, name string) error {
		return fmt.Errorf("%s came back after its removal; stop what writes it, in hooks.deprovision", filepath.Join(folder.Name(), name))
	})
}

func (h Host) sweepAll(ctx context.Context, mounted map[string]bool, act action) (first error) {
	h.keep = slices.Concat(h.keep, h.foreignCNIFiles())
	for _, path := range CleanedPaths {
		first = cmp.Or(first, sweep{h, mounted, act}.top(ctx, path))
	}
	return first
}

// action is done to an entry that must go, after it was done to all within it.
type action func(folder *os.Root, name string) error

// sweep walks what cleaning may remove.
type sweep struct {
	Host
	mounted map[string]bool
	act     action
}

func (s sweep) top(ctx context.Context, path string) error {
	if _, err := os.Lstat(filepath.Join(s.root, path)); errors.Is(err, fs.ErrNotExist) || s.kept(path) {
		return nil
	}
	// The folders above may be links, as long as they stay under the root.
	parent, err := filepath.EvalSymlinks(filepath.Join(s.root, filepath.Dir(path)))
	if err != nil {
		return err
	}
	if !Within(parent, s.root) {
		return fmt.Errorf("%s leads out of root %s, to %s; remove the link", filepath.Dir(path), s.root, parent)
	}
	folder, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer folder.Close()
	gone, err := s.entry(ctx, folder, path)
	if err != nil {
		return err
	}
	// Or a power cut could bring credentials back to a host that is called clean.
	if gone {
		return durable.Sync(parent)
	}
	return durable.Sync(parent, filepath.Join(parent, filepath.Base(path)))
}

// entry sweeps path, which is in folder, and reports whether all of it went.
func (s sweep) entry(ctx context.Context, folder *os.Root, path string) (gone bool, err error) {
	name := filepath.Base(path)
	onDisk := filepath.Join(folder.Name(), name)
	resolved := s.asSeen(onDisk) // differs if a folder above is a link
	// An operator may give a cleaned path a disk of its own. That is emptied.
	isTop, isMount := slices.Contains(CleanedPaths, path), s.mounted[onDisk]
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case s.kept(path), s.kept(resolved), name == lostAndFound && s.mounted[folder.Name()]:
		return false, nil
	case isMount && !isTop:
		return false, errMountPoint(path)
	}
	info, err := folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	holds := func(other string) bool { return Within(other, path) || Within(other, resolved) }
	switch {
	case info.IsDir():
		// containerd watches CNI's config folder, and fails if it goes.
		if emptied, err := s.contents(ctx, folder, path); !emptied || isMount || path == cniConfigDir {
			return false, err
		}
	case slices.ContainsFunc(s.keep, holds):
		return false, nil // a link on the way to a kept path
	case isTop && slices.ContainsFunc(s.Evidence(), holds):
		// Removing only the link would hide the data, and the host would look clean.
		return false, fmt.Errorf("%s is a symbolic link to credentials or etcd data, and cleaning follows none; "+
			"put a bind mount of its target in its place", path)
	}
	if err := s.act(folder, name); err != nil {
		return false, fmt.Errorf("remove %s: %w", path, err)
	}
	return true, nil
}

func errMountPoint(path string) error {
	return fmt.Errorf("%s is a mount point, and cleaning never deletes across one; "+
		"unmount it in hooks.deprovision, or list it in clean.keepPaths", path)
}

func (s sweep) contents(ctx context.Context, parent *os.Root, path string) (emptied bool, first error) {
	folder, crossed, err := rootfs.OpenFolder(parent, filepath.Base(path))
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	defer folder.Close()
	if crossed && !s.mounted[folder.Name()] { // it came after the table was read
		return false, errMountPoint(path)
	}
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	emptied = true
	for _, e := range entries {
		gone, err := s.entry(ctx, folder, filepath.Join(path, e.Name()))
		emptied, first = emptied && gone, cmp.Or(first, err)
	}
	return emptied, first
}

func (h Host) kept(path string) bool {
	return slices.ContainsFunc(h.keep, func(keep string) bool { return Within(path, keep) })
}
