package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// contest is the same number of Machines through Hostlease and through the baseline.
type contest struct {
	ours, bare       run
	oursCPU, bareCPU cpuTimes
}

// benchThroughput compares with the baseline, for some Machines and for ten times as many.
func benchThroughput(t lab.T, c *cluster.Cluster, machines, rounds int) {
	f := newFleet(t, c, "throughput", lab.Unproxied)
	defer f.stop()
	b := newBaseline(f, 10*machines)
	few, many := b.contest(machines, 2*rounds-1), b.contest(10*machines, rounds)

	fmt.Println("\nSeconds against the API server's limit: median (fastest to slowest)")
	table := newTable()
	fmt.Fprintln(table, "MACHINES\tROUNDS\tUP\tDOWN, TO HOSTS AVAILABLE\tBASELINE UP\tBASELINE DOWN\tTIMES THE BASELINE")
	for _, c := range []contest{few, many} {
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\t%s\t%.2f\n", c.ours.machines, len(c.ours.up),
			spread(c.ours.up), spread(c.ours.free), spread(c.bare.up), spread(c.bare.free), ratio(c.ours.life(), c.bare.life()))
	}
	table.Flush()
	fmt.Printf("Time per Machine at %d against %d: %.2f\n", 10*machines, machines, ratio(many.ours.life(), 10*few.ours.life()))
	many.printCPU()
}

// contest has the two take turns, so that a slow minute hits both.
func (b *baseline) contest(machines, rounds int) contest {
	b.growTo(machines)
	b.t.Logf("Measuring %d rounds of %d", rounds, machines)
	c := contest{run{machines: machines}, run{machines: machines}, cpuTimes{}, cpuTimes{}}
	for range rounds {
		c.bareCPU.add(b.Lab, func() { b.round(&c.bare) })
		c.oursCPU.add(b.Lab, func() { b.fleet.round(&c.ours) })
	}
	return c
}

func (c contest) printCPU() {
	fmt.Printf("\nProcessor milliseconds per Machine life, %d at a time\n", c.ours.machines)
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "PROGRAM\tHOSTLEASE\tBASELINE")
	lives := time.Duration(c.ours.machines*len(c.ours.up)) * time.Millisecond
	for _, program := range slices.Sorted(maps.Keys(c.oursCPU)) {
		if c.oursCPU[program] > 0 {
			fmt.Fprintf(table, "%s\t%.1f\t%.1f\n", program, ratio(c.oursCPU[program], lives), ratio(c.bareCPU[program], lives))
		}
	}
}
