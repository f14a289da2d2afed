package main

import (
	"fmt"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	smallFleet   = 10
	singleRounds = 21
	// tenants is how many hosts of the large fleet are bound while it idles and reconnects.
	tenants = 100
)

// benchLarge measures one coordinator with many hosts.
func benchLarge(t lab.T, c *cluster.Cluster, hosts int, idle time.Duration) {
	f := newFleet(t, c, "large")
	defer f.stop()
	f.printSingles(hosts)
	f.printIdleAndWipe(idle)
}

// printSingles times one Machine at a time, as the fleet grows and gets into trouble.
func (f *fleet) printSingles(hosts int) {
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "\nSeconds for one Machine: median (fastest to slowest)\nFLEET\tUP\tDOWN, TO HOST AVAILABLE\tTIMES THE FIRST")
	var first run
	row := func(title string) {
		r := f.measure(1, singleRounds)
		if first.machines == 0 {
			first = r
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\n", title, spread(r.up), spread(r.free), ratio(r.life(), first.life()))
	}
	for _, size := range []int{smallFleet, hosts} {
		f.growTo(size)
		row(fmt.Sprintf("%d idle hosts", size))
	}
	f.withUnfitMachines(func() { row(fmt.Sprintf("and %d Machines that no host fits", unfitMachines)) })
	f.withHungDrains(func() { row(fmt.Sprintf("or %d hung drains", hungDrains)) })
}

func (f *fleet) printIdleAndWipe(idle time.Duration) {
	table := newTable()
	defer table.Flush()
	batch := f.newMachines(tenants, f.template)
	f.bringUp(batch)
	f.hosts.waitCount(v1alpha1.PhaseProvisioned, tenants)
	time.Sleep(10 * settleTime)

	f.t.Logf("Watching the idle fleet for %s", idle)
	disconnected, cpu := f.crowd.Disconnections(), cpuTimes{}
	calls := f.callsDuring(func() { cpu.add(f.Lab, func() { f.pause(idle) }) })
	renewals, writes := count(calls, leaderElection), count(calls, proxy.Call.IsWrite)
	fmt.Fprintf(table, "\n%d hosts, %d of them bound, idle for %s\n", f.crowd.Size, tenants, idle)
	fmt.Fprintf(table, "leader Lease renewals\t%d\nother API writes\t%d\nAPI reads\t%d\n", renewals, writes-renewals, len(calls)-writes)
	fmt.Fprintf(table, "leases lost\t%d\n  and before, as the fleet grew\t%d\n", f.crowd.Disconnections()-disconnected, disconnected)
	fmt.Fprintf(table, "coordinator, cores\t%.2f\n", ratio(cpu[coordinatorProgram], idle))
	fmt.Fprintf(table, "coordinator, MiB resident at its peak\t%d\n", f.Coordinator.PeakResidentBytes()>>20)

	f.t.Logf("Wiping etcd")
	var back, settled time.Duration
	calls = f.callsDuring(func() {
		f.Coordinator.Kill()
		started := time.Now()
		f.remove(batch) // only a Host whose Machine is deleted could turn Lost
		f.Coordinator.Replace()
		f.waitConnected(f.crowd.Size)
		back = time.Since(started)
		f.machines.waitSize(0)
		f.hosts.waitCount(v1alpha1.PhaseAvailable, f.crowd.Size)
		settled = time.Since(started)
	})
	fmt.Fprintf(table, "\nThe coordinator is killed, its etcd wiped, and the %d Machines deleted\n", tenants)
	fmt.Fprintf(table, "seconds until all agents are back\t%.1f\nseconds until all Hosts are Available\t%.1f\n", back.Seconds(), settled.Seconds())
	fmt.Fprintf(table, "Hosts that turned Lost\t%d\nHost statuses written\t%d\n", f.hosts.writes(v1alpha1.PhaseLost), count(calls, proxy.StatusWrites(proxy.Hosts)))
	fmt.Fprintf(table, "coordinator, MiB resident at its peak\t%d\n", f.Coordinator.PeakResidentBytes()>>20)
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
