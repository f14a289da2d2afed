package cleanup

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/system/proc"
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

// workload is a process of a kubelet or of a Pod.
type workload struct {
	proc.Process
	kubelet bool
	ours    bool // it is in a podCgroup
	pod     podUID
	service string // that of a kubelet
}

// workloads asks the kernel, because containers outlive their runtime.
func workloads(all []proc.Process) (found []workload) {
	for _, p := range all {
		w, inPod := workload{Process: p}, false
		cgroups, _ := p.Files.Cgroups() // fails if it has exited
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
		if w.kubelet = slices.Contains(kubeletNames, p.Name) && !inPod; w.kubelet || inPod {
			found = append(found, w)
		}
	}
	return found
}

func commandLine(p proc.Process) string { return strings.Join(p.Args(), " ") + " \n" }

// ownWorkloads leaves out those of a cluster in a container.
func (h Host) ownWorkloads() []workload {
	all, _ := h.sys.Processes() // CheckStopped reports that
	return slices.DeleteFunc(workloads(all), func(w workload) bool { return !w.ours && (!w.kubelet || !w.Shares("pid")) })
}

func (h Host) kubeletCommandLines() (lines string) {
	for _, w := range h.ownWorkloads() {
		if w.kubelet {
			lines += commandLine(w.Process)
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
		if w.Name != kubeletNames[0] {
			return []string{"a running " + w.Name}
		}
		if match := kubeconfigOption.FindStringSubmatch(commandLine(w.Process)); match != nil {
			if _, err := os.Stat(match[1]); !errors.Is(err, os.ErrNotExist) {
				return []string{match[1] + " of a running kubelet"}
			}
		}
	}
	return nil
}

// CheckStopped returns an error unless no kubelet and no Pod's container runs.
func (h Host) CheckStopped() error { return checkStopped(h.sys.Processes()) }

func checkStopped(all []proc.Process, err error) error {
	found := workloads(all)
	if len(found) == 0 {
		return err
	}
	switch w := found[0]; {
	case w.kubelet:
		return fmt.Errorf("a kubelet still runs as process %d, outside the tenant's services; stop it in hooks.deprovision", w.PID)
	case w.ours:
		return fmt.Errorf("a Pod's container still runs (%s, process %d); if SIGKILL does not end it, reboot the host", w.Name, w.PID)
	default:
		return fmt.Errorf("a Pod's container still runs (%s, process %d), in a cgroup outside /kubepods; "+
			"start the container runtime, or stop the container in hooks.deprovision", w.Name, w.PID)
	}
}

// operatorsProcesses are all but Pods' and kubelets'.
func (h Host) operatorsProcesses() []proc.Process {
	tenants := map[proc.ID]bool{}
	for _, w := range h.ownWorkloads() {
		tenants[w.ID] = true
	}
	all, _ := h.sys.Processes() // CheckStopped reports that
	return slices.DeleteFunc(all, func(p proc.Process) bool { return tenants[p.ID] })
}
