package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

const shuttingDown = "Shutting the system down"

// hostSays runs a host command, and returns all that it printed.
func hostSays(t *testing.T, l *lab.Lab, exitCode int, args ...string) string {
	t.Helper()
	result := l.CoordinatorCommand(append([]string{"host"}, args...)...)
	if result.ExitCode != exitCode {
		t.Fatalf("host %v: %+v, want exit status %d", args, result, exitCode)
	}
	return result.Stderr + result.Stdout
}

func wantInService(t *testing.T, l *lab.Lab, h *lab.Host, before *corev1.Node) {
	t.Helper()
	n := lab.Get[corev1.Node](l, h.Name)
	if n == nil || n.UID != before.UID || n.Spec.Unschedulable != before.Spec.Unschedulable || len(n.Labels) != len(before.Labels) ||
		metav1.HasAnnotation(n.ObjectMeta, v1alpha1.MaintenanceAnnotation) {
		t.Errorf("the Node is not as it was: %+v", n)
	}
	l.WantRan(h, lab.DeprovisionHook, 0)
}

// waitNodeDown also dates the outage back, past any health check's timeout.
func waitNodeDown(t *testing.T, l *lab.Lab, h *lab.Host) {
	t.Helper()
	l.Wait("the Node to be NotReady", func() bool {
		return slices.ContainsFunc(lab.Get[corev1.Node](l, h.Name).Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
		})
	})
	kubectl(t, l, "patch", "node", h.Name, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
}

func TestMaintenanceUnderOpenShift(t *testing.T) {
	l := lab.Start(t)
	h, pool := l.AddHost("h", lab.InChassis(lab.Redfish)), l.CreatePool("workers", 1)
	m := l.WaitSize(pool, 1)[0]
	l.WaitRunning(m)
	addFencer(l, "fencer", h)
	budget, node := guardedPod(l, h), h.Node()
	paused := func() bool {
		return metav1.HasAnnotation(lab.Get[machinev1.MachineHealthCheck](l, pool.Name).ObjectMeta, clusterv1.PausedAnnotation)
	}

	step(t, "a reason is one line of text", func() {
		for _, reason := range []string{"", " ", "a\nb", strings.Repeat("x", 257)} {
			wantContains(t, hostSays(t, l, 2, "maintain", h.Name, "--reason", reason), "--reason")
		}
	})
	step(t, "a disruption budget holds the shutdown", func() {
		hostSays(t, l, 0, "maintain", h.Name, "--reason=DIMM A3", "--shutdown", "--wait=0")
		l.Wait("the condition to name the Pod", func() bool { return containsAll(h.Condition(v1alpha1.InMaintenance).Message, "DIMM A3", "guarded") })
		pool.CheckHealth(time.Second, lab.ByDeletion)
		l.Wait("the health check to be paused", paused)
		wantContains(t, hostSays(t, l, 1, "maintain", h.Name, "--reason=DIMM A3", "--wait=1ms"), "not ready for work")
		if s := h.Object().Status; s.Phase != v1alpha1.PhaseMaintenance || s.LastRequest.State != v1alpha1.RequestPending {
			t.Errorf("got %s and %+v", s.Phase, s.LastRequest)
		}
	})
	step(t, "a new coordinator drains, and the agent shuts down", func() {
		l.Coordinator.Kill()
		l.Delete(budget)
		l.Coordinator.Replace()
		h.WaitLog(shuttingDown, 1)
		if lab.Get[corev1.Pod](l, "guarded") != nil || h.EverCalledOff() {
			t.Error("the host went down undrained, or was called off while it ran")
		}
		h.PowerOff()
		h.Chassis.Redfish.Edit(redfish.SystemPath, func(r redfish.Resource) { r["PowerState"] = "Off" })
		l.WaitCondition(h, v1alpha1.InMaintenance, v1alpha1.ReasonOff)
		waitNodeDown(t, l, h)
	})
	step(t, "a new mainboard holds the resume", func() {
		board := uuid.NewString()
		h.SetUUID(board)
		h.Chassis.Redfish.Edit(redfish.SystemPath, func(r redfish.Resource) { r["UUID"] = board })
		l.WaitPhase(h, v1alpha1.PhasePending)
		wantContains(t, hostSays(t, l, 1, "resume", h.Name), board, "host approve "+h.Name)
		if h.Object().Spec.Maintenance == nil {
			t.Error("the maintenance is over")
		}
	})
	var resumed func() int
	step(t, "resume powers on, even if it sees the status from before the approval", func() {
		l.Coordinator.Kill()
		hostSays(t, l, 0, "approve", h.Name)
		_, resumed = l.StartCoordinatorCommand("host", "resume", h.Name)
		l.Wait("the maintenance to end", func() bool { return h.Object().Spec.Maintenance == nil })
		l.Coordinator.Replace()
		l.Wait("the power-on", func() bool { return h.Chassis.Commands() != "" })
	})
	step(t, "the health check is held until the Node is Ready", func() {
		h.Agent.Start()
		l.Wait("the wait for the Node", func() bool { return strings.Contains(h.Condition(v1alpha1.InMaintenance).Message, "to be Ready") })
		if !paused() {
			t.Error("the health check is let go too early")
		}
		h.StartKubelet()
		if status := resumed(); status != 0 {
			t.Errorf("resume exited with %d", status)
		}
		wantContains(t, hostSays(t, l, 0, "resume", h.Name), "is not in maintenance")
		l.Wait("the health check to run again", func() bool { return !paused() })
		kubectl(t, l, "delete", "machinehealthchecks.machine.openshift.io", pool.Name) // on a busy machine it would fire
		if state := m.State(); !state.Exists || state.Deleting {
			t.Errorf("the Machine is gone: %+v", state)
		}
		wantInService(t, l, h, node)
		wantCommands(t, h, "on")
	})
}

func TestMaintenanceOfATeamsHost(t *testing.T) {
	l := lab.StartWithTeams(t)
	h, team := l.AddHost("h"), l.AddTeam("team")
	team.Grant(v1alpha1.HostGrantSpec{})
	team.CreateCluster()
	pool := team.CreatePool("workers", 1)
	m := team.WaitSize(pool, 1)[0]
	team.WaitRunning(m)
	lab.Edit(l, h.Name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	node := h.Node()
	skipped := func() bool {
		return metav1.HasAnnotation(lab.Get[clusterv1.Machine](team.Lab, m.Name).ObjectMeta, clusterv1.MachineSkipRemediationAnnotation)
	}
	condemned := func() bool {
		return meta.IsStatusConditionFalse(lab.Get[clusterv1.Machine](team.Lab, m.Name).Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	}

	step(t, "a deletion that a health check has asked for, and the pool has put off, is taken back", func() {
		const sets, machines = "machinesets.cluster.x-k8s.io", "machines.cluster.x-k8s.io"
		kubectl(t, team.Lab, "annotate", sets, "--all", clusterv1.PausedAnnotation+"=")
		kubectl(t, team.Lab, "wait", sets, "--all", "--for=condition=Paused", "--timeout=90s")
		kubectl(t, team.Lab, "annotate", machines, m.Name, clusterv1.RemediateMachineAnnotation+"=")
		pool.CheckHealth(time.Second, lab.ByDeletion)
		l.Wait("the health check's verdict", condemned)
		wantContains(t, hostSays(t, l, 0, "maintain", h.Name, "--reason=DIMM"), "drained")
		kubectl(t, team.Lab, "wait", "machinehealthchecks.cluster.x-k8s.io/"+pool.Name, "--for=jsonpath={.status.expectedMachines}=0", "--timeout=90s")
		l.Wait("the verdict to go", func() bool { return !condemned() })
		kubectl(t, team.Lab, "annotate", machines, m.Name, clusterv1.RemediateMachineAnnotation+"-")
		kubectl(t, team.Lab, "annotate", sets, "--all", clusterv1.PausedAnnotation+"-")
	})
	step(t, "a host with no BMC shuts down, and is never called off", func() {
		wantContains(t, hostSays(t, l, 0, "maintain", h.Name, "--reason=DIMM", "--shutdown"), "press its power button", "shutting down")
		h.WaitLog(shuttingDown, 1)
		h.PowerOff()
		waitNodeDown(t, l, h)
		wantNeverFenced(t, l, h)
	})
	step(t, "resume asks for the button, and leaves a cordon that was there", func() {
		wantContains(t, hostSays(t, l, 0, "resume", h.Name), "press its power button")
		l.WaitCondition(h, v1alpha1.InMaintenance, v1alpha1.ReasonResuming)
		if !skipped() {
			t.Error("the health check is let go too early")
		}
		h.Agent.Start()
		h.StartKubelet()
		l.WaitPhase(h, v1alpha1.PhaseProvisioned)
		kubectl(t, team.Lab, "delete", "machinehealthchecks.cluster.x-k8s.io", pool.Name) // on a busy machine it would fire
		if state := m.State(); !state.Exists || state.Deleting || skipped() {
			t.Errorf("the Machine is gone, or still held: %+v", state)
		}
		wantInService(t, l, h, node)
	})
	step(t, "a Machine that is deleted meanwhile leaves a host that takes no other", func() {
		wantContains(t, hostSays(t, l, 0, "maintain", h.Name, "--reason=again"), "drained")
		team.DeleteMachine(m)
		team.WaitGone(m)
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonMaintenance)
		l.WantRan(h, lab.Bootstrap, 1)
		wantContains(t, hostSays(t, l, 0, "resume", h.Name), "resumed")
		team.WaitRunning(team.WaitSize(pool, 1)[0])
	})
}
