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

	"github.com/moby/sys/mountinfo"

	"github.com/hostlease/hostlease/agent/internal/durable"
)

// CleanedPaths are all that cleaning removes.
var CleanedPaths = []string{"/etc/kubernetes", "/var/lib/kubelet", "/var/lib/etcd"}

// RemoveData removes CleanedPaths but for what is to be kept, and then checks
// that nothing else is there. It removes all that it can before it returns the
// first error.
func (h Host) RemoveData(ctx context.Context) error {
	// The mount table also shows bind mounts, which keep their device number.
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return fmt.Errorf("list mounts: %w", err)
	}
	mounted := map[string]bool{}
	for _, m := range mounts {
		mounted[m.Mountpoint] = true
	}
	return h.removeData(ctx, mounted)
}

func (h Host) removeData(ctx context.Context, mounted map[string]bool) error {
	stillThere := func(folder *os.Root, name string) error {
		return fmt.Errorf("%s came back after its removal; stop what writes it, in hooks.deprovision", filepath.Join(folder.Name(), name))
	}
	for _, act := range []action{(*os.Root).Remove, stillThere} {
		var first error
		for _, path := range CleanedPaths {
			first = cmp.Or(first, sweep{h, mounted, act}.top(ctx, path))
		}
		if first != nil {
			return first
		}
	}
	return nil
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
	resolved := filepath.Join("/", strings.TrimPrefix(onDisk, s.root)) // differs if a folder above is a link
	// An operator may give a cleaned path a disk of its own. That is emptied.
	isTop, isMount := slices.Contains(CleanedPaths, path), s.mounted[onDisk]
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case s.kept(path), s.kept(resolved), name == lostAndFound && s.mounted[folder.Name()]:
		return false, nil
	case isMount && !isTop:
		return false, fmt.Errorf("%s is a mount point, and cleaning never deletes across one; "+
			"unmount it in hooks.deprovision, or list it in clean.keepPaths", path)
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
		if emptied, err := s.contents(ctx, folder, path); !emptied || isMount {
			return false, err
		}
	case slices.ContainsFunc(s.keep, holds):
		return false, nil // a link on the way to a kept path
	case isTop && slices.ContainsFunc(s.Evidence(), holds):
		// Removing only the link would hide the data, and the host would look clean.
		return false, fmt.Errorf("%s is a symbolic link to credentials or etcd data, and cleaning follows none; "+
			"empty its target in hooks.deprovision, or use a mount in its place", path)
	}
	if err := s.act(folder, name); err != nil {
		return false, fmt.Errorf("remove %s: %w", path, err)
	}
	return true, nil
}

func (s sweep) contents(ctx context.Context, parent *os.Root, path string) (emptied bool, first error) {
	folder, err := parent.OpenRoot(filepath.Base(path))
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	defer folder.Close()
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
