package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
		return !slices.ContainsFunc(homes, func(home string) bool { return rootfs.Within(path, home+"/.kube") }) && !h.asLeft(path)
	})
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

// asLeft reports whether nobody has edited a file of Made.Left since the bootstrap did.
func (h Host) asLeft(path string) bool {
	return h.made.Left[path] != "" && h.identity(path) == h.made.Left[path]
}

func (h Host) linesOf(path string) []string {
	return slices.Collect(strings.Lines(string(h.read(path))))
}

func (h Host) addedKeys(written map[string]string, before Snapshot) map[string][]string {
	added := map[string][]string{}
	for path := range written {
		_, had := before.Files[path]
		i := slices.IndexFunc(before.Copies, func(f operatorFile) bool { return f.Path == path })
		if !strings.HasSuffix(path, authorizedKeys) || had && i < 0 {
			continue
		}
		for _, line := range h.linesOf(path) {
			if key := strings.TrimSpace(line); key != "" && (i < 0 || !strings.Contains(string(before.Copies[i].Data), key)) {
				added[path] = append(added[path], key)
			}
		}
	}
	return added
}

// loginChanges puts back a file that is as the bootstrap left it. One that was edited since loses only the bootstrap's keys.
func (h Host) loginChanges(going map[string]bool) (changes []change) {
	replace := func(text string, f operatorFile) {
		if !going[f.Path] && !h.isLink(f.Path) && h.canRemove(f.Path, nil) && !h.kept(f.Path) {
			going[f.Path] = true
			changes = append(changes, change{text + f.Path, func(context.Context) error { return cmp.Or(h.unlink(f.Path), h.makeWayTo(f.Path, f.remake)) }})
		}
	}
	for _, f := range h.made.Copies {
		if h.asLeft(f.Path) {
			replace("put back ", f)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(h.made.Keys)) {
		lines, tenants := h.linesOf(path), setOf(h.made.Keys[path])
		rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return tenants[strings.TrimSpace(line)] })
		if f, err := h.readOperatorFile(path, 0); err == nil && len(rest) < len(lines) {
			f.Data = []byte(strings.Join(rest, ""))
			replace("remove the bootstrap's keys from ", f)
		}
	}
	return changes
}
