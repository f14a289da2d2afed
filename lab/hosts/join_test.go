//go:build hosts

package hosts

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/nspawn"
)

func TestJoinAndRelease(t *testing.T) {
	l := lab.Start(t)
	s := l.AddServer("first")
	before := survey(s)
	m := l.CreateMachine("worker", lab.Joining())
	l.WaitRunning(m)
	s.RunPod("web")
	if containers(s) == "" {
		t.Error("the Pod is Running, but the host has no container")
	}
	release(t, l, m, s)
	wantAsBefore(t, s, before)
}

func TestPoolScalesToZeroAndBack(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		servers := []*lab.Server{l.AddServer("first"), l.AddServer("second")}
		pool := l.CreatePool("workers", 0, lab.Joining())
		for round := range 2 {
			pool.Scale(2)
			for _, m := range l.WaitSize(pool, 2) {
				l.WaitRunning(m)
			}
			for _, s := range servers {
				s.RunPod(fmt.Sprint(s.Name, "-", round))
				// Or the Node would not come back from a reboot.
				s.Run("systemctl is-enabled kubelet")
			}
			pool.Scale(0)
			l.WaitSize(pool, 0)
			for _, s := range servers {
				l.WaitFree(s.Host)
				wantStopped(t, s)
			}
		}
		for _, s := range servers {
			l.WantRan(s.Host, lab.Booted, 1)
		}
	})
}

func TestRestartingTheAgentKillsNothing(t *testing.T) {
	l := lab.Start(t)
	s := l.AddServer("first")
	resume := s.Stall(lab.Bootstrap)
	m := l.CreateMachine("worker", lab.Script(fmt.Sprintf("#!/bin/sh -e\n%s/%s\n%s\n", lab.ServerSteps, lab.Bootstrap, l.JoinCommand())))
	l.WaitStep(s.Host, lab.Bootstrap)
	s.Run("systemctl restart hostlease-agent")
	resume()
	l.WaitRunning(m)
	l.WantRan(s.Host, lab.Bootstrap, 1)

	s.RunPod("web")
	running := func() string { return containers(s) + " " + s.Run("pgrep -x kubelet") }
	before := running()
	s.Run("systemctl restart hostlease-agent; systemctl kill --signal=KILL hostlease-agent; systemctl restart hostlease-agent")
	if after := running(); after != before {
		t.Errorf("the containers and the kubelet were the processes %q, and are now %q", before, after)
	}
	if pod := lab.Get[corev1.Pod](l, "web"); pod.Status.Phase != corev1.PodRunning {
		t.Errorf("the Pod is %s", pod.Status.Phase)
	}
	release(t, l, m, s)
}

func TestUsersAndNTPAreMadeAndUndone(t *testing.T) {
	l := lab.Start(t, lab.Under(cluster.ClusterAPI))
	s := l.AddServer("first")
	s.Run("echo theirs >/etc/motd")
	before := survey(s)
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA lab"
	m := l.CreateMachine("worker", lab.Joining(), lab.WithKubeadm(func(c *bootstrapv1.KubeadmConfigSpec) {
		c.Users = []bootstrapv1.User{{Name: "tenant", Groups: "adm", Sudo: "ALL=(ALL) NOPASSWD:ALL", SSHAuthorizedKeys: []string{key}}}
		c.NTP = bootstrapv1.NTP{Enabled: new(true), Servers: []string{nspawn.Gateway.String()}}
		c.Files = []bootstrapv1.File{{Path: "/etc/motd", Content: "ours"}, {Path: "/opt/tenant/key", Content: "secret", Owner: "root:adm"}}
	}))
	l.WaitRunning(m)
	wantText(t, "the provisioned host",
		s.Run(`id tenant; cat ~tenant/.ssh/authorized_keys /etc/motd; runuser -u tenant -- sudo -n id
			systemd-analyze cat-config systemd/timesyncd.conf`),
		"(adm)", key, "ours", "uid=0(root)", "NTP="+nspawn.Gateway.String())

	release(t, l, m, s)
	wantAsBefore(t, s, before)
}

func TestReleaseWhereKubeadmWasNeverInstalled(t *testing.T) {
	l := lab.Start(t)
	s := l.AddServer("bare", func(spec *nspawn.Spec) { spec.Bare = true })
	before := survey(s)
	m := l.CreateMachine("doomed", lab.Script("#!/bin/sh -e\nmkdir /etc/kubernetes\necho key >/etc/kubernetes/admin.conf\n"+l.JoinCommand()))
	l.WaitFailed(m)
	wantText(t, "the Machine's condition", m.Condition(v1alpha1.Provisioned).Message, "kubeadm: not found")
	release(t, l, m, s)
	wantAsBefore(t, s, before)
}
