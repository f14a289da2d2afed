package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// wholeLife is what runs on a host for one Machine.
var wholeLife = []lab.Step{lab.ProvisionHook, lab.Bootstrap, lab.KubeletStarted, lab.DeprovisionHook}

// The main job: idle servers take a pool's Machines, come back clean,
// and serve again.
func TestScaleUpAndDown(t *testing.T) { lab.UnderEachAPI(t, scaleUpAndDown) }

func scaleUpAndDown(t *testing.T, api cluster.MachineAPI) {
	t.Parallel()
	for name, options := range map[string][]lab.MachineOption{
		"the kubelet sets the providerID":     nil,
		"the coordinator sets the providerID": {lab.WithoutProviderID},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t, lab.Under(api), lab.LeaderElection)
			hosts := []*lab.Host{l.AddHost("a"), l.AddHost("b"), l.AddHost("c")}
			pool := l.CreatePool("workers", 0, options...)

			for range 2 {
				pool.Scale(3)
				tenants := map[*lab.Host]*lab.Machine{}
				for _, m := range l.WaitSize(pool, 3) {
					h := l.WaitRunning(m)
					tenants[h] = m
					wantOneIdentity(t, l, m, h)
				}
				if len(tenants) != 3 {
					t.Fatalf("3 Machines run on %d hosts", len(tenants))
				}

				pool.Scale(1)
				survivor := l.WaitSize(pool, 1)[0]
				for h, m := range tenants {
					if m.Name != survivor.Name {
						l.WaitGoneAfterNode(m, h)
						l.WaitFree(h)
					}
				}
				last := l.WaitRunning(survivor)
				if !last.HasWorkload() {
					t.Errorf("the kubelet of %s ended when other hosts were released", last.Name)
				}

				pool.Scale(0)
				l.WaitGoneAfterNode(survivor, last)
				l.WaitFree(last)
			}

			for _, h := range hosts {
				var ran []lab.Step
				for _, entry := range h.Ledger() {
					ran = append(ran, entry.Step)
				}
				if want := slices.Repeat(wholeLife, 2); !slices.Equal(ran, want) {
					t.Errorf("%s ran %v, want %v", h.Name, ran, want)
				}
			}
		})
	}
}

// wantOneIdentity checks that Host, Machine, Node and script name the same binding.
func wantOneIdentity(t *testing.T, l *lab.Lab, m *lab.Machine, h *lab.Host) {
	t.Helper()
	l.WaitPhase(h, v1alpha1.PhaseProvisioned)
	l.Wait("the Node's providerID", func() bool { return h.Node().Spec.ProviderID != "" })
	want := "hostlease://" + h.Name + "/" + h.Object().Spec.Binding.ID
	ledger := h.Ledger()
	script := ledger[len(ledger)-1]
	for where, got := range map[string]string{
		"Machine": m.State().ProviderID, "Node": h.Node().Spec.ProviderID, "script": script.ProviderID,
	} {
		if got != want {
			t.Errorf("the %s has providerID %q, want %q", where, got, want)
		}
	}
	if script.Machine != m.Name {
		t.Errorf("the script on %s ran for Machine %q, want %q", h.Name, script.Machine, m.Name)
	}
}

func TestHealthCheckReplacesDeadMachine(t *testing.T) {
	lab.UnderEachAPI(t, healthCheckReplacesDeadMachine)
}

func healthCheckReplacesDeadMachine(t *testing.T, api cluster.MachineAPI) {
	l := lab.Start(t, lab.Under(api), lab.LostHostTimeout(shortLostClock))
	dying := l.AddHost("dying")
	pool := l.CreatePool("workers", 1)
	old := l.WaitSize(pool, 1)[0]
	l.WaitRunning(old)
	spare := l.AddHost("spare")
	pool.CheckHealth(time.Second, lab.ByDeletion)

	dying.PowerOff()
	l.WaitGoneAfterNode(old, dying)
	replacement := l.WaitSize(pool, 1)[0]
	l.WaitProvisioned(replacement, spare)
	l.WaitRunning(replacement)
	l.WaitPhase(dying, v1alpha1.PhaseLost)
}
