package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"strings"
)

// The programs for container hosts. They come only from conda-forge.
const (
	Kubeadm     Tool = "kubeadm"
	RealKubelet Tool = "kubelet"
	KubeProxy   Tool = "kube-proxy"
	Scheduler   Tool = "kube-scheduler"
)

const hostSuite = "bookworm"

var hostPackages = []string{
	"systemd", "systemd-sysv", "systemd-timesyncd", "dbus", "iproute2", "iptables", "procps", "kmod", "util-linux", "mount",
	"passwd", "sudo", "rpm", "containerd", "runc", "containernetworking-plugins", "conntrack", "busybox-static",
}

// HostTree returns the root folder of a Debian system with containerd, and
// first installs it if it is not cached. That needs root. Do not write to it.
func HostTree(ctx context.Context) (string, error) {
	packages := strings.Join(hostPackages, ",")
	key := sha256.Sum256([]byte(packages))
	return Tool("host-tree").cached(fmt.Sprintf("%s-%x", hostSuite, key[:6]), func(scratch string) (string, error) {
		// Its mounts must not outlast it, or removing an unfinished tree would reach into /dev.
		install := exec.CommandContext(ctx, "unshare", "--mount",
			"mmdebstrap", "--variant=apt", "--include="+packages, hostSuite, scratch)
		return scratch, runWithProgress("Installing Debian for the container hosts", install)
	})
}
