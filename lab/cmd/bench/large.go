package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	smallFleet = 10
	// singlesPerRound is how many single Machines are timed for each of -rounds.
	singlesPerRound = 7
	// wave is how many hosts are started and bound at a time.
	wave = 500
	// deletedInWipe is the most Machines that are deleted while the coordinator is down.
	deletedInWipe = 100
)

// largeSize describes the large fleet. It has one spare host beside those that are bound.
type largeSize struct {
	hosts, teams, waiting, rounds int
	idle                          time.Duration
}

// large is one coordinator with many hosts and teams. The last team's grant allows just its share.
type large struct {
	*teams
	stages
	size     largeSize
	amongTen run
	bound    []teamMachine
}

// benchLarge has an API server of its own, since its coordinator watches every namespace.
func benchLarge(t lab.T, workload *cluster.Cluster, size largeSize) {
	started := time.Now()
	c, err := workload.StartAnother(t.Context(), cluster.OpenShift, cluster.ClusterAPIKinds)
	if err != nil {
		t.Fatalf("%v", err)
	}
	// The obstacles are OpenShift's Machines, in the coordinator's own namespace.
	f := newFleet(t, c, "large", lab.ServeTeams, lab.Under(cluster.OpenShift))
	defer func() {
		if f.stop(); !t.Failed() { // the post-mortem reads it
			f.Must(c.Stop())
		}
	}()
	f.crowd.Nice = 10 // or dozens of their processes would starve the coordinator
	l := &large{teams: newTeams(f, workload), stages: stages{f.Coordinator, started}, size: size}
	fmt.Printf("\nA large fleet. One Machine's seconds are the median of %d (fastest to slowest).\n", singlesPerRound*size.rounds)
	if l.build() {
		l.measureBound()
	}
}

// build reports whether all hosts came to be bound.
func (l *large) build() bool {
	return l.stage(fmt.Sprintf("%d idle hosts and one team", smallFleet), l.startSmall) &&
		l.stage(fmt.Sprintf("%d teams", l.size.teams), l.addTeams) &&
		l.stage("Binding all but the spare", l.bindAll)
}

func (l *large) measureBound() {
	l.stage(fmt.Sprintf("Another team has %d Machines waiting at its maxHosts", l.size.waiting), func() { l.withWaitingTeam(l.printSingle) })
	l.stage("Nothing waits", l.printSingle)
	l.stage(fmt.Sprintf("%d Machines that no host fits", unfitMachines), func() { l.withUnfitMachines(l.printSingle) })
	l.stage(fmt.Sprintf("%d hung drains", hungDrains), func() { l.withHungDrains(l.printSingle) })
	l.stage("The agents restart with the default lease TTL", l.useDefaultLeases)
	l.stage(fmt.Sprintf("%d hosts bound in %d namespaces, idle for %s", l.size.hosts, l.size.teams, l.size.idle), l.printIdle)
	l.stage("The coordinator is killed and its etcd wiped", l.printWipe)
}

func (l *large) startSmall() {
	l.add(nil)
	l.growTo(smallFleet)
	l.measureFirst(smallFleet, 3*l.size.rounds) // warms the API server
	l.printSingle()
}

func (l *large) addTeams() {
	for len(l.namespaces) < l.size.teams-1 {
		l.add(nil)
	}
	l.add(new(int32(l.size.hosts / l.size.teams)))
}

func (l *large) printSingle() {
	r := l.measureFirst(1, singlesPerRound*l.size.rounds)
	if l.amongTen.machines == 0 {
		l.amongTen = r
	}
	l.printf("  one Machine: up %s, down to Host Available %s; %.2f times its time among %d",
		spread(r.up), spread(r.free), ratio(r.life(), l.amongTen.life()), smallFleet)
}

func (l *large) bindAll() {
	for i, namespace := range l.namespaces {
		share := l.size.hosts / l.size.teams
		if i < l.size.hosts%l.size.teams {
			share++
		}
		l.bound = append(l.bound, l.name(share, namespace)...)
	}
	// Thousands of agents at their usual pace leave one machine no time for any Machine.
	l.crowd.SlowLeases = true
	hosts := 1
	for batch := range slices.Chunk(l.bound, wave) {
		hosts += len(batch)
		l.growTo(hosts)
		for part := range slices.Chunk(batch, wave/4) {
			l.createUntil(machineProvisioned, part)
		}
		l.hosts.waitCount(v1alpha1.PhaseProvisioned, hosts-1)
		l.printf("  %d provisioned; leases lost: %d", l.machines.count(machineProvisioned), l.crowd.Disconnections())
	}
	l.pause(defaultLeaseTTL) // for the last statuses, which are written late
}

func (l *large) useDefaultLeases() {
	l.crowd.UseDefaultLeases(func() { l.waitConnected(l.crowd.Size) })
	l.pause(2 * defaultLeaseTTL)
}

func (l *large) withWaitingTeam(measure func()) {
	batch := l.name(l.size.waiting, l.namespaces[len(l.namespaces)-1])
	l.createUntil(machineOverQuota, batch)
	measure()
	if waiting := l.machines.count(machineOverQuota); waiting != len(batch) {
		l.t.Errorf("only %d of the %d Machines still wait", waiting, len(batch))
	}
	l.startDeletion(batch)()
}

func (l *large) printIdle() {
	disconnected, cpu := l.crowd.Disconnections(), cpuTimes{}
	calls := l.callsDuring(func() { cpu.add(l.Lab, func() { l.pause(l.size.idle) }) })
	renewals, writes := count(calls, leaderElection), count(calls, proxy.Call.IsWrite)
	l.printf("  API writes: %d, besides %d renewals of the leader's Lease; reads: %d", writes-renewals, renewals, len(calls)-writes)
	kinds := map[string]int{}
	for _, call := range calls {
		kinds[call.Kind()]++
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		l.printf("    %d %s", kinds[kind], kind)
	}
	l.printf("  leases lost: %d; before, as the fleet grew: %d", l.crowd.Disconnections()-disconnected, disconnected)
	l.printf("  coordinator, cores: %.2f", ratio(cpu[coordinatorProgram], l.size.idle))
}

func (l *large) printWipe() {
	batch := l.bound[:min(deletedInWipe, len(l.bound))] // only a Host whose Machine is deleted could turn Lost
	available := l.hosts.count(v1alpha1.PhaseAvailable)
	calls := l.callsDuring(func() {
		l.Coordinator.Kill()
		started := time.Now()
		finish := l.startDeletion(batch)
		l.Coordinator.Replace()
		l.waitConnected(l.crowd.Size)
		l.printf("  all agents are back after %.1f s", time.Since(started).Seconds())
		finish()
		l.hosts.waitCount(v1alpha1.PhaseAvailable, available+len(batch))
		l.printf("  the Hosts of %d Machines that were deleted meanwhile are Available after %.1f s", len(batch), time.Since(started).Seconds())
	})
	l.printf("  Hosts that turned Lost: %d; Host statuses written: %d", l.hosts.writes(v1alpha1.PhaseLost), count(calls, proxy.StatusWrites(proxy.Hosts)))
}

func (f *fleet) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-f.t.Context().Done():
		f.t.Fatalf("stopped")
	}
}

// waitConnected polls the coordinator's metric: a short absence shows on no Host.
func (f *fleet) waitConnected(agents int) {
	for started := time.Now(); int(f.Coordinator.Gauge("hostlease_agents_connected")) < agents; f.pause(time.Second) {
		if time.Since(started) > patience {
			f.t.Fatalf("the agents are not all back after %s", time.Since(started))
		}
	}
}
