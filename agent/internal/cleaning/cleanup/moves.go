package cleanup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// Move says that the content of an area lies elsewhere, by a link or a setting.
type Move struct {
	From string `json:"from"`
	// To has no link in it.
	To       string `json:"to"`
	ByOption bool   `json:"byOption,omitempty"`
}

// link is an area that was one before the tenant, and so is the operator's.
type link struct {
	To string `json:"to"`
	// Had has the names in that folder.
	Had []string `json:"had,omitempty"`
}

var (
	// No area is followed to one of systemFolders, to a folder above one, or into one of systemTrees.
	systemFolders = []string{"/etc", "/home", "/opt", "/root", "/run", "/usr/local", "/usr/share", "/var/lib", "/var/log"}
	systemTrees   = []string{"/boot", "/dev", "/proc", "/sys", "/usr/bin", "/usr/lib", "/usr/sbin"}

	// kubeletSettings are the patterns of the files that hold kubelet.service's flags.
	kubeletSettings = []string{
		"/etc/default/kubelet", "/etc/sysconfig/kubelet", kubeletDir + "/kubeadm-flags.env", adminUnits + "/" + KubeletUnit + "*",
	}
	commentLine = regexp.MustCompile(`(?m)^\s*[#;].*$`)
)

// locate returns where a path leads.
func (h Host) locate(path string) (string, error) {
	onDisk, err := filepath.EvalSymlinks(filepath.Join(h.root, path))
	if err == nil && !rootfs.Within(onDisk, h.root) {
		err = fmt.Errorf("%s leads out of root %s, to %s; remove the link", path, h.root, onDisk)
	}
	return h.asSeen(onDisk), err
}

func (h Host) isLink(path string) bool {
	info, err := os.Lstat(filepath.Join(h.root, path))
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

// follow returns the folder that a link or a setting leads to, if cleaning may work in it.
func (h Host) follow(path string) (string, error) {
	to, err := h.locate(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(filepath.Join(h.root, to)); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s leads to %s, which is not a folder; link it to a folder of its own", path, to)
	}
	if rootfs.WithinAny(to, systemTrees) || slices.ContainsFunc(systemFolders, func(folder string) bool { return rootfs.Within(folder, to) }) {
		return "", fmt.Errorf("%s leads to %s, a folder of the system, in which cleaning never deletes; link it to a folder of its own", path, to)
	}
	return to, nil
}

func (h Host) surveyLinks(_ context.Context, b *Baseline) error {
	b.Links = map[string]link{}
	for _, path := range CleanablePaths() {
		if !h.isLink(path) {
			continue
		}
		var l link
		if to, err := h.follow(path); err == nil {
			entries, err := os.ReadDir(filepath.Join(h.root, to))
			if err != nil {
				return err
			}
			l.To = to
			for _, entry := range entries {
				l.Had = append(l.Had, entry.Name())
			}
		}
		b.Links[path] = l
	}
	return nil
}

// dedicated reports whether the folder served the area alone before the tenant.
func (h Host) dedicated(a area, folder string) bool {
	l := h.before.Links[a.path]
	return h.before.Known && l.To == folder && !l.shared(a)
}

func (l link) shared(a area) bool {
	return slices.ContainsFunc(l.Had, func(name string) bool { return name != lostAndFound && !a.owns(name) && !matchesAny(name, a.inputs) })
}

// operatorsLink also holds in doubt, unless the link leads to what cleaning removes.
func (h Host) operatorsLink(path string) bool {
	if _, had := h.before.Links[path]; had || h.before.Known && h.before.Links != nil {
		return had
	}
	return !slices.ContainsFunc(h.node.Moves, func(m Move) bool {
		return m.From == path && !m.ByOption && rootfs.WithinAny(m.To, pathsOf(h.areas()))
	})
}

// linkedMoves follows a tenant's link only to a folder that a node has used.
func (h Host) linkedMoves() (moves []Move) {
	for _, a := range allAreas() {
		if l := h.before.Links[a.path]; h.before.Known && l.To != "" {
			moves = append(moves, Move{From: a.path, To: l.To})
		}
		if !h.isLink(a.path) {
			continue
		}
		_, had := h.before.Links[a.path]
		if to, err := h.follow(a.path); err == nil && (had || h.used(a, to) || !h.before.Known && a.secrets == nil) {
			moves = append(moves, Move{From: a.path, To: to})
		}
	}
	return moves
}

// configuredMoves follows --root-dir and --data-dir to the folders that a node has used.
func (h Host) configuredMoves() []Move {
	moves := h.movesIn(h.readSettings(kubeletSettings)+h.kubeletCommandLines(), kubeadmAreas)
	for _, d := range h.withNamedUnits(distributions) {
		moves = append(moves, h.movesIn(h.readSettings(slices.Concat(d.unitFiles, d.settings)), slices.Concat(kubeadmAreas, d.areas))...)
	}
	return union(nil, moves)
}

func (h Host) movesIn(settings string, areas []area) (moves []Move) {
	for _, a := range areas {
		if a.option == nil {
			continue
		}
		for _, match := range a.option.FindAllStringSubmatch(settings, -1) {
			home, _ := h.locate(a.path) // it need not exist
			// Under a test root, a script may spell the path out in full.
			path := filepath.Clean(match[1])
			if rootfs.Within(path, h.root) {
				path = h.asSeen(path)
			}
			if to, err := h.follow(path); err == nil && to != home && h.used(a, to) {
				moves = append(moves, Move{From: a.path, To: to, ByOption: true})
			}
		}
	}
	return moves
}

// readSettings joins the files that match, and those in the folders that do.
func (h Host) readSettings(patterns []string) string {
	var text strings.Builder
	for _, pattern := range patterns {
		paths := h.glob(pattern)
		if len(paths) > 0 {
			paths = append(paths, h.glob(pattern+"/*.conf")...)
		}
		for _, path := range paths {
			text.Write(commentLine.ReplaceAll(h.read(path), nil))
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func (h Host) glob(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(h.root), pattern[1:]) // fails only on a bad pattern
	return under("/", paths...)
}

// placesOf returns every folder that serves as path, or as the part of an area that it names.
func (h Host) placesOf(path string) []string {
	places := []string{path}
	for above := filepath.Dir(path); above != "/"; above = filepath.Dir(above) {
		if to, err := h.locate(above); err == nil {
			places = []string{filepath.Join(to, path[len(above):])}
			break
		}
	}
	for _, m := range h.node.Moves {
		if rootfs.Within(path, m.From) {
			places = append(places, m.To+path[len(m.From):])
		}
	}
	return union(nil, places)
}

// keptAnywhere is kept for a path in a moved area, which keepPaths may name either way.
func (h Host) keptAnywhere(path string) bool {
	return h.keptMount(path) || slices.ContainsFunc(h.placesOf(path), h.kept)
}
