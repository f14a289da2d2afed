// Package cleanup looks at and removes what Kubernetes keeps on a host.
//
// Under a test root it touches only files, and only there.
package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
)

// Host is the tree that the agent manages.
type Host struct {
	sys    system.System
	root   string // has no symbolic link in it
	keep   []string
	before Baseline
	made   Made
	node   NodeInfo
}

// New returns the host whose cleaning spares the paths in keep. It makes a test root that is missing.
func New(root string, keep []string) (h Host, err error) {
	h = Host{sys: system.At(root), keep: keep}
	if err = os.MkdirAll(root, 0o755); err == nil {
		h.root, err = h.sys.Root()
	}
	if err != nil {
		return Host{}, fmt.Errorf("open root: %w; set root to a folder", err)
	}
	return h, nil
}

// Keeping returns the host whose cleaning spares these paths instead.
func (h Host) Keeping(paths []string) Host {
	h.keep = paths
	return h
}

// exists follows no link at the path's end, and holds in doubt.
func (h Host) exists(path string) bool {
	_, err := os.Lstat(filepath.Join(h.root, path))
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

func (h Host) read(path string) []byte { return rootfs.ReadSmall(filepath.Join(h.root, path)) }
