package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// lostAndFound belongs to the file system of a disk, not to its tenant.
const lostAndFound = "lost+found"

// Evidence names the credentials and datastores on the host, one path for each
// kind, or else a node that runs. A place that cannot be read counts: it might
// hold them.
func (h Host) Evidence() []string {
	if found := h.heldEvidence(nil); len(found) > 0 {
		return found
	}
	return h.runningEvidence()
}

func (h Host) heldEvidence(ignore func(path string) bool) (found []string) {
	moves := union(h.configuredMoves(), h.node.Moves)
	for _, a := range kubeadmAreas {
		for _, pattern := range a.secrets {
			if path := h.firstSecret([]area{{path: a.path, secrets: []string{pattern}}}, moves, ignore); path != "" {
				found = append(found, path)
			}
		}
	}
	for _, d := range distributions {
		if path := h.firstSecret(d.areas, moves, ignore); path != "" {
			found = append(found, path+" of "+d.name)
		}
	}
	return found
}

// CheckNoCredentials returns an error while the host holds any that are not kept.
func (h Host) CheckNoCredentials() error {
	if found := h.heldEvidence(h.keptAnywhere); len(found) > 0 {
		return fmt.Errorf("cleaning has left %s; remove it, or list it in clean.keepPaths", found[0])
	}
	return nil
}

// firstSecret returns the first in the areas, or where they have been moved to.
func (h Host) firstSecret(areas []area, moves []Move, ignore func(path string) bool) string {
	for _, a := range areas {
		if path := h.firstOf(a.path, a.secrets, ignore); path != "" {
			return path
		}
		for _, m := range moves {
			// What a link leads to has just been seen through it.
			if m.From == a.path && m.ByOption {
				if path := h.firstOf(m.To, a.secrets, ignore); path != "" {
					return path
				}
			}
		}
	}
	return ""
}

// used reports whether a node has used the folder as the area.
func (h Host) used(a area, folder string) bool {
	return h.firstOf(folder, slices.Concat(a.secrets, a.marks), nil) != ""
}

func (h Host) firstOf(folder string, patterns []string, ignore func(path string) bool) string {
	if len(patterns) > 1 && !h.exists(folder) {
		return ""
	}
	for _, pattern := range patterns {
		if path := h.firstMatch(folder, pattern, ignore); path != "" {
			return path
		}
	}
	return ""
}

// firstMatch allows wildcards in any part of the pattern, and takes the folder as text.
func (h Host) firstMatch(folder, pattern string, ignore func(path string) bool) string {
	entries, err := os.ReadDir(filepath.Join(h.root, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Sprintf("%s cannot be checked: %v", filepath.Join(folder, pattern), errors.Unwrap(err))
	}
	first, rest, deeper := strings.Cut(pattern, "/")
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if match, _ := filepath.Match(first, entry.Name()); !match || entry.Name() == lostAndFound || ignore != nil && ignore(path) {
			continue
		}
		if deeper {
			path = h.firstMatch(path, rest, ignore)
		}
		if path != "" {
			return path
		}
	}
	return ""
}
