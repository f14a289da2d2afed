package cleanup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

const (
	cniConfigDir  = "/etc/cni/net.d"
	cniStateDir   = "/var/lib/cni"
	maxConfigSize = 1 << 20
)

var bridgeKey = regexp.MustCompile(`"bridge"\s*:\s*"([^"]+)"`)

// savedFile has Data only if it is a plain file of CNI's config.
type savedFile struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Data []byte      `json:"data,omitempty"`
}

func (h Host) surveyCNIFiles(_ context.Context, b *Baseline) error {
	for _, top := range []string{cniConfigDir, cniStateDir} {
		// The slash has a link to the folder followed.
		err := filepath.WalkDir(filepath.Join(h.root, top)+"/", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			saved := savedFile{Path: h.asSeen(path), Mode: info.Mode()}
			if top == cniConfigDir && info.Mode().IsRegular() {
				saved.Data = rootfs.ReadSmall(path)
			}
			b.CNIFiles = append(b.CNIFiles, saved)
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("list %s: %w", top, err)
		}
	}
	return nil
}

// foreignCNIFiles lists what in CNI's folders is not known to be the tenant's.
func (h Host) foreignCNIFiles() []string {
	paths := make([]string, len(h.before.CNIFiles))
	for i, file := range h.before.CNIFiles {
		paths[i] = file.Path
	}
	paths = slices.Concat(paths, h.glob(cniConfigDir+"/*podman*"), h.glob(cniStateDir+"/*/podman*"))
	if !h.before.Known && !h.node.Node {
		return append(paths, cniConfigDir)
	}
	return append(paths, h.unclaimedCNIConfig()...)
}

// unclaimedCNIConfig lists, where there is no baseline, what neither holds nor names a cluster's credentials.
func (h Host) unclaimedCNIConfig() []string {
	return slices.DeleteFunc(h.glob(cniConfigDir+"/*"), func(path string) bool {
		return h.before.Known || matchesAny(filepath.Base(path), []string{"*kubeconfig*", "*podman*", "multus.d", "whereabouts.d"}) ||
			bytes.Contains(h.read(path), []byte("kubeconfig"))
	})
}

// SparingCNI returns the host whose cleaning leaves what CNI's plugins need to
// tear down a Pod's network.
func (h Host) SparingCNI() Host {
	h.keep = slices.Concat(h.keep, []string{cniConfigDir, cniStateDir})
	return h
}

// cniBridges returns the names of the bridges in CNI's config.
func (h Host) cniBridges() (names []string) {
	for _, path := range h.glob(cniConfigDir + "/*") {
		for _, match := range bridgeKey.FindAllSubmatch(h.read(path), -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

// SetCNIConfigAside copies to a folder the operator's files that now differ. A
// plugin's edit looks like the operator's own.
func (h Host) SetCNIConfigAside(folder string) error {
	for _, file := range h.before.CNIFiles {
		now := h.read(file.Path)
		if file.Data == nil || now == nil || bytes.Equal(now, file.Data) || h.kept(file.Path) {
			continue
		}
		if err := cmp.Or(os.MkdirAll(folder, 0o700), durable.WriteFile(filepath.Join(folder, filepath.Base(file.Path)), now, 0o600)); err != nil {
			return fmt.Errorf("keep a copy of %s: %w; give stateDir free space", file.Path, err)
		}
	}
	return nil
}

// CNIConfig puts back the operator's files that a plugin replaced or set aside.
func (h Host) CNIConfig() Task {
	return func(context.Context) (changes []change, _ error) {
		for _, file := range h.before.CNIFiles {
			if file.Data != nil && !h.kept(file.Path) && !bytes.Equal(h.read(file.Path), file.Data) {
				changes = append(changes, change{"put back " + file.Path, func(context.Context) error { return h.makeWayTo(file.Path, file.putBack) }})
			}
		}
		return changes, nil
	}
}

func (file savedFile) putBack(tree rootfs.FS, name rootfs.Name) error {
	// A link in the file's place must not be written through.
	if err := tree.Remove(string(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := tree.WriteFile(string(name), file.Data, file.Mode.Perm()); err != nil {
		return err
	}
	tree.Label(name)
	return durable.Sync(tree.OnDisk(name), tree.OnDisk(name.Parent()))
}
