package e2e

import (
	"strings"
	"testing"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// moveGrantToAnotherFleet has a team's Machines wait in l, and starts a second fleet on l's cluster.
func moveGrantToAnotherFleet(t *testing.T, l *lab.Lab) {
	team := l.AddTeam("team-moving")
	labelled := func(machine string) map[string]string { return map[string]string{"for": machine} }
	waiting := func(name string) *lab.Machine {
		m := team.CreateMachine(name, lab.Selecting(labelled(name)), lab.Script("#!/bin/sh\n"))
		l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)
		return m
	}
	// A Machine waits, so the Host may never show as available.
	hostFor := func(m *lab.Machine, fleet *lab.Lab, name string) *lab.Host {
		h := fleet.NewHost(name, lab.Labels(labelled(m.Name)))
		h.Enroll()
		h.Agent.Start()
		return h
	}
	fleetOf := func(m *lab.Machine) string {
		return lab.Get[infrav1.HostleaseMachine](team.Lab, m.Name).Annotations[v1alpha1.HostNamespaceAnnotation]
	}
	wantFleet := func(m *lab.Machine, fleet *lab.Lab) {
		t.Helper()
		if got := fleetOf(m); got != fleet.Namespace {
			t.Errorf("Machine %s belongs to the fleet in %q, want %s", m.Name, got, fleet.Namespace)
		}
	}
	team.Grant(v1alpha1.HostGrantSpec{})
	team.CreateCluster()
	contested, moved := waiting("contested"), waiting("moved")
	other := lab.New(t, l.Cluster, "other-fleet", lab.ServeTeams, lab.NoCluster, steadyLeases)
	grant := func(fleet *lab.Lab) *v1alpha1.HostGrant {
		return &v1alpha1.HostGrant{ObjectMeta: fleet.Meta(team.Namespace), Spec: v1alpha1.HostGrantSpec{Namespace: team.Namespace}}
	}

	var second *lab.Host
	step(t, "while two fleets grant, a Machine stays with the first", func() {
		other.Create(grant(other))
		rival := hostFor(contested, other, "rival")
		other.WaitPhase(rival, v1alpha1.PhaseAvailable)
		l.WaitProvisioned(contested, hostFor(contested, l, "first"))
		other.WantRan(rival, lab.Bootstrap, 0)
		wantFleet(contested, l)
		wantFleet(moved, l)
	})

	step(t, "a waiting Machine follows its grant", func() {
		l.Delete(grant(l))
		// The first fleet has one Host too, so its words alone would not tell.
		l.Wait("the other fleet to take the Machine", func() bool { return fleetOf(moved) == other.Namespace })
		waitTold(l, moved, "0 of 1 Hosts fit")
		second = hostFor(moved, other, "second")
		l.WaitProvisioned(moved, second)
	})

	step(t, "one that has a host stays with that one's fleet", func() {
		other.Delete(grant(other))
		l.Create(grant(l))
		back := team.CreateMachine("back", lab.Selecting(labelled("back")), lab.Script("#!/bin/sh\n"))
		l.WaitProvisioned(back, hostFor(back, l, "third"))
		wantFleet(moved, other)
		if got := hostLogs(t, team.Lab, 0, second.Name); strings.Contains(got, "stored earlier") {
			t.Errorf("the wrong fleet has answered for its log: %s", got)
		}
		team.DeleteMachine(moved)
		l.WaitGone(moved)
		other.WaitFree(second)
	})
}
