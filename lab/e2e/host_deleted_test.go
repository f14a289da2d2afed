package e2e

import (
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// host-deleted: a Machine lost its Host, took another and kept its name.
func TestHostDeleted(t *testing.T) { lab.UnderEachAPI(t, hostDeleted) }

func hostDeleted(t *testing.T, api cluster.MachineAPI) {
	t.Parallel()
	for name, tc := range map[string]struct {
		options    []lab.Option
		poweredOff bool
	}{
		"with a live agent":  {},
		"with a silent host": {[]lab.Option{lab.LostHostTimeout(shortLostClock)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t, append(tc.options, lab.Under(api))...)
			first := l.AddHost("first")
			old := l.CreateMachine("old")
			l.WaitRunning(old)
			if tc.poweredOff {
				first.PowerOff()
			}

			l.DeleteHost(first)
			l.WaitFailed(old)
			l.WaitHostGone(first)
			if first.Node() != nil {
				t.Error("the Node outlived its Host")
			}
			if !tc.poweredOff {
				l.WantClean(first)
			}

			// The oldest waiting Machine wins, so "old" would take this claim.
			spare := l.AddHost("spare")
			l.WaitProvisioned(l.CreateMachine("new"), spare)
			l.WantRan(spare, lab.Bootstrap, 1)
			l.WantFailed(old) // still there: we never delete a Machine

			l.DeleteMachine(old)
			l.WaitGone(old)
			l.WantRan(spare, lab.DeprovisionHook, 0)
		})
	}
}
