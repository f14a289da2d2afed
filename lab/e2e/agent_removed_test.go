package e2e

import (
	"os"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// The agent is removed with its state while the kubelet runs, and installed anew.
func TestRemovedAgentLeavesItsKubeletRunning(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m := oneRunning(t, lab.Under(api), lab.LostHostTimeout(shortLostClock))
		h.Agent.Stop()
		l.Must(os.RemoveAll(h.StateDir))
		l.WaitCondition(m, v1alpha1.AgentConnected, v1alpha1.ReasonDisconnected)
		outlastClock(l)
		l.WaitRunning(m)
		wantUntouched(t, l, h)

		h.Agent.Start()
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonJournalChanged)
		wantExit(t, l, 1, []string{"host", "clean", h.Name}, "in use by Machine "+m.Name)
		l.WaitRunning(m)
		wantUntouched(t, l, h)

		l.DeleteMachine(m)
		l.Wait("the Host to be Releasing", func() bool { return h.Object().Spec.Binding.Stage == v1alpha1.StageReleasing })
		h.KillWorkload() // the lab's kubelet is no unit, so only the lost state knew of it
		wantExit(t, l, 0, []string{"host", "clean", h.Name})
		l.WaitGoneAfterNode(m, h)
		l.WaitFree(h)
		l.WantRan(h, lab.Bootstrap, 1)
	})
}

func TestRemovedAgentFinishesTheReleaseOnceItIsBack(t *testing.T) {
	l, h, m := oneRunning(t, lab.LostHostTimeout(shortLostClock))
	h.Agent.Stop()
	l.DeleteMachine(m)
	l.WaitCondition(m, v1alpha1.Released, v1alpha1.ReasonAgentSilent)
	outlastClock(l)
	if !h.HasWorkload() || h.Node() == nil || !m.State().Exists {
		t.Fatal("the deletion went on under a live kubelet")
	}
	h.Agent.Start()
	l.WaitGoneAfterNode(m, h)
	l.WaitFree(h)
	l.WantRan(h, lab.Bootstrap, 1)
}
