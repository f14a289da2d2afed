package cleanup

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

var (
	// podCgroup matches the cgroups of this host's Pods: the kubelet's own tree, and
	// the names that containerd makes when its cgroup driver is not the kubelet's.
	// A kubepods tree deeper down belongs to a cluster in a container.
	podCgroup = regexp.MustCompile(`^/kubepods(\.slice)?(/|$)|^/system\.slice/[^/]*containerd\.service/kubepods[^/]*:cri-containerd:`)
	// podInCgroup finds the UID, in which systemd's names have "_" for "-".
	podInCgroup = regexp.MustCompile(`pod([0-9a-f_-]{32,36})`)
	// kubeletNames are those of the processes that are a kubelet, or have one built in.
	kubeletNames     = []string{"kubelet", "k3s-server", "k3s-agent", "kubelite"}
	kubeconfigOption = option(`--kubeconfig`)
)

type podUID string

// process is one that no later process can be taken for.
type process struct {
	pid     int
	started uint64
	name    string
}

// workload is a process of a kubelet or of a Pod.
type workload struct {
	process
	parent  int
	kubelet bool
	ours    bool // it is in a podCgroup
	pod     podUID
	service string // that of a kubelet
}

// eachProcess skips those that have exited.
func eachProcess(procDir string, visit func(procfs.Proc, procfs.ProcStat)) error {
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return err
	}
	all, err := proc.AllProcs()
	for _, p := range all {
		// A zombie with threads has lost only the first of them.
		if stat, err := p.Stat(); err == nil && (stat.State != "Z" || stat.NumThreads > 1) {
			visit(p, stat)
		}
	}
	return err
}

// workloads asks the kernel, because containers outlive their runtime.
func workloads(procDir string) (found []workload, _ error) {
	err := eachProcess(procDir, func(p procfs.Proc, stat procfs.ProcStat) {
		w, inPod := workload{process: process{p.PID, stat.Starttime, stat.Comm}, parent: stat.PPID}, false
		cgroups, _ := p.Cgroups() // fails if it has exited
		for _, c := range cgroups {
			inPod = inPod || strings.Contains(c.Path, "kubepods")
			w.ours = w.ours || podCgroup.MatchString(c.Path)
			if match := podInCgroup.FindStringSubmatch(c.Path); match != nil {
				w.pod = podUID(strings.ReplaceAll(match[1], "_", "-"))
			}
			if service, ok := strings.CutPrefix(c.Path, "/system.slice/"); ok {
				w.service = service
			}
		}
		if w.kubelet = slices.Contains(kubeletNames, stat.Comm) && !inPod; w.kubelet || inPod {
			found = append(found, w)
		}
	})
	return found, err
}

func (p process) String() string { return fmt.Sprintf("process %d (%s)", p.pid, p.name) }

// shares reports whether the process is in the agent's namespace of a kind.
func (p process) shares(kind string) bool {
	ours, err := os.Readlink("/proc/self/ns/" + kind)
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", p.pid, kind)) // fails if it has exited
	return err == nil && ours == theirs
}

func (p process) commandLine() string {
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid)) // fails if it has exited
	return strings.ReplaceAll(string(words), "\x00", " ") + "\n"
}

// signal spares a process that has since been given the same ID. The caller looks again.
func (p process) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it only closes the pidfd
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return
	}
	if now, err := proc.Stat(); err == nil && now.Starttime == p.started {
		_ = handle.Signal(signal)
	}
}

// ownWorkloads leaves out those of a cluster in a container.
func (h Host) ownWorkloads() []workload {
	if !h.Real() {
		return nil
	}
	found, _ := workloads(procfs.DefaultMountPoint) // CheckStopped reports that
	return slices.DeleteFunc(found, func(w workload) bool { return !w.ours && (!w.kubelet || !w.shares("pid")) })
}

func (h Host) kubeletCommandLines() (lines string) {
	for _, w := range h.ownWorkloads() {
		if w.kubelet {
			lines += w.commandLine()
		}
	}
	return lines
}

// runningEvidence sees a node of any distribution, wherever it keeps its files.
// A kubelet that is only installed starts again and again, and has no kubeconfig.
func (h Host) runningEvidence() []string {
	for _, w := range h.ownWorkloads() {
		if w.ours {
			return []string{"a Pod's running container"}
		}
		if w.name != kubeletNames[0] {
			return []string{"a running " + w.name}
		}
		if match := kubeconfigOption.FindStringSubmatch(w.commandLine()); match != nil {
			if _, err := os.Stat(match[1]); !errors.Is(err, os.ErrNotExist) {
				return []string{match[1] + " of a running kubelet"}
			}
		}
	}
	return nil
}

// CheckStopped returns an error unless no kubelet and no Pod's container runs.
func (h Host) CheckStopped() error {
	if !h.Real() {
		return nil
	}
	return checkStopped(procfs.DefaultMountPoint)
}

func checkStopped(procDir string) error {
	found, err := workloads(procDir)
	if len(found) == 0 {
		return err
	}
	switch w := found[0]; {
	case w.kubelet:
		return fmt.Errorf("a kubelet still runs as process %d, outside the tenant's services; stop it in hooks.deprovision", w.pid)
	case w.ours:
		return fmt.Errorf("a Pod's container still runs (%s, process %d); if SIGKILL does not end it, reboot the host", w.name, w.pid)
	default:
		return fmt.Errorf("a Pod's container still runs (%s, process %d), in a cgroup outside /kubepods; "+
			"start the container runtime, or stop the container in hooks.deprovision", w.name, w.pid)
	}
}
