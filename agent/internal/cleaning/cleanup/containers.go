package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

const (
	killLimit    = 5 * time.Second
	killInterval = 10 * time.Millisecond
)

// tier is when a Pod is stopped. Each serves those before it, with their
// volumes or their network.
type tier int

const (
	ordinary tier = iota
	privileged
	hostNetwork
)

// tiers goes by the kernel, since a distribution's runtime stops with its kubelet.
func tiers(found []workload) map[podUID]tier {
	byPod := map[podUID]tier{}
	for _, w := range found {
		t := ordinary
		if w.Shares("net") {
			t = hostNetwork
		} else if w.mayMount() {
			t = privileged
		}
		byPod[w.pod] = max(byPod[w.pod], t)
	}
	return byPod
}

func (p workload) mayMount() bool {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(p.PID)}, [2]unix.CapUserData{}
	return unix.Capget(&header, &sets[0]) == nil && sets[0].Permitted&(1<<unix.CAP_SYS_ADMIN) != 0
}

func (h Host) podProcesses() []workload {
	return slices.DeleteFunc(h.ownWorkloads(), func(w workload) bool { return !w.ours })
}

// RemoveContainers stops and removes the Pods tier by tier, unmounts the volumes
// while their drivers still run, and then checks as [Host.CheckStopped] does.
func (h Host) RemoveContainers(ctx context.Context) error {
	running := h.podProcesses()
	if slices.ContainsFunc(running, func(w workload) bool { return w.PID == os.Getpid() }) {
		return errors.New("the agent itself runs in a Pod, so it kills none; run it as a service of the host")
	}
	listed := map[socket][]*cri.PodSandbox{}
	for _, s := range h.sockets() {
		listed[s], _ = s.listPods(ctx) // its processes stand in for a silent runtime's Pods
	}
	tierOf := tiers(running)
	for t := ordinary; t <= hostNetwork; t++ {
		due := func(pod podUID) bool { return tierOf[pod] <= t }
		h.stopPods(ctx, listed, func(pod podUID) bool { return tierOf[pod] == t })
		left := func() []proc.Process {
			return processesOf(h.podProcesses(), func(w workload) bool { return due(w.pod) })
		}
		if killAll(ctx, left) == nil && len(h.podProcesses()) > 0 {
			if err := h.Volumes().Do(ctx); err != nil {
				slog.Warn("Stopping the next Pods, though a volume is still mounted", "error", err)
			}
		}
	}
	if err := errors.Join(ctx.Err(), h.CheckStopped()); err != nil {
		return err
	}
	return h.sys.Do(func() error { return h.removePodCgroups(ctx) })
}

func processesOf(found []workload, wanted func(workload) bool) (processes []proc.Process) {
	for _, w := range found {
		if wanted(w) {
			processes = append(processes, w.Process)
		}
	}
	return processes
}

// stopPods gives the chosen Pods their grace period, and has their runtime remove them.
func (h Host) stopPods(ctx context.Context, listed map[socket][]*cri.PodSandbox, chosen func(podUID) bool) {
	known := map[podUID]bool{}
	for s, pods := range listed {
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod *cri.PodSandbox) bool { return !chosen(podUID(pod.GetMetadata().GetUid())) })
		if len(pods) == 0 {
			continue
		}
		for _, pod := range pods {
			known[podUID(pod.GetMetadata().GetUid())] = true
		}
		if err := errors.Join(s.stopContainers(ctx, pods), s.removePods(ctx, pods)); err != nil {
			slog.Warn("The container runtime did not remove every Pod, so their processes are killed", "socket", s, "error", err)
		}
	}
	h.terminate(ctx, func(pod podUID) bool { return chosen(pod) && !known[pod] })
}

// terminate does for Pods without a runtime what that would: it sends SIGTERM
// to each container's first process, and waits. The sandbox may hold the
// namespace of the others' processes, so it stays.
func (h Host) terminate(ctx context.Context, chosen func(podUID) bool) {
	all := h.podProcesses()
	first := processesOf(all, func(w workload) bool {
		return chosen(w.pod) && w.Name != "pause" && !slices.ContainsFunc(all, func(parent workload) bool { return parent.PID == w.Parent })
	})
	if len(first) == 0 {
		return
	}
	for _, p := range first {
		p.Signal(syscall.SIGTERM)
	}
	_ = clock.Poll(ctx, maxGrace, 5*killInterval, func() error { // the rest is killed
		return noneOf(processesOf(h.podProcesses(), func(w workload) bool {
			return slices.ContainsFunc(first, func(p proc.Process) bool { return p.ID == w.ID })
		}))
	})
}

// killAll looks again until nothing is left, since a process may fork, and
// none of them is a child to wait for.
func killAll(ctx context.Context, find func() []proc.Process) error {
	return clock.Poll(ctx, killLimit, killInterval, func() error {
		found := find()
		for _, p := range found {
			p.Signal(syscall.SIGKILL)
		}
		return noneOf(found)
	})
}

func noneOf(processes []proc.Process) error {
	if len(processes) > 0 {
		return fmt.Errorf("%s still runs; if SIGKILL does not end it, reboot the host", processes[0])
	}
	return nil
}

// Shims ends those that a distribution's own containerd has left. They hold its mounts.
func (h Host) Shims() Task {
	find := func() (shims []proc.Process) {
		all, _ := h.sys.Processes() // CheckStopped reports that
		for _, p := range all {
			serves := func(d distribution) bool {
				return d.socket != "" && strings.Contains(commandLine(p), "-address "+string(d.socket))
			}
			if p.Name == "containerd-shim" && p.Shares("pid") && slices.ContainsFunc(h.distributions(), serves) {
				shims = append(shims, p)
			}
		}
		return shims
	}
	return h.onMachine(func(context.Context) ([]change, error) {
		if len(h.distributions()) == 0 || len(find()) == 0 {
			return nil, nil
		}
		return []change{{"end the shims of the distribution's containerd", func(ctx context.Context) error { return killAll(ctx, find) }}}, nil
	})
}

// PendingContainers says what RemoveContainers would remove.
func (h Host) PendingContainers(ctx context.Context) []string {
	running, known := h.podProcesses(), map[podUID]bool{}
	tierOf := tiers(running)
	var byTier [hostNetwork + 1][]string
	for _, s := range h.sockets() {
		pods, _ := s.listPods(ctx) // the processes below stand in for a silent runtime's Pods
		for _, pod := range pods {
			uid := podUID(pod.GetMetadata().GetUid())
			known[uid] = true
			byTier[tierOf[uid]] = append(byTier[tierOf[uid]], "remove Pod "+podName(pod)+" and its containers")
		}
	}
	for _, w := range running {
		if !known[w.pod] {
			byTier[tierOf[w.pod]] = append(byTier[tierOf[w.pod]], "kill "+w.String())
		}
	}
	return slices.Concat(byTier[:]...)
}

// removePodCgroups drops the last tenant's limits along with its empty cgroups.
func (h Host) removePodCgroups(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	if err := h.sys.Systemd().DisableAndStop(ctx, "kubepods.slice"); err != nil {
		return err
	}
	unified, _ := filepath.Glob("/sys/fs/cgroup/kubepods*") // fails only on a bad pattern
	legacy, _ := filepath.Glob("/sys/fs/cgroup/*/kubepods*")
	for _, top := range append(unified, legacy...) {
		var folders []string
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return nil
		})
		for _, folder := range slices.Backward(folders) {
			_ = syscall.Rmdir(folder) // one that is busy holds no Pod, and does no harm
		}
	}
	return nil
}
