package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
	"github.com/hostlease/hostlease/lab/internal/qemu"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// MainWithVMs is Main for tests that call AddVM. It needs root.
func MainWithVMs(m *testing.M) {
	patience = 30 * time.Minute
	mainOnBridge(m, "2", func(ctx context.Context) error {
		_, kubeadmErr := tools.Kubeadm.Path(ctx)
		_, kubeletErr := tools.RealKubelet.Path(ctx)
		return cmp.Or(kubeadmErr, kubeletErr, qemu.Fetch(ctx))
	})
}

// VM is a host on a virtual server. As with a Server, only Run reaches inside.
type VM struct {
	*Host
	*qemu.Server
}

// VLANAddress is what each VM has on a VLAN of its bond, besides its IP on the bond.
const VLANAddress = "198.51.100.7/24"

// AddVM enrols and boots a virtual server that takes images, and waits until it is Available.
func (l *Lab) AddVM(name string, system qemu.System) *VM {
	l.t.Helper()
	h := l.NewHost(name, NoHooks)
	h.IP = nspawn.NextAddress()
	h.Issue()
	checkout, err := tools.Checkout()
	l.Must(err)
	files := h.enrolledFiles()
	files[serverConfig] += "image: {disk: /dev/disk/by-id/virtio-" + qemu.SystemDisk + "}\n"
	maps.Copy(files, map[string]string{
		"/usr/bin/hostlease-agent":                                            l.read(l.program(tools.Agent)),
		"/usr/lib/systemd/system/hostlease-agent.service":                     l.read(filepath.Join(checkout, "systemd/hostlease-agent.service")),
		"/etc/systemd/system/multi-user.target.wants/hostlease-agent.service": "-> /usr/lib/systemd/system/hostlease-agent.service",

		"/etc/systemd/network/port.network": fmt.Sprintf("[Match]\nPermanentMACAddress=%s\n[Network]\nBond=uplink\n", qemu.MAC(h.IP)),
		"/etc/systemd/network/bond.netdev":  "[NetDev]\nName=uplink\nKind=bond\n[Bond]\nMode=active-backup\nMIIMonitorSec=0.1\n",
		"/etc/systemd/network/bond.network": fmt.Sprintf("[Match]\nName=uplink\n[Network]\nAddress=%s/24\nGateway=%s\nVLAN=storage\n", h.IP, nspawn.Gateway),
		"/etc/systemd/network/vlan.netdev":  "[NetDev]\nName=storage\nKind=vlan\n[VLAN]\nId=7\n",
		"/etc/systemd/network/vlan.network": "[Match]\nName=storage\n[Network]\nAddress=" + VLANAddress + "\n",
	})
	if system.Has(qemu.Containerd) {
		maps.Copy(files, l.NodeFiles(h))
	}
	l.Must(qemu.WriteDisk(l.t.Context(), h.File(qemu.SystemDisk), 2048, system, files))
	l.writeDataDisk(h)
	if system.Has(qemu.NVMe) {
		l.Must(os.WriteFile(h.File(qemu.NVMeDisk), make([]byte, 64<<20), 0o600))
	}
	l.Must(l.ledgers.Add(h.dir)) // the console and the BMC's commands are events
	server, err := qemu.Start(l.t.Context(), h.dir, h.IP, system)
	l.Must(err)
	l.t.Cleanup(func() { l.Must(server.Close()) })
	l.WaitPhase(h, v1alpha1.PhaseAvailable)
	return &VM{h, server}
}

func (l *Lab) writeDataDisk(h *Host) {
	data := make([]byte, 16<<20)
	rand.Read(data)
	l.Must(os.WriteFile(h.File(qemu.DataDisk), data, 0o600))
}

// NodeFiles prepare a VM for kubeadm, with systemd as the cgroup driver.
func (l *Lab) NodeFiles(h *Host) map[string]string {
	l.t.Helper()
	tree, err := tools.VMTree(l.t.Context())
	l.Must(err)
	files, err := nspawn.KubernetesFiles(tree)
	l.Must(err)
	for _, tool := range []tools.Tool{tools.Kubeadm, tools.RealKubelet} {
		path, err := tool.Path(l.t.Context())
		l.Must(err)
		files["/usr/bin/"+string(tool)] = l.read(path)
	}
	files["/etc/lab/kernel.sh"] = "echo 1 >/proc/sys/net/ipv4/ip_forward\n"
	files["/etc/containerd/config.toml"] += "options = {SystemdCgroup = true}\n"
	files["/etc/default/kubelet"] = "KUBELET_EXTRA_ARGS=--cgroup-driver=systemd\n"
	files["/etc/hostname"] = h.Name + "\n"
	// Until it has joined it would fail over and over, which costs a VM much time.
	delete(files, "/etc/systemd/system/multi-user.target.wants/kubelet.service")
	return files
}

// File is the path of a file in the host's own folder of the lab.
func (h *Host) File(name string) string { return filepath.Join(h.dir, name) }

func (l *Lab) read(path string) string {
	l.t.Helper()
	data, err := os.ReadFile(path)
	l.Must(err)
	return string(data)
}

// Run runs a shell script that must succeed on the VM, as root, and returns all its output.
func (v *VM) Run(script string) string {
	v.lab.t.Helper()
	ctx, cancel := context.WithTimeout(v.lab.t.Context(), patience)
	defer cancel()
	out, err := v.Server.Run(ctx, script)
	if err != nil {
		v.lab.t.Fatalf("on %s: %s\n%v:\n%s", v.Name, script, err, out)
	}
	return strings.TrimSpace(out)
}
