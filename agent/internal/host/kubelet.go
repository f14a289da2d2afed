package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostlease/hostlease/systemd"
)

const (
	kubeletUnit = "kubelet.service"
	// unitLimit outlasts systemd's default of 90 s before it kills a service.
	unitLimit = 100 * time.Second
)

// StopKubelet stops the kubelet's service for good, if there is one.
func (h Host) StopKubelet(ctx context.Context) error {
	if !h.real() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, unitLimit)
	defer cancel()
	return systemd.DisableAndStop(ctx, kubeletUnit)
}

// CheckStopped returns an error unless no kubelet and no Pod's container runs.
func (h Host) CheckStopped() error {
	if !h.real() {
		return nil
	}
	return checkStopped(procfs.DefaultMountPoint)
}

// checkStopped asks the kernel, because containers outlive their runtime.
func checkStopped(procDir string) error {
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return err
	}
	all, err := proc.AllProcs()
	if err != nil {
		return err
	}
	inPod := func(c procfs.Cgroup) bool { return strings.Contains(c.Path, "kubepods") }
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.State == "Z" {
			continue // it has exited
		}
		if stat.Comm == "kubelet" {
			return fmt.Errorf("a kubelet still runs as process %d, outside %s; stop it in hooks.deprovision", p.PID, kubeletUnit)
		}
		if cgroups, _ := p.Cgroups(); slices.ContainsFunc(cgroups, inPod) {
			return fmt.Errorf("a Pod's container still runs (%s, process %d), and the agent removes none; "+
				"remove them in hooks.deprovision, as 'kubeadm reset --force' does", stat.Comm, p.PID)
		}
	}
	return nil
}
