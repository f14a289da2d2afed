//go:build hosts

package hosts

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func coordinator(t *testing.T, l *lab.Lab, args ...string) {
	t.Helper()
	if result := l.CoordinatorCommand(args...); result.ExitCode != 0 {
		t.Fatalf("%q: %+v", args, result)
	}
}

func joinByHand(l *lab.Lab, s *lab.Server) {
	s.Run(l.JoinCommand())
	l.Wait("a Ready Node "+s.Name, s.NodeReady)
	l.WaitPhase(s.Host, v1alpha1.PhaseInUse)
	s.RunPod(s.Name)
}

func TestAdoption(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		kept, released := l.AddServer("kept"), l.AddServer("released")
		joinByHand(l, kept)
		running := func() string {
			status := lab.Get[corev1.Pod](l, kept.Name).Status.ContainerStatuses[0]
			return status.ContainerID + " " + containers(kept) + " " + kept.Run("pgrep -x kubelet")
		}
		before := running()
		coordinator(t, l, "adopt", kept.Name)
		l.WaitRunning(l.Machine(kept.Name))

		joinByHand(l, released)
		coordinator(t, l, "adopt", released.Name)
		l.WaitRunning(l.Machine(released.Name))
		release(t, l, l.Machine(released.Name), released)
		if left := released.Run("grep /var/lib/kubelet /proc/mounts || true; ip -o link show type veth | grep -v eth0@ || true"); left != "" {
			t.Errorf("the adopted tenant has left %s", left)
		}
		next := l.CreateMachine("next", lab.Joining())
		l.WaitProvisioned(next, released.Host)
		l.WaitRunning(next)
		released.RunPod("reused")

		coordinator(t, l, "uninstall")
		l.DeleteHost(kept.Host)
		if api == cluster.OpenShift { // Cluster API's core would drain
			l.DeleteMachine(l.Machine(kept.Name))
			l.WaitGone(l.Machine(kept.Name))
		}
		l.WaitHostGone(kept.Host)
		l.Coordinator.Stop()
		kept.Run("systemctl stop hostlease-agent")
		if after := running(); after != before || !kept.NodeReady() || kept.Node().Spec.Unschedulable {
			t.Errorf("the container and the processes were %q, and are %q, on Node %+v", before, after, kept.Node().Spec)
		}
		l.WantRan(kept.Host, lab.Booted, 1)
	})
}
