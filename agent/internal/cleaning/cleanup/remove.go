package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// RemoveData removes the tenant's areas but for what is to be kept, and then checks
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
	points, err := pointsOf(h.sys.Mounts())
	if len(points) > 0 {
		h.keep = slices.Concat(h.keep, h.podMountsAmong(points), h.runtimeMountsAmong(points))
	}
	err = cmp.Or(err, h.sweepAll(ctx, mounted, func(path string) { lines = append(lines, "remove "+path) }))
	slices.Sort(lines)
	return slices.Compact(lines), err
}

func mountSet() (map[string]bool, error) {
	points, err := mountPoints()
	return setOf(points), err
}

// asSeen takes the root off a path.
func (h Host) asSeen(onDisk string) string {
	return filepath.Join("/", strings.TrimPrefix(onDisk, h.root))
}

func (h Host) removeData(ctx context.Context, mounted map[string]bool) error {
	if err := h.sweepAll(ctx, mounted, nil); err != nil {
		return err
	}
	var back string
	if err := h.sweepAll(ctx, mounted, func(path string) { back = cmp.Or(back, path) }); err != nil || back == "" {
		return err
	}
	return fmt.Errorf("%s came back after its removal; stop what writes it, in hooks.deprovision", back)
}

func (h Host) sweepAll(ctx context.Context, mounted map[string]bool, dryRun func(path string)) (first error) {
	foreign := h.foreignCNIFiles()
	s := sweep{Host: h, mounted: mounted, foreign: setOf(foreign), onTheWay: map[string]bool{}, hiding: map[string]bool{}, operators: map[string]operatorFile{}}
	for _, path := range slices.Concat(h.keep, foreign) {
		for above := filepath.Dir(path); !s.onTheWay[above]; above = filepath.Dir(above) {
			s.onTheWay[above] = true
		}
	}
	for _, f := range h.before.OperatorFiles {
		s.operators[f.Path] = f
	}
	for _, a := range h.areas() {
		for link, below := range h.innerLinks(a) {
			s.hiding[link] = s.hiding[link] || h.firstMatch(link, below, h.kept) != ""
		}
	}
	for _, p := range h.places() {
		first = cmp.Or(first, s.top(ctx, p, dryRun))
	}
	return first
}

// place is where the content of an area lies.
type place struct {
	area
	at string
	// shared is set if others may use the folder too.
	shared bool
}

func (p place) moved() bool { return p.at != p.path }

// places has the moved areas first, while their links still lead there.
func (h Host) places() (places []place) {
	areas := h.areas()
	for _, m := range h.node.Moves {
		if i := slices.IndexFunc(areas, func(a area) bool { return a.path == m.From }); i >= 0 {
			places = append(places, place{areas[i], m.To, !h.dedicated(areas[i], m.To)})
		}
	}
	for _, path := range h.distributionUnitFiles() {
		areas = append(areas, area{path: path})
	}
	for _, a := range areas {
		places = append(places, place{area: a, at: a.path})
	}
	return places
}

func (h Host) distributionUnitFiles() (paths []string) {
	for _, d := range h.distributions() {
		for _, pattern := range d.unitFiles {
			paths = append(paths, h.glob(pattern)...)
		}
	}
	return paths
}

// sweep decides what goes of the places.
type sweep struct {
	Host
	mounted map[string]bool
	// foreign has CNI's files that stay, and onTheWay the folders above all that is kept.
	foreign, onTheWay map[string]bool
	// hiding has the links whose removal would only hide a node's state.
	hiding    map[string]bool
	operators map[string]operatorFile
}

func (s sweep) top(ctx context.Context, p place, dryRun func(path string)) error {
	if !s.exists(p.at) || s.kept(p.path) || s.foreign[p.path] {
		return nil
	}
	// The folders above may be links, as long as they stay under the root.
	above := filepath.Dir(p.at)
	parent, err := s.locate(above)
	if err != nil {
		return err
	}
	if p.moved() && (parent != above || s.isLink(p.at)) {
		return fmt.Errorf("%s, which served as %s, now leads elsewhere; put the folder back, or remove the link", p.at, p.path)
	}
	folder, err := os.OpenRoot(filepath.Join(s.root, parent))
	if err != nil {
		return err
	}
	defer folder.Close()
	top := filepath.Join(parent, filepath.Base(p.at))
	judge := func(e rootfs.Entry) (rootfs.Verdict, error) {
		inside := e.Path[len(p.at):]
		if filepath.Dir(e.Path) == p.at && !p.owns(inside[1:]) && (p.shared || s.cameLater(p, e.Path)) {
			return rootfs.Spare, nil
		}
		verdict, err := s.judge(e, p, p.path+inside, top+inside)
		if verdict == rootfs.Remove && p.shared && s.operators[p.path+inside].Path == "" && s.predates(e.Path) {
			verdict = map[bool]rootfs.Verdict{true: rootfs.Empty, false: rootfs.Spare}[e.IsFolder()]
		}
		return verdict, err
	}
	return rootfs.Sweep{Judge: judge, DryRun: dryRun}.Run(ctx, folder, p.at)
}

// judge knows an entry by its path in the area, and by the one with no link in it.
func (s sweep) judge(e rootfs.Entry, p place, path, resolved string) (rootfs.Verdict, error) {
	onDisk := strings.TrimSuffix(s.root, "/") + resolved
	isTop := path == p.path
	operators, isOperators := s.operators[path]
	switch {
	case s.kept(path), s.kept(resolved), s.foreign[path], filepath.Base(path) == lostAndFound && s.mounted[filepath.Dir(onDisk)]:
		return rootfs.Spare, nil
	case s.mounted[onDisk] && !isTop && !isKubeletDir(path):
		return rootfs.Spare, rootfs.MountError(e.Path)
	case s.mounted[onDisk]: // an operator may give an area a disk of its own
		return rootfs.EmptyMount, nil
	case e.IsFolder():
		// containerd watches CNI's config folder, and fails if it goes.
		if path == cniConfigDir || operators.Mode.IsDir() || isTop && p.moved() {
			return rootfs.Empty, nil
		}
	case isTop && s.isLink(path):
		return s.judgeLink(p.area)
	case s.hiding[path]:
		return rootfs.Spare, fmt.Errorf("%s is a symbolic link to credentials or a datastore, and cleaning never follows it; empty what it leads to in hooks.deprovision", path)
	case s.onTheWay[path], s.onTheWay[resolved]:
		return rootfs.Spare, nil // a link on the way to a kept path
	case isOperators && (s.unchanged(operators) || s.editedLater(operators)):
		return rootfs.Spare, nil
	}
	return rootfs.Remove, nil
}

func (h Host) predates(path string) bool {
	born := h.born(path)
	return !born.IsZero() && !born.After(h.before.Time)
}

// cameLater reports whether the operator may have put something on a disk that was empty, and is not named for its area.
func (h Host) cameLater(p place, path string) bool {
	return p.moved() && !strings.Contains(filepath.Base(p.at), filepath.Base(p.path)) && !h.made.Until.IsZero() && h.born(path).After(h.made.Until)
}

func (s sweep) judgeLink(a area) (rootfs.Verdict, error) {
	if _, err := s.follow(a.path); err != nil && s.firstOf(a.path, a.secrets, s.kept) != "" {
		// Removing only the link would hide the data, and the host would look clean.
		return rootfs.Spare, fmt.Errorf("%s is a symbolic link to credentials or etcd data: %w", a.path, err)
	}
	if a.own != nil && s.operatorsLink(a.path) || s.onTheWay[a.path] || s.unchanged(s.operators[a.path]) {
		return rootfs.Spare, nil
	}
	return rootfs.Remove, nil
}

func (h Host) kept(path string) bool { return rootfs.WithinAny(path, h.keep) }
