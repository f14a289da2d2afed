package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// The coordinator is killed after each write of a Machine's life, one write
// per life. Writes are counted by kind, since the kinds interleave freely but
// each keeps its own order.
func TestCoordinatorKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	always := func(match proxy.Match) func(*lab.Lab) proxy.Match {
		return func(*lab.Lab) proxy.Match { return match }
	}
	for name, tc := range map[string]struct {
		writes func(*lab.Lab) proxy.Match
		// atLeast keeps the test from passing because nothing matched.
		atLeast int
	}{
		"Host":           {always(proxy.ObjectWrites(proxy.Hosts)), 4},    // reserve, bind, release, free
		"Machine":        {always(proxy.ObjectWrites(proxy.Machines)), 4}, // finalizer, commit, providerID, finalizer
		"Node":           {always(proxy.Writes(proxy.Nodes)), 3},          // providerID, cordon, delete
		"Host status":    {always(proxy.StatusWrites(proxy.Hosts)), 1},
		"Machine status": {always(proxy.StatusWrites(proxy.Machines)), 1},
		"order":          {func(l *lab.Lab) proxy.Match { return l.OrderWrite }, 2}, // provision, deprovision
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t, lab.ProxyEtcd)
			l.AddHost("first")
			l.AddHost("second") // a half-made binding could stray to this one
			l.Coordinator.Supervise()

			kills := 0
			for {
				trap := l.Coordinator.Proxy.After(kills+1, tc.writes(l), l.Coordinator.Kill)
				liveWholeLife(t, l, fmt.Sprint("killed-after-", kills+1))
				if !trap.Sprung() {
					break
				}
				kills++
				t.Logf("killed after write %d: %s", kills, trap.Call())
			}
			// The very last write may have struck only after its life was over.
			liveWholeLife(t, l, "afterwards")
			if kills < tc.atLeast {
				t.Errorf("the coordinator was killed after %d writes, want at least %d", kills, tc.atLeast)
			}
		})
	}
}

// liveWholeLife takes a Machine up and down, and checks that every step ran once.
func liveWholeLife(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	m := l.CreateMachine(name, lab.WithoutProviderID)
	h := l.WaitRunning(m)
	wantOneIdentity(t, l, m, h)
	l.DeleteMachine(m)
	l.WaitGoneAfterNode(m, h)

	var ran []lab.Step
	for _, h := range l.Hosts() {
		l.WaitFree(h)
		ran = append(ran, stepsFor(m, h)...)
	}
	if !slices.Equal(ran, wholeLife) {
		t.Errorf("the hosts ran %v for %s, want %v", ran, name, wholeLife)
	}
}

// The agent is killed after each write to its journal, from its first start
// to the end of a release, on a new host each time.
func TestAgentKilledAtEachJournalStep(t *testing.T) {
	t.Parallel()
	const lanes = 3 // each restart waits out a lease, so the steps are shared out
	for lane := 1; lane <= lanes; lane++ {
		t.Run(fmt.Sprintf("steps %d, %d and so on", lane, lane+lanes), func(t *testing.T) {
			l := lab.Start(t)
			step := lane
			for crashAtJournalStep(t, l, step) {
				step += lanes
			}
			if step == lane {
				t.Errorf("the agent was never killed: a life has fewer than %d journal steps", lane)
			}
		})
	}
}

// crashAtJournalStep reports false if a Machine's life has fewer steps than that.
func crashAtJournalStep(t *testing.T, l *lab.Lab, step int) bool {
	t.Helper()
	name := fmt.Sprint("step", step)
	only := map[string]string{"host": name}
	h := l.NewHost(name, lab.Labels(only))
	h.Enroll()
	h.StartCrashingAgent(step)
	h.Agent.Supervise()

	// An agent that dies within a step that cannot be repeated fails its Machine.
	m := l.CreateMachine(name, lab.Selecting(only))
	l.Wait("the Machine to be provisioned or to fail", func() bool {
		state := m.State()
		return state.Provisioned || state.Failed
	})
	provisioned := m.State().Provisioned
	if provisioned {
		l.WaitRunning(m)
	} else if h.Agent.Restarts() == 0 {
		t.Errorf("Machine %s failed although its agent was not killed", m.Name)
	}
	l.DeleteMachine(m)
	l.WaitGone(m)
	l.WaitFree(h)

	ran := stepsFor(m, h)
	crashed := h.Agent.Restarts() > 0
	t.Logf("journal step %d: killed %t, provisioned %t, ran %v", step, crashed, provisioned, ran)
	if provisioned && !slices.Equal(ran, wholeLife) {
		t.Errorf("journal step %d: the host ran %v, want %v", step, ran, wholeLife)
	}
	l.WaitRunning(l.CreateMachine("after-"+name, lab.Selecting(only)))
	return crashed
}
