// Package cleanup looks at and removes what Kubernetes keeps on a host.
//
// Under a root other than "/" it touches only files, and only there.
package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Host is the tree that the agent manages.
type Host struct {
	root   string // has no symbolic link in it
	keep   []string
	before Baseline
	made   Made
	clues  Clues
}

// New returns the host under root, whose cleaning spares the paths in keep.
func New(root string, keep []string) (Host, error) {
	resolved, err := "", os.MkdirAll(root, 0o755)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return Host{}, fmt.Errorf("open root: %w; set root to a folder", err)
	}
	return Host{root: resolved, keep: keep}, nil
}

// Keeping returns the host whose cleaning spares these paths instead.
func (h Host) Keeping(paths []string) Host {
	h.keep = paths
	return h
}

// Real reports whether this is the machine itself, and not a test's folder.
func (h Host) Real() bool { return h.root == "/" }

// Within reports whether path is folder or lies in it. Both must be clean.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// exists follows no link at the path's end, and holds in doubt.
func (h Host) exists(path string) bool {
	_, err := os.Lstat(filepath.Join(h.root, path))
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
