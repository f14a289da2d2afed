package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// CheckLayout returns why cleaning would fail after any tenant. A missing disk
// is no fault if it may yet be mounted, nor is a mount that may yet be undone.
func (h Host) CheckLayout(mayMount, mayUnmount bool) error {
	mounts, err := mountPoints()
	if err != nil {
		return err
	}
	for _, a := range allAreas() {
		if _, err := os.Lstat(filepath.Join(h.root, a.path)); errors.Is(err, fs.ErrNotExist) {
			continue // as most are, and this is the cheapest way to tell
		}
		folder, err := h.locate(a.path)
		linked := h.isLink(a.path)
		if linked {
			folder, err = h.follow(a.path)
		}
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case h.kept(a.path), missing && (!linked || mayMount):
			continue
		case missing:
			return fmt.Errorf("%s is a link that leads nowhere; mount its disk, or remove the link", a.path)
		case err != nil:
			return err
		}
		for link := range h.innerLinks(a) {
			if !mayUnmount && !h.kept(link) {
				return fmt.Errorf("%s is a link out of its folder, and cleaning never follows it; link all of %s instead, or empty it in hooks.deprovision", link, a.path)
			}
		}
		for _, point := range mounts {
			inside, ok := strings.CutPrefix(point, filepath.Join(h.root, folder)+"/")
			name, _, _ := strings.Cut(inside, "/")
			if ok && !mayUnmount && (!linked || a.owns(name)) && !h.kept(a.path+"/"+inside) && !h.kept(h.asSeen(point)) && !isKubeletDir(a.path+"/"+inside) {
				return fmt.Errorf("%s is a mount point, and cleaning never deletes across one; unmount it, or list it in clean.keepPaths", h.asSeen(point))
			}
		}
	}
	return nil
}

// innerLinks gives each link that leads out of the areas on the way to a secret, with the rest of its pattern.
func (h Host) innerLinks(a area) iter.Seq2[string, string] {
	return func(yield func(link, below string) bool) {
		for _, pattern := range a.secrets {
			if pattern == "*" {
				pattern = "member/*"
			}
			for above := filepath.Dir(pattern); above != "."; above = filepath.Dir(above) {
				for _, link := range h.glob(a.path + "/" + above) {
					to, err := h.locate(link)
					if err == nil && h.isLink(link) && !rootfs.WithinAny(to, h.locateAll(CleanablePaths())) && !yield(link, pattern[len(above)+1:]) {
						return
					}
				}
			}
		}
	}
}

func isKubeletDir(path string) bool {
	return slices.ContainsFunc(distributions, func(d distribution) bool { return d.kubeletDir == path })
}

// Protected lists what no program may change for a cleaning: all that is to be
// kept, and every mount that is not the system's own.
func (h Host) Protected() []string {
	points, _ := mountPoints() // the cleaning fails on that before
	points = slices.DeleteFunc(points, func(point string) bool {
		return rootfs.WithinAny(point, slices.Concat(systemTrees, []string{"/etc", "/run", "/tmp", "/usr", "/efi", "/snap"})) ||
			slices.Contains([]string{"/", "/opt", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp"}, point)
	})
	paths := union(points, slices.DeleteFunc(slices.Clone(h.keep), func(path string) bool { return !h.exists(path) || rootfs.Within(path, "/dev") }))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(above string) bool { return above != path && rootfs.Within(path, above) })
	})
}
