package cleanup

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// maxHostPaths keeps a tenant from filling the notes.
const maxHostPaths = 1000

// SeenContainers are those whose mounts are known, by ID.
type SeenContainers map[string]bool

// WithHostPaths adds the folders and files of the host that the containers
// not yet seen can write to. It forgets the containers that are gone.
func (h Host) WithHostPaths(ctx context.Context, c NodeInfo, seen SeenContainers) NodeInfo {
	listed := map[string]bool{}
	for _, s := range h.sockets() {
		_ = s.call(ctx, answerLimit, func(ctx context.Context, client criClient) error { // the next look takes up the rest
			answer, err := client.ListContainers(ctx, &cri.ListContainersRequest{})
			for _, container := range answer.GetContainers() {
				id := container.GetId()
				if listed[id] = true; seen[id] {
					continue
				}
				status, err := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
				if seen[id] = err == nil; len(c.HostPaths) < maxHostPaths {
					c.HostPaths = union(c.HostPaths, hostPathsOf(status.GetStatus().GetMounts()))
				}
			}
			return err
		})
	}
	maps.DeleteFunc(seen, func(id string, _ bool) bool { return !listed[id] })
	return c
}

// podFolder matches what the kubelet and the runtime make for each Pod, wherever they keep it.
var podFolder = regexp.MustCompile(`/pods/[0-9a-f-]{32,36}/|/sandboxes/[0-9a-f]{64}/`)

func hostPathsOf(mounts []*cri.Mount) (paths []string) {
	for _, m := range mounts {
		path := filepath.Clean(m.GetHostPath())
		if strings.Contains(path, "/volume-subpaths/") || strings.Contains(path, "/kubernetes.io~local-volume/") {
			path = originOf(path)
		}
		if !m.GetReadonly() && filepath.IsAbs(path) && !podFolder.MatchString(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// originOf returns the host's own path to what the kubelet has bound for a Pod, or the same path.
func originOf(path string) string {
	mounts, _ := mountinfo.GetMounts(nil) // without them, it is not listed
	i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool { return m.Mountpoint == path })
	for _, m := range mounts {
		if i >= 0 && m.Major == mounts[i].Major && m.Minor == mounts[i].Minor && rootfs.Within(mounts[i].Root, m.Root) &&
			!podFolder.MatchString(m.Mountpoint+"/") && !strings.Contains(m.Mountpoint, "/plugins/") {
			return filepath.Join(m.Mountpoint, strings.TrimPrefix(mounts[i].Root, m.Root))
		}
	}
	return path
}

// onLocalDisk goes by the mount table, since a look at a path on a server that is gone would hang.
func (h Host) onLocalDisk(path string) bool {
	mounts, _ := h.sys.Mounts() // with none, it is on the root
	mounts = slices.DeleteFunc(mounts, func(m *mountinfo.Info) bool { return m.Mountpoint == "/" || !rootfs.Within(path, m.Mountpoint) })
	if len(mounts) == 0 {
		return true
	}
	last := mounts[len(mounts)-1]
	return strings.HasPrefix(last.Source, "/dev/") || last.FSType == "zfs"
}
