package cleanup

import (
	"context"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// Leftover is something of a tenant's that cleaning cannot undo.
type Leftover struct {
	Text string `json:"text"`
	// Path, if set, is what the tenant made. Its removal ends the leftover.
	Path string `json:"path,omitempty"`
	// Changed, if set, is a file that the tenant changed or removed. The leftover ends when it no longer has the Identity.
	Changed  string `json:"changed,omitempty"`
	Identity string `json:"identity,omitempty"`
	// InKernel says that Text is the name of a thing in the kernel.
	InKernel bool `json:"inKernel,omitempty"`
}

// Lasts reports whether the host itself shows when the leftover is gone. The
// others are known only of the last tenant.
func (l Leftover) Lasts() bool { return l.Path != "" || l.Changed != "" || l.InKernel }

// Leftovers lists what cleaning leaves, but for the paths that are going.
func (h Host) Leftovers(ctx context.Context, going func(path string) bool) []Leftover {
	if going == nil {
		going = func(string) bool { return false }
	}
	cleaned := slices.Concat(pathsOf(h.areas()), h.locateAll(pathsOf(h.areas())))
	stays := func(path string) bool {
		return !rootfs.WithinAny(path, cleaned) && !going(path) && !h.keptAnywhere(path) && h.onLocalDisk(path) && h.holdsData(path, cleaned, going)
	}
	found := slices.Concat(h.leftByPods(stays), h.leftByBootstrap(ctx, stays), h.leftReconfigured(ctx), h.leftBesideAreas(), h.leftInAreas())
	for _, d := range h.distributions() {
		if h.tenantsSnap(d) && h.holdsKept(d.areas[0].path) {
			found = append(found, Leftover{Text: "snap " + d.snap + ", which holds data that is kept", Path: d.areas[0].path})
		}
	}
	if _, unknown := h.tenantsImages(ctx, nil); unknown > 0 && h.node.Node {
		found = append(found, Leftover{Text: "container images, which may be the tenant's; 'crictl rmi --all' removes them"})
	}
	return found
}

// holdsData is false for a socket, and for a folder with nothing in it that stays.
func (h Host) holdsData(path string, cleaned []string, going func(string) bool) bool {
	info, err := os.Lstat(filepath.Join(h.root, path))
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode()&(os.ModeSocket|os.ModeDevice|os.ModeNamedPipe) == 0
	}
	folder, err := os.Open(filepath.Join(h.root, path))
	if err != nil {
		return true
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxFolderEntries) // an empty folder gives an error
	return slices.ContainsFunc(names, func(name string) bool {
		return !slices.Contains(cleaned, filepath.Join(path, name)) && !going(filepath.Join(path, name))
	})
}

func (h Host) leftByPods(stays func(string) bool) (found []Leftover) {
	for _, path := range slices.Sorted(slices.Values(h.node.HostPaths)) {
		if rootfs.WithinAny(path, h.kubeletDirs()) || !stays(path) {
			continue
		}
		l := Leftover{Text: path + ", a hostPath that a Pod could write to"}
		if !h.before.Time.IsZero() && h.born(path).After(h.before.Time) {
			l.Path = path
		}
		found = append(found, l)
	}
	return found
}

// bookkeeping matches what the system writes by itself, or beside a change that cleaning undoes.
var bookkeeping = []string{"*-", ".pwd.lock", ".updated", "ld.so.cache", "*_history", "snap[.-]*", ".cache", "hostlease*"}

func (h Host) leftByBootstrap(ctx context.Context, stays func(string) bool) (found []Leftover) {
	s, _ := h.services(ctx) // stopping them reports that
	for _, unit := range slices.Sorted(maps.Keys(s.needed)) {
		found = append(found, Leftover{Text: unit + ", which the bootstrap set up and " + s.needed[unit] + " needs"})
	}
	var listed []string
	for _, path := range h.made.Files {
		if !rootfs.WithinAny(path, listed) && !matchesAny(filepath.Base(path), bookkeeping) && stays(path) {
			listed, found = append(listed, path), append(found, Leftover{Text: path + ", which the bootstrap made", Path: path})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(h.made.Changed)) {
		if now := h.identity(path); now != h.made.Changed[path] && (h.made.Keys[path] == nil || h.kept(path)) && !matchesAny(filepath.Base(path), bookkeeping) && stays(path) {
			found = append(found, Leftover{Text: path + ", which the bootstrap changed", Changed: path, Identity: now})
		}
	}
	cleaned := pathsOf(h.areas())
	for _, path := range h.made.Removed {
		if !h.exists(path) && !rootfs.WithinAny(path, cleaned) && !rootfs.Within(path, "/run") && filepath.Base(path) != KubeletUnit && !matchesAny(filepath.Base(path), bookkeeping) {
			cleaned, found = append(cleaned, path), append(found, Leftover{Text: path + ", which the bootstrap removed", Changed: path})
		}
	}
	return found
}

// leftInAreas lists what stays in them though it may be the tenant's.
func (h Host) leftInAreas() (found []Leftover) {
	for _, f := range h.before.OperatorFiles {
		if rootfs.WithinAny(f.Path, pathsOf(h.areas())) && h.editedLater(f) {
			found = append(found, Leftover{Text: f.Path + ", a file of yours that was changed while the host was bound"})
		}
	}
	for _, path := range h.unclaimedCNIConfig() {
		if h.node.Node && !h.kept(path) && !slices.ContainsFunc(h.before.CNIFiles, func(f savedFile) bool { return f.Path == path }) {
			found = append(found, Leftover{Text: path + ", which may be the tenant's", Path: path})
		}
	}
	return found
}

// leftBesideAreas lists what came during the tenancy to a folder that an area may share.
func (h Host) leftBesideAreas() (found []Leftover) {
	for _, p := range h.places() {
		if !p.moved() {
			continue
		}
		entries, _ := os.ReadDir(filepath.Join(h.root, p.at)) // its sweep reports that
		for _, entry := range entries {
			path := filepath.Join(p.at, entry.Name())
			old := slices.Contains(h.before.Links[p.path].Had, entry.Name()) || h.born(path).Before(h.before.Time)
			if (p.shared || h.cameLater(p, path)) && !p.owns(entry.Name()) && entry.Name() != lostAndFound && !old && !h.kept(path) {
				found = append(found, Leftover{Text: path + ", in the folder that served as " + p.path, Path: path})
			}
		}
	}
	return found
}

// KernelLeftovers lists what the kernel still has of the tenancy. New addresses
// and routes may be the operator's, so they are not worth a reboot.
func (h Host) KernelLeftovers() (found []Leftover) {
	names := h.TenantsKernelState()
	if h.before.Known && h.before.Routes != nil {
		before := setOf(h.before.Routes)
		routes, _ := network.Retry(h.listRoutes) // what cannot be listed is not
		names = slices.Concat(names, h.strayAddresses(anyAddress), slices.DeleteFunc(routes, func(name string) bool { return before[name] }))
	}
	for _, name := range union(nil, names) {
		found = append(found, Leftover{Text: name, InKernel: true})
	}
	return found
}

func anyAddress(netip.Addr) bool { return true }

// Remaining returns those of the leftovers that are still there.
func (h Host) Remaining(leftovers []Leftover) []Leftover {
	var inKernel map[string]bool
	if slices.ContainsFunc(leftovers, func(l Leftover) bool { return l.InKernel }) {
		routes, _ := network.Retry(h.listRoutes) // what cannot be listed is not
		inKernel = setOf(slices.Concat(h.kernelState(true), Host{sys: h.sys, before: Baseline{Known: true}}.strayAddresses(anyAddress), routes))
	}
	return slices.DeleteFunc(slices.Clone(leftovers), func(l Leftover) bool {
		return l.InKernel && !inKernel[l.Text] || l.Path != "" && h.onLocalDisk(l.Path) && !h.exists(l.Path) ||
			l.Changed != "" && (h.exists(l.Changed) != (l.Identity != "") || h.identity(l.Changed) != l.Identity)
	})
}
