//go:build upgrade

package upgrade

import (
	"slices"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// upgradeOneAtATime has two released coordinators, of which each may serve every namespace once it is upgraded.
func upgradeOneAtATime(t *testing.T, upgradeCRDs func(*lab.Lab)) {
	released := func(namespace string) *fleet {
		return &fleet{Lab: lab.NewReleased(t, shared, namespace, lab.Under(cluster.ClusterAPI), lab.LeaderElection, lab.LeaseTTL(10*time.Second)), t: t}
	}
	east, west := released("east"), released("west")
	eastHost, eastMachine := east.AddHost("h"), east.CreateMachine("m")
	east.WaitRunning(eastMachine)
	upgradeCRDs(east.Lab)

	var westHost *lab.Host
	west.step("keep working beside an upgraded coordinator", func() {
		east.UpgradeCoordinatorForTeams()
		east.serveANewHost("on-new-coordinator")
		// With no Host yet, only its election shows that it has a coordinator.
		westMachine := west.CreateMachine("m")
		west.WaitCondition(westMachine, v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)
		westHost = west.NewHost("h")
		westHost.Enroll()
		westHost.Agent.Start()
		west.WaitRunning(westMachine)

		east.Create(&v1alpha1.HostGrant{ObjectMeta: east.Meta("west"), Spec: v1alpha1.HostGrantSpec{Namespace: west.Namespace}})
		east.Wait("the grant to be set aside", func() bool {
			conditions := lab.Get[v1alpha1.HostGrant](east.Lab, "west").Status.Conditions
			return len(conditions) > 0 && conditions[0].Reason == string(v1alpha1.ReasonServedElsewhere)
		})
		west.serveANewHost("beside-new-coordinator")
		west.wantCoordinatorReleased(true)
	})
	west.step("upgrade the second coordinator", func() {
		west.UpgradeCoordinatorForTeams()
		west.serveANewHost("on-new-coordinator")
		east.serveANewHost("beside-new-coordinator")
	})

	team := east.AddTeam("team")
	east.step("serve a team that both coordinators see", func() {
		team.CreateCluster()
		m := team.CreateMachine("m", lab.Selecting(only("for-team")))
		east.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonNotGranted)
		h := east.AddHost("for-team", lab.Labels(only("for-team")))
		if n := len(east.writesIn(team.Namespace)) + len(west.writesIn(team.Namespace)); n > 12 {
			t.Errorf("the coordinators wrote %d times to say that the team has no grant", n)
		}
		team.Grant(v1alpha1.HostGrantSpec{})
		east.Wait("the team to hear of the released agent", func() bool { return m.Condition(v1alpha1.Provisioned).Reason == v1alpha1.ReasonNoHostAvailable })
		east.upgradeAgents(h)
		east.WaitRunning(m)
	})

	for f, h := range map[*fleet]*lab.Host{east: eastHost, west: westHost} {
		f.WaitProvisioned(f.Machine("m"), h)
		f.WantRan(h, lab.Bootstrap, 1)
		f.WantRan(h, lab.DeprovisionHook, 0)
		for _, call := range f.Coordinator.Proxy.Calls() {
			if call.IsWrite() && !slices.Contains([]string{"", f.Namespace, team.Namespace}, call.Namespace) {
				t.Errorf("the coordinator of %s did %s in %s", f.Namespace, call, call.Namespace)
			}
		}
	}
}

func (f *fleet) writesIn(namespace string) []proxy.Call {
	return slices.DeleteFunc(f.Coordinator.Proxy.Calls(), func(c proxy.Call) bool { return !c.IsWrite() || c.Namespace != namespace })
}
