package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// double-claim: a reconcile read a stale cache, so one Machine held two hosts
// and another starved. Here two coordinators act at once, as two leaders would.
func TestDoubleClaim(t *testing.T) { lab.UnderEachAPI(t, doubleClaim) }

func doubleClaim(t *testing.T, api cluster.MachineAPI) {
	t.Parallel()

	t.Run("with late watches", func(t *testing.T) {
		const fleet = 4
		l := lab.Start(t, lab.Under(api), lab.ProxyEtcd)
		for i := range fleet {
			l.AddHost(fmt.Sprint("h", i))
		}
		l.Coordinator.Proxy.DelayWatches(200 * time.Millisecond)
		l.AddCoordinator().Proxy.DelayWatches(230 * time.Millisecond)

		// In the second round the caches still hold the first one's bindings.
		for round := 1; round <= 2; round++ {
			var machines []*lab.Machine
			for i := range fleet {
				machines = append(machines, l.CreateMachine(fmt.Sprintf("m%d-%d", round, i)))
			}
			// With no host to spare, a Machine that held two would starve another.
			for _, m := range machines {
				l.WantRan(l.WaitRunning(m), lab.Bootstrap, round)
			}
			for _, m := range machines {
				l.DeleteMachine(m)
			}
			for _, m := range machines {
				l.WaitGone(m)
			}
		}
		for _, h := range l.Hosts() {
			l.WaitFree(h)
			l.WantRan(h, lab.Bootstrap, 2)
		}
	})

	t.Run("with two hosts reserved for one Machine", func(t *testing.T) {
		l := lab.Start(t, lab.Under(api), lab.ExternalEtcd)
		first, second := l.AddHost("first"), l.AddHost("second")
		cordon := func(cordoned bool) {
			lab.Edit(l, first.Name, func(h *v1alpha1.Host) { h.Spec.Cordoned = cordoned })
		}

		// The stale coordinator goes on seeing "first" as cordoned.
		cordon(true)
		l.WaitCondition(first, v1alpha1.Available, v1alpha1.ReasonCordoned)
		fresh, stale := l.Coordinator, l.AddCoordinator()
		catchUp := stale.Proxy.HoldWatches(proxy.Hosts)
		cordon(false)
		l.WaitCondition(first, v1alpha1.Available, v1alpha1.ReasonAvailable)

		// Each picks a host before it can hear of the other's choice, and
		// stops short of the commit.
		var reserves, commits []*proxy.Hold
		for _, c := range []*lab.Coordinator{fresh, stale} {
			reserves = append(reserves, c.Proxy.Hold(lab.ReserveWrite))
			commits = append(commits, c.Proxy.Hold(lab.CommitWrite))
		}
		greedy := l.CreateMachine("greedy")
		for _, hold := range reserves {
			l.WaitSprung(hold)
		}
		for _, hold := range reserves {
			hold.Release()
		}
		l.Wait("both Hosts to be reserved", func() bool {
			return first.Object().Spec.Binding != nil && second.Object().Spec.Binding != nil
		})
		catchUp()
		for _, hold := range commits {
			l.WaitSprung(hold)
		}

		other := l.CreateMachine("other")
		for _, hold := range commits {
			hold.Release()
		}
		if l.WaitRunning(greedy) == l.WaitRunning(other) {
			t.Error("two Machines run on one host")
		}
		l.WantRan(first, lab.Bootstrap, 1)
		l.WantRan(second, lab.Bootstrap, 1)
	})
}
