package lab

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// Host is a server: a folder that stands for its disk, and the real agent.
type Host struct {
	Name       string // of the Host and the Node; in tests it ends with the lab's namespace
	IP         netip.Addr
	Root       string
	StateDir   string
	ConfigFile string
	Agent      Daemon
	Chassis    *Chassis // nil without the option InChassis

	lab     *Lab
	dir     string
	labels  map[string]string
	noHooks bool
	bmc     string // its part of agent.yaml
	more    string // further lines of it

	standInKubeadm bool
}

// HostOption changes how a host is set up.
type HostOption func(*Host)

// Labels labels the Host.
func Labels(labels map[string]string) HostOption {
	return func(h *Host) { h.labels = labels }
}

// Configured adds lines to the agent's config.
func Configured(yaml string) HostOption {
	return func(h *Host) { h.more += yaml + "\n" }
}

// NoHooks leaves the provision and deprovision hooks out of the agent's config.
func NoHooks(h *Host) { h.noHooks = true }

var hostCount atomic.Uint32

// nextHostIP never repeats: nodelink matches by IP, across namespaces.
func nextHostIP() netip.Addr {
	n := hostCount.Add(1)
	return netip.AddrFrom4([4]byte{127, 1, byte(n >> 8), byte(n)})
}

// AddHost enrols a new server, starts its agent and waits until it is Available.
func (l *Lab) AddHost(name string, options ...HostOption) *Host {
	l.t.Helper()
	h := l.NewHost(name, options...)
	h.Enroll()
	h.Agent.Start()
	l.WaitPhase(h, v1alpha1.PhaseAvailable)
	return h
}

// NewHost only writes a new server's files.
func (l *Lab) NewHost(name string, options ...HostOption) *Host {
	l.t.Helper()
	dir := filepath.Join(l.Dir, "host-"+name)
	h := &Host{
		Name:       name + l.settings.hostSuffix,
		IP:         nextHostIP(),
		Root:       filepath.Join(dir, "root"),
		StateDir:   filepath.Join(dir, "state"),
		ConfigFile: filepath.Join(dir, "agent.yaml"),
		lab:        l,
		dir:        dir,
		bmc:        "{address: none}",
	}
	for _, option := range options {
		option(h)
	}
	l.Must(os.MkdirAll(h.Root, 0o755))
	h.installSteps()
	l.Must(os.WriteFile(h.ConfigFile, []byte(h.config()), 0o644))
	h.Agent.lab, h.Agent.spec = l, process.Spec{
		Name: "agent", Dir: dir, Path: l.program(tools.Agent), Args: []string{"run", "--config=" + h.ConfigFile},
	}
	if h.standInKubeadm {
		h.installKubeadm()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts[h.Name] = h
	return h
}

func (h *Host) config() string {
	config := fmt.Sprintf(`name: %q
root: %q
stateDir: %q
leaseTTL: %s
listenAddress: ""
nodeIP: %s
etcd: {endpoints: [%q], insecure: true}
bmc: %s
`, h.Name, h.Root, h.StateDir, h.lab.settings.leaseTTL, h.IP, h.lab.LeaseURL(), h.bmc)
	if !h.noHooks {
		config += fmt.Sprintf("hooks: {provision: %q, deprovision: %q}\n", h.stepFile(ProvisionHook, ""), h.stepFile(DeprovisionHook, ""))
	}
	return config + h.more
}

// Host returns the host whose Name is name, or nil.
func (l *Lab) Host(name string) *Host {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hosts[name]
}

// Hosts returns all of the lab's hosts, by name.
func (l *Lab) Hosts() []*Host {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.hosts), func(a, b *Host) int { return strings.Compare(a.Name, b.Name) })
}

// StartCrashingAgent starts an agent that kills itself just after its nth journal write.
func (h *Host) StartCrashingAgent(n int) {
	h.lab.t.Helper()
	spec := h.Agent.spec
	spec.Path = h.lab.program(tools.CrashingAgent)
	spec.Env = []string{fmt.Sprintf("HOSTLEASE_CRASH_AFTER=%d", n)}
	h.Agent.start(spec)
}

// PowerOff kills the agent and all else that runs on the host. Agent.Start
// brings the host back, without its kubelet.
func (h *Host) PowerOff() {
	h.lab.t.Helper()
	h.Agent.Kill()
	h.KillWorkload()
}

// StartKubelet starts the stand-in kubelet, as a boot or an operator would.
func (h *Host) StartKubelet(flags ...string) {
	h.lab.t.Helper()
	_, err := process.Start(process.Spec{Name: "kubelet", Dir: h.Root, Path: h.lab.program(tools.Kubelet), Args: append([]string{
		"--kubeconfig=" + h.lab.Workload.Kubeconfig, "--root=" + h.Root, "--name=" + h.Name, "--node-ip=" + h.IP.String(),
	}, flags...)})
	h.lab.Must(err)
}

// KillWorkload kills what the hooks and the bootstrap started, the kubelet included.
func (h *Host) KillWorkload() {
	h.lab.t.Helper()
	h.lab.Must(process.KillUnder(h.Root))
}

// HasWorkload reports whether anything that the hooks or the bootstrap started is running.
func (h *Host) HasWorkload() bool {
	h.lab.t.Helper()
	pids, err := process.Under(h.Root)
	h.lab.Must(err)
	return len(pids) > 0
}

// Object reads the Host, or returns nil if there is none.
func (h *Host) Object() *v1alpha1.Host {
	h.lab.t.Helper()
	return Get[v1alpha1.Host](h.lab, h.Name)
}

// Node reads the host's Node, or returns nil if there is none.
func (h *Host) Node() *corev1.Node {
	h.lab.t.Helper()
	return Get[corev1.Node](h.lab, h.Name)
}

// NodeReady reports whether the host has a Node that is Ready.
func (h *Host) NodeReady() bool {
	h.lab.t.Helper()
	return h.lab.NodeReady(h.Name)
}

// NodeReady reports whether there is a Ready Node of that name.
func (l *Lab) NodeReady(name string) bool {
	l.t.Helper()
	node := Get[corev1.Node](l, name)
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Condition reads one of the Host's conditions. It is zero if absent.
func (h *Host) Condition(kind v1alpha1.ConditionType) Condition {
	h.lab.t.Helper()
	if host := h.Object(); host != nil {
		if c := meta.FindStatusCondition(host.Status.Conditions, string(kind)); c != nil {
			return Condition{Status: c.Status, Reason: v1alpha1.Reason(c.Reason), Message: c.Message}
		}
	}
	return Condition{}
}

// DeleteHost asks for the Host object's deletion.
func (l *Lab) DeleteHost(h *Host) {
	l.t.Helper()
	l.Delete(&v1alpha1.Host{ObjectMeta: l.Meta(h.Name)})
}

// RetireHost runs 'host retire' with the flags, and does not wait.
func (l *Lab) RetireHost(h *Host, flags ...string) {
	l.t.Helper()
	if result := l.CoordinatorCommand(append([]string{"host", "retire", h.Name, "--wait=0"}, flags...)...); result.ExitCode != 0 {
		l.t.Fatalf("retire %s: %+v", h.Name, result)
	}
}

// allowFencing sets spec.fencer, if the agent has a fence list.
func (h *Host) allowFencing() {
	h.lab.t.Helper()
	if strings.Contains(h.lab.read(h.ConfigFile), "\nfence:") {
		Edit(h.lab, h.Name, func(host *v1alpha1.Host) { host.Spec.Fencer = true })
	}
}

// DeleteNode asks for the deletion of the host's Node.
func (l *Lab) DeleteNode(h *Host) {
	l.t.Helper()
	l.Delete(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name}})
}
