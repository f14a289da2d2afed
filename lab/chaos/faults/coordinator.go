package faults

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	coordinatorProcess part = "coordinator"
	rivalProcess       part = "rival"
	calls              part = "calls"
	answers            part = "answers"
	watches            part = "watches"
)

var coordinatorFaults = []kind{
	{name: "kill coordinator", part: coordinatorProcess, weight: 3, longest: time.Second, onFleet: killCoordinator},
	{name: "stop coordinator", part: coordinatorProcess, weight: 3, longest: 2 * fleet.LeaseTTL, onFleet: stopCoordinator},
	{name: "two leaders", part: rivalProcess, weight: 5, longest: 2 * tooLong, onFleet: startRival, external: true},
	{name: "partition coordinator from the API server", part: calls, weight: 2, longest: 4 * time.Second, onFleet: partitionFromAPI},
	{name: "partition coordinator from etcd", part: calls, weight: 2, longest: 4 * time.Second, onFleet: partitionFromEtcd, external: true},
	{name: "hold a write", part: calls, weight: 4, longest: 6 * time.Second, onFleet: holdWrite},
	{name: "lose answers to writes", part: answers, weight: 6, longest: 5 * time.Second, onFleet: loseAnswers},
	{name: "delay watches", part: watches, weight: 4, longest: 6 * time.Second, onFleet: delayWatches},
	{name: "freeze one watch", part: watches, weight: 4, longest: 5 * time.Second, onFleet: freezeWatch},
}

func killCoordinator(f *fleet.Fleet, _ *rand.Rand) func() { return f.KeepDown(&f.Coordinator.Daemon) }

func stopCoordinator(f *fleet.Fleet, _ *rand.Rand) func() {
	f.Coordinator.Pause()
	return f.Coordinator.Resume
}

// startRival needs no help to act beside the first coordinator: neither holds an election.
func startRival(f *fleet.Fleet, _ *rand.Rand) func() {
	f.Rival.Start()
	return f.Rival.Kill
}

// anyProxy is that of a coordinator that runs.
func anyProxy(f *fleet.Fleet, dice *rand.Rand) *proxy.Proxy {
	if dice.IntN(2) == 0 && f.Rival != nil && f.Rival.Running() {
		return f.Rival.Proxy
	}
	return f.Coordinator.Proxy
}

func partitionFromAPI(f *fleet.Fleet, dice *rand.Rand) func() {
	return anyProxy(f, dice).Partition(func(r proxy.Resource) bool { return r != proxy.Etcd })
}

func partitionFromEtcd(f *fleet.Fleet, dice *rand.Rand) func() {
	return anyProxy(f, dice).Partition(func(r proxy.Resource) bool { return r == proxy.Etcd })
}

// holdWrite is a leader that is paused between deciding and acting.
func holdWrite(f *fleet.Fleet, dice *rand.Rand) func() {
	objects := proxy.ObjectWrites(proxy.Hosts, proxy.Machines, proxy.HostleaseMachines, proxy.Nodes)
	return anyProxy(f, dice).Hold(func(c proxy.Call) bool { return objects(c) || f.OrderWrite(c) }).Release
}

// loseAnswers spares some writes, so that the work goes on between the lost ones.
func loseAnswers(f *fleet.Fleet, dice *rand.Rand) func() {
	var seen atomic.Int64
	every := pick[int64](dice, 1, 2, 3)
	return anyProxy(f, dice).LoseAnswers(func(c proxy.Call) bool { return c.IsWrite() && seen.Add(1)%every == 0 })
}

func delayWatches(f *fleet.Fleet, dice *rand.Rand) func() {
	p := anyProxy(f, dice)
	p.DelayWatches(pick(dice, 100*time.Millisecond, 500*time.Millisecond, 2*time.Second))
	return func() { p.DelayWatches(0) }
}

func freezeWatch(f *fleet.Fleet, dice *rand.Rand) func() {
	resources := [][]proxy.Resource{{proxy.Hosts}, {proxy.Machines, proxy.HostleaseMachines}, {proxy.Nodes}, {proxy.Etcd}}
	return anyProxy(f, dice).HoldWatches(pick(dice, resources...)...)
}
