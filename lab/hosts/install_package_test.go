//go:build hosts

package hosts

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// packageManager holds the commands for one format.
type packageManager struct{ format, install, upgrade, remove string }

var packageManagers = []packageManager{
	{"deb", "dpkg -i", "dpkg -i", "dpkg -r"},
	// On Debian, rpm knows of no package that has /bin/sh.
	{"rpm", "rpm --nodeps -i", "rpm --nodeps -U", "rpm -e"},
}

func TestPackagesInstallUpgradeAndGo(t *testing.T) {
	t.Parallel()
	for _, manager := range packageManagers {
		t.Run(manager.format+" after the files", func(t *testing.T) { testPackage(t, manager, true) })
		t.Run(manager.format+" before the files", func(t *testing.T) { testPackage(t, manager, false) })
	}
}

func testPackage(t *testing.T, manager packageManager, filesFirst bool) {
	l := lab.Start(t)
	this, next := packageIn(t, thisRelease(t), manager.format), packageIn(t, nextRelease(t), manager.format)
	s := l.BootServer("first")
	s.Issue()
	s.Receive(this, next, s.EnrolledDir())
	// Nobody is there to answer a question.
	run := func(command, file string) string {
		return fmt.Sprintf("cd %s; HOME=/root %s %s </dev/null", lab.ServerSteps, command, filepath.Base(file))
	}
	copyFiles := fmt.Sprintf("mkdir -p /etc/hostlease; cp %s/%s/* /etc/hostlease/", lab.ServerSteps, s.Name)

	if filesFirst {
		s.Run(copyFiles)
		s.Run(run(manager.install, this))
	} else {
		s.Run(run(manager.install, this))
		// Between two tries of a crash loop it would be auto-restart.
		wantUnit(t, s, "without a config", "SubState=dead", "NRestarts=0", "UnitFileState=enabled")
		s.Run(copyFiles + "; systemctl restart hostlease-agent")
	}
	l.WaitPhase(s.Host, v1alpha1.PhaseAvailable)
	s.Run("hostlease-agent doctor")
	m := l.CreateMachine("worker", lab.Joining())
	l.WaitRunning(m)
	s.RunPod("web")

	s.Run("echo '# The operator was here.' >>/etc/hostlease/agent.yaml")
	workload := func() string { return containers(s) + " " + s.Run("pgrep -x kubelet") }
	config := func() string { return s.Run("cat /etc/hostlease/agent.yaml") }
	agent := func() string { return s.Run("systemctl show --value --property=MainPID hostlease-agent") }
	wantWorkload, wantConfig := workload(), config()
	if containers(s) == "" {
		t.Fatal("the Pod is Running, but the host has no container")
	}
	for _, step := range []struct {
		name, script string
		removes      bool
	}{
		{name: "an upgrade", script: run(manager.upgrade, next)},
		{name: "a restart", script: "systemctl restart hostlease-agent"},
		{name: "the removal", script: run(manager.remove, "hostlease-agent"), removes: true},
		{name: "a reinstall", script: run(manager.install, next)},
	} {
		oldAgent := agent()
		s.Run(step.script)
		if got := workload(); got != wantWorkload {
			t.Errorf("after %s, the containers and the kubelet are the processes %q, and were %q", step.name, got, wantWorkload)
		}
		if step.removes {
			wantUnit(t, s, "after "+step.name, "LoadState=not-found", "SubState=dead")
			s.Run("test ! -e /usr/bin/hostlease-agent; test ! -e /proc/" + oldAgent)
			continue
		}
		wantUnit(t, s, "after "+step.name, "SubState=running", "NRestarts=0", "UnitFileState=enabled")
		if agent() == oldAgent {
			t.Errorf("after %s, the old agent still runs", step.name)
		}
		wantText(t, "the running agent's version after "+step.name, s.Run("/proc/"+agent()+"/exe version"), nextVersion)
		if got := config(); got != wantConfig {
			t.Errorf("after %s, the config is:\n%s\nand was:\n%s", step.name, got, wantConfig)
		}
	}
	if pod := lab.Get[corev1.Pod](l, "web"); pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
		t.Errorf("the Pod is %s, deleted at %v", pod.Status.Phase, pod.DeletionTimestamp)
	}
	// Only an agent that still has its journal and its key can end this.
	release(t, l, m, s)
}

func wantUnit(t *testing.T, s *lab.Server, when string, properties ...string) {
	t.Helper()
	wantText(t, "the unit "+when, s.Run("systemctl show --property=LoadState,SubState,NRestarts,UnitFileState hostlease-agent"), properties...)
}
