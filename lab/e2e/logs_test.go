package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// failsEarly has its cause far before its end, and a rotated file's worth before that.
var failsEarly = lab.Script(`#!/bin/sh
seq 400000
echo "the cause: no route to the registry"
for i in $(seq 200); do echo "tidying up after the failure, part $i"; done
echo "kubeadm join --token abcdef.0123456789abcdef"
exit 7
`)

const earlyCause, laterMachine = "the cause: no route to the registry", "may have had a later Machine"

// hostLogs returns all that the command printed.
func hostLogs(t *testing.T, l *lab.Lab, exitCode int, args ...string) string {
	t.Helper()
	result := l.CoordinatorCommand(append([]string{"host", "logs"}, args...)...)
	if result.ExitCode != exitCode {
		t.Fatalf("host logs %v: exit code %d, want %d: %s", args, result.ExitCode, exitCode, result.Stderr)
	}
	return result.Stderr + result.Stdout
}

func wantLogged(t *testing.T, text string, parts ...string) {
	t.Helper()
	if !containsAll(text, parts...) {
		t.Errorf("%.300q … %q lacks one of %q", text, text[max(0, len(text)-300):], parts)
	}
}

func TestHostLogs(t *testing.T) {
	l := lab.Start(t, steadyLeases)
	h := l.AddHost("h")

	step(t, "a plain life writes no Secret, and its log is there for the asking", func() {
		m := l.CreateMachine("plain", lab.Script("#!/bin/sh\necho all is well\n"))
		l.WaitProvisioned(m, h)
		l.DeleteMachine(m)
		l.WaitFree(h)
		if slices.ContainsFunc(l.Coordinator.Proxy.Calls(), func(c proxy.Call) bool { return strings.HasPrefix(c.Name, "hostlease-logs") }) {
			t.Error("the coordinator looked at the logs though nobody asked")
		}
		wantLogged(t, hostLogs(t, l, 0, h.Name, "--previous"), "Machine plain", "all is well", "==> deprovision hook", "==> cleaning")
		wantLogged(t, hostLogs(t, l, 1, "typo"), "there is no Host typo")
	})

	step(t, "a failure's condition quotes its tail, masked", func() {
		m := l.CreateMachine("failed", failsEarly)
		l.WaitFailed(m)
		message := l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonProvisioningFailed).Message
		if wantContains(t, message, "part 200", "[masked]"); strings.Contains(message, "0123456789") || strings.Contains(message, earlyCause) {
			t.Errorf("the condition says %q", message)
		}
		l.DeleteMachine(m)
		l.WaitFree(h)
	})

	step(t, "--follow shows a running step, and ends with the last", func() {
		h.Witness(`echo "now in $1"`)
		resume := h.Stall(lab.ProvisionHook)
		l.CreateMachine("next", lab.Script("#!/bin/sh\necho joined\n"))
		l.WaitPhase(h, v1alpha1.PhaseProvisioning)
		lines, wait := l.StartCoordinatorCommand("host", "logs", h.Name, "--follow")
		var seen []string
		for lines.Scan() {
			if !strings.HasPrefix(lines.Text(), "==>") {
				seen = append(seen, lines.Text())
			}
			if len(seen) == 1 && lines.Text() == "now in provision-hook" {
				resume()
			}
		}
		if code := wait(); code != 0 || !slices.Equal(seen, []string{"now in provision-hook", "joined"}) {
			t.Errorf("it printed %q, and ended with %d", seen, code)
		}
	})

	step(t, "the failure's cause is there with the next Machine on the host, and that off", func() {
		h.Agent.Stop()
		l.Coordinator.Replace()
		got := hostLogs(t, l, 0, h.Name, "--previous")
		if wantLogged(t, got, "Machine failed", "agent is not connected", earlyCause, "bytes are left out", "exit status 7"); len(got) < 256<<10 || strings.Contains(got, laterMachine) {
			t.Errorf("the log has %d bytes, and begins %.300q", len(got), got)
		}
		if left := l.Kubectl("get", "secrets", "--selector=hostlease.io/logs", "--output=name").Stdout; strings.Count(left, "secret/") != 2 {
			t.Errorf("the Secrets are %q", left)
		}
	})

	step(t, "an older log does not pass for the last Machine's", func() {
		h.Agent.Start()
		l.DeleteMachine(l.Machine("next"))
		l.WaitFree(h)
		m := l.CreateMachine("unseen", lab.Script("#!/bin/sh\n"))
		l.WaitProvisioned(m, h)
		l.DeleteMachine(m)
		l.WaitFree(h)
		h.Agent.Stop()
		wantLogged(t, hostLogs(t, l, 0, h.Name, "--previous"), "Machine next", laterMachine)
	})
}

func TestATeamReadsOnlyItsOwnLogs(t *testing.T) {
	l := lab.StartWithTeams(t, steadyLeases)
	h := l.AddHost("h")
	a, b := l.AddTeam("team-a"), l.AddTeam("team-b")
	for _, team := range []*lab.Team{a, b} {
		team.Grant(v1alpha1.HostGrantSpec{InPlaceReuse: true})
		team.CreateCluster()
	}
	ownName := "hostlease-logs-" + h.Name + "-0"
	a.Create(&corev1.Secret{ObjectMeta: a.Meta(ownName), StringData: map[string]string{"own": "data"}})

	step(t, "a bootstrap that hangs until its Machine is deleted is stored unasked", func() {
		h.Witness(`echo "$HOSTLEASE_MACHINE is in $1"`)
		resume := h.Stall(lab.ProvisionHook)
		m := a.CreateMachine("of-a")
		l.WaitStep(h, lab.ProvisionHook)
		a.DeleteMachine(m)
		l.WaitFree(h)
		resume()
		b.WaitProvisioned(b.CreateMachine("of-b", lab.Script("#!/bin/sh\n")), h)
		wantLogged(t, hostLogs(t, a.Lab, 0, h.Name, "--previous"), "Machine of-a", "provision hook did not succeed: it was cancelled", "Passing over Secret "+ownName)
		if s := lab.Get[corev1.Secret](a.Lab, ownName); len(s.Data) != 1 || string(s.Data["own"]) != "data" {
			t.Errorf("the team's own Secret has become %+v", s)
		}
	})

	step(t, "neither team gets the other's, and the operator gets both", func() {
		ofB := hostLogs(t, b.Lab, 0, h.Name)
		wantLogged(t, ofB, "of-b is in provision-hook")
		if ofB += hostLogs(t, b.Lab, 1, h.Name, "--previous"); strings.Contains(ofB, "of-a") {
			t.Errorf("team-b reads %q", ofB)
		}
		if ofA := hostLogs(t, a.Lab, 0, h.Name); strings.Contains(ofA, "of-b") {
			t.Errorf("team-a reads %q", ofA)
		}
		wantLogged(t, hostLogs(t, a.Lab, 1, h.Name, "--namespace=team-b"), "forbidden")
		wantLogged(t, hostLogs(t, l, 0, h.Name), "Machine of-b in namespace team-b")
		wantLogged(t, hostLogs(t, l, 0, h.Name, "--previous"), "Machine of-a in namespace team-a")
	})

	step(t, "a failure names a command that its team can run", func() {
		b.DeleteMachine(b.Machine("of-b"))
		l.WaitFree(h)
		m := a.CreateMachine("failed", failsEarly)
		wantContains(t, a.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonProvisioningFailed).Message, "host logs "+h.Name+" --namespace team-a'")
		a.DeleteMachine(m)
		l.WaitFree(h)
	})

	step(t, "a log whose namespace is deleted is given up", func() {
		h.Stall(lab.ProvisionHook)
		b.CreateMachine("last")
		l.WaitPhase(h, v1alpha1.PhaseProvisioning)
		deleteTeam(t, l, b.Namespace)
		l.Wait("the Machine to go", func() bool {
			return strings.Contains(h.Condition(v1alpha1.Provisioned).Message, "host reclaim")
		})
		wantExit(t, l, 0, []string{"host", "reclaim", "--from=" + b.Namespace}, h.Name)
		if l.WaitFree(h); strings.Contains(l.Coordinator.Log(), "store the logs in namespace "+b.Namespace) {
			t.Error("the coordinator keeps trying to store it")
		}
	})
}

func TestTheLogOfAMachineThatGotNoNodeIsStored(t *testing.T) {
	l := lab.Start(t, steadyLeases)
	h := l.AddHost("h")
	m := l.CreateMachine("stranded", lab.Script("#!/bin/sh\necho the kubelet of $HOSTLEASE_MACHINE was started\n"))
	l.WaitProvisioned(m, h)
	lab.Edit(l, h.Name, func(o *v1alpha1.Host) { // it has had time for a Node
		o.Spec.LastKnown.Bootstrap.StartedAt = metav1.NewTime(time.Now().Add(-24 * time.Hour))
		o.Spec.Revise()
	})
	l.DeleteMachine(m)
	l.WaitFree(h)
	h.Agent.Stop() // as in a reboot for cleaning
	wantLogged(t, hostLogs(t, l, 0, h.Name, "--previous"), "the kubelet of stranded was started")

	wantLogged(t, l.Kubectl("get", "secrets", "--selector=hostlease.io/logs="+m.Name, "--output=name").Stdout, "hostlease-logs-"+h.Name+"-0")
	// Kubernetes then removes it with the Host.
	if owners := lab.Get[corev1.Secret](l, "hostlease-logs-"+h.Name+"-0").OwnerReferences; len(owners) != 1 || owners[0].UID != h.Object().UID {
		t.Errorf("its owners are %v", owners)
	}
}
