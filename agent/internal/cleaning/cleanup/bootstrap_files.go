package cleanup

import (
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

// BootstrapFiles removes the unit files, programs and kubeconfigs of [Made].
func (h Host) BootstrapFiles() Task {
	return func(ctx context.Context) (changes []change, _ error) {
		s, err := h.services(ctx)
		if err != nil {
			return nil, err
		}
		going := map[string]bool{}
		for _, path := range slices.Backward(h.removableFiles(s)) {
			if h.canRemove(path, going) {
				going[path] = true
				changes = append(changes, change{"remove " + path, func(context.Context) error { return h.unlink(path) }})
			}
		}
		return append(changes, h.loginChanges(going)...), nil
	}
}

// ReloadUnits has systemd forget the unit files that cleaning has removed.
func (h Host) ReloadUnits(ctx context.Context) error {
	folders := h.locateAll(unitFolders)
	// The kubelet's link goes with every release, and systemd needs no word of that.
	matters := func(path string) bool {
		return rootfs.WithinAny(path, folders) && (filepath.Base(path) != KubeletUnit || slices.Contains(folders, filepath.Dir(path)))
	}
	if len(h.distributions()) == 0 && !slices.ContainsFunc(h.made.Files, matters) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	return h.sys.Systemd().Reload(ctx)
}

func (h Host) removableFiles(s services) []string {
	units, programs, homes := h.locateAll(unitFolders), h.locateAll(programFolders), h.locateAll(homeFolders)
	return slices.DeleteFunc(slices.Clone(h.made.Files), func(path string) bool {
		above := filepath.Dir(path)
		switch {
		case h.keptAnywhere(path):
			return true
		case rootfs.WithinAny(path, units):
			return !h.isTenantsUnitFile(path, s)
		case slices.Contains(programs, above): // what stays may run one
			return h.someStay(s) || strings.HasPrefix(filepath.Base(path), "hostlease")
		}
		return !rootfs.WithinAny(path, suffixed(homes, "/.kube")) && !h.asLeft(path)
	})
}

func suffixed(paths []string, suffix string) (all []string) {
	for _, path := range paths {
		all = append(all, path+suffix)
	}
	return all
}

func (h Host) isTenantsUnitFile(path string, s services) bool {
	name, above := filepath.Base(path), filepath.Base(filepath.Dir(path))
	if strings.HasSuffix(above, ".d") {
		name = above
	}
	match := unitInName.FindStringSubmatch(name)
	if match == nil {
		return matchesAny(name, []string{"*.wants", "*.requires"}) // such a folder goes only if it is empty
	}
	unit := match[1]
	_, needed := s.needed[unit]
	snapds := strings.HasPrefix(unit, "snap.") && !h.isLink(path)
	return !needed && !snapds && !matchesAny(unit, essentialUnits) && !h.keepsUnit(unit)
}

// canRemove is false for a folder that holds anything else, and for a path that now leads elsewhere.
func (h Host) canRemove(path string, going map[string]bool) bool {
	if above, err := h.locate(filepath.Dir(path)); err != nil || above != filepath.Dir(path) || !h.exists(path) {
		return false
	}
	if h.isLink(path) {
		return true
	}
	entries, _ := os.ReadDir(filepath.Join(h.root, path)) // a file has none
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !going[filepath.Join(path, e.Name())] })
}

func (h Host) unlink(path string) error {
	onDisk := filepath.Join(h.root, path)
	if err := os.Remove(onDisk); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; remove it in hooks.deprovision, or list it in clean.keepPaths", errors.Unwrap(err))
	}
	return durable.Sync(filepath.Dir(onDisk))
}
