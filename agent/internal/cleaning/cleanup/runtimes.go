package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/systemd"
)

// hostRuntime is a container runtime that outlasts a tenant, so that it has to
// remove the tenant's Pods and images itself.
type hostRuntime struct {
	socket socket
	// servers are the units that may serve the socket, and helpers those that they need.
	servers, helpers []string
	// store holds its images, and records matches what it keeps of each Pod.
	store, records string
	// sharedStore is set if Podman or Docker keep their images there too.
	sharedStore bool
}

var hostRuntimes = []hostRuntime{
	{
		socket: "/run/containerd/containerd.sock", servers: []string{"containerd.service", "snap.k8s.containerd.service"},
		store: "/var/lib/containerd", records: "/var/lib/containerd/io.containerd.grpc.v1.cri/sandboxes/*",
	},
	{
		socket: "/run/crio/crio.sock", servers: []string{"crio.service"}, sharedStore: true,
		store: "/var/lib/containers", records: "/var/lib/containers/storage/overlay-containers/*/userdata/state.json",
	},
	{
		socket: "/run/cri-dockerd.sock", servers: []string{"cri-docker.service"}, sharedStore: true,
		helpers: []string{"cri-docker.socket", "docker.service", "docker.socket"},
		store:   "/var/lib/docker", records: "/var/lib/cri-dockerd/sandbox/*",
	},
}

func (h Host) runtimes() []hostRuntime { return system.Pick(h.sys, hostRuntimes, nil) }

func isRuntimeUnit(unit string) bool {
	return slices.ContainsFunc(hostRuntimes, func(r hostRuntime) bool { return slices.Contains(r.servers, unit) || slices.Contains(r.helpers, unit) })
}

// hasPods goes by the disk, for a runtime that does not answer.
func (r hostRuntime) hasPods() bool {
	records, _ := filepath.Glob(r.records) // fails only on a bad pattern
	return len(records) > 0
}

// ReviveRuntimes restarts one that does not answer and may hold something of
// the tenant's. That ends no container. The check of the Pods reports a failure.
func (h Host) ReviveRuntimes(ctx context.Context) {
	for _, r := range h.runtimes() {
		_, compared := h.before.Images[r.socket]
		if !r.hasPods() && (!compared || !h.exists(r.store)) {
			continue
		}
		// Docker's containerd has no CRI.
		if _, err := r.socket.listPods(ctx); err == nil || status.Code(err) == codes.Unimplemented {
			continue
		}
		slog.Warn("Restarting the container runtime, which does not answer", "socket", r.socket)
		if err := h.restartRuntime(ctx, r); err != nil {
			slog.Warn("The container runtime stays down", "error", err)
		}
	}
}

func (h Host) restartRuntime(ctx context.Context, r hostRuntime) error {
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	units, err := h.sys.Systemd().Matching(ctx, r.servers...)
	if len(units) == 0 {
		return cmp.Or(err, fmt.Errorf("there is no %s", r.servers[0]))
	}
	if err := h.sys.Systemd().Restart(ctx, units[0]); err != nil {
		return err
	}
	// containerd is up before its CRI has read its Pods again.
	return clock.Poll(ctx, removalLimit, 100*time.Millisecond, func() error {
		_, err := r.socket.listPods(ctx)
		return err
	})
}

// WithoutRuntimeOn does work while a runtime of this machine that keeps its store on the mount is stopped.
func WithoutRuntimeOn(ctx context.Context, point string, work func() error) (err error) {
	var units []string
	for _, r := range hostRuntimes {
		if store, _ := filepath.EvalSymlinks(r.store); store != "" && (rootfs.Within(store, point) || rootfs.Within(point, store)) { // it need not exist
			active, listErr := systemd.Local.Active(ctx, slices.Concat(r.servers, r.helpers)...)
			units, err = append(units, active...), cmp.Or(err, listErr)
		}
	}
	for _, unit := range units {
		err = cmp.Or(err, systemd.Local.Stop(ctx, unit))
	}
	err = cmp.Or(err, work())
	for _, unit := range units {
		err = cmp.Or(err, systemd.Local.Restart(ctx, unit))
	}
	return err
}

// CheckNoPods returns an error while a runtime keeps a Pod. Killing its
// processes leaves its containers, with their environment and files.
func (h Host) CheckNoPods(ctx context.Context) (first error) {
	for _, r := range h.runtimes() {
		pods, err := r.socket.listPods(ctx)
		if err != nil && r.hasPods() {
			return fmt.Errorf("the container runtime keeps the tenant's Pods, and does not answer: %w; "+
				"see 'systemctl status %s', or remove %s if it is uninstalled", err, r.servers[0], r.store)
		}
		first = cmp.Or(first, r.socket.checkNoPods(ctx, pods))
	}
	return first
}
