//go:build upgrade

package upgrade

import (
	"strings"
	"sync"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	lab.MainReleased(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

// The fleets share the CRDs, so those are upgraded once all fleets are up.
func TestUpgrade(t *testing.T) {
	var up, running sync.WaitGroup
	var crds sync.Once
	// Each test calls upgradeCRDs once its released programs are up.
	tests := map[string]func(t *testing.T, upgradeCRDs func(*lab.Lab)){"TwoNamespaces": upgradeOneAtATime}
	for _, api := range []cluster.MachineAPI{cluster.OpenShift, cluster.ClusterAPI} {
		tests[string(api)] = func(t *testing.T, upgradeCRDs func(*lab.Lab)) {
			f := newFleet(t, api)
			f.step("bring the hosts up on the released commit", f.bringUp)
			upgradeCRDs(f.Lab)
			f.upgrade()
		}
	}
	up.Add(len(tests))
	for name, test := range tests {
		running.Go(func() {
			isUp := sync.OnceFunc(up.Done)
			defer isUp() // it may fail, or be left out by -run
			t.Run(name, func(t *testing.T) {
				test(t, func(l *lab.Lab) {
					isUp()
					up.Wait()
					crds.Do(l.UpgradeCRDs)
				})
			})
		})
	}
	running.Wait()
}

func (f *fleet) upgrade() {
	f.step("run the released coordinator on the new CRDs", func() {
		f.allowFencers()
		f.Coordinator.Replace()
		f.waitConnected()
		f.serveANewHost("on-new-crds")
		f.early.cyclePower()
		f.wantUnchanged(f.early, f.late)
	})
	f.step("upgrade the coordinator", func() {
		f.UpgradeCoordinator()
		f.waitConnected()
		f.serveANewHost("on-new-coordinator")
		f.wantGuarded()
		f.readmit("on-new-crds")
		f.announce(1, "upgrade the agent", "--timeout=1s")
		f.wantUnchanged(f.early, f.late)
	})
	f.step("release hosts whose agents are the released ones", f.early.release)
	f.step("upgrade the agents", func() {
		f.upgradeAgents(f.Hosts()...)
		f.announce(0, "Every enrolled Host")
		f.serveANewHost("beside-new-agents")
		f.wantUnchanged(f.late)
	})
	f.step("release hosts whose agents are upgraded", f.late.release)
}

// announce names an address that the gate has, which a released agent cannot learn.
func (f *fleet) announce(status int, want string, flags ...string) {
	f.t.Helper()
	got := f.CoordinatorCommand(append([]string{"gate", "announce", f.LeaseURL()}, flags...)...)
	if got.ExitCode != status || !strings.Contains(got.Stdout+got.Stderr, want) {
		f.t.Errorf("gate announce: %+v, want status %d and %q", got, status, want)
	}
}

func (f *fleet) step(what string, do func()) {
	f.t.Logf("%s: %s", f.Namespace, what)
	if do(); f.t.Failed() {
		f.t.FailNow()
	}
}
