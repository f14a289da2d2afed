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

// benchThroughput compares with the baseline at each size, which must be in rising order.
func benchThroughput(t lab.T, c *cluster.Cluster, sizes []int, rounds int) {
	f := newFleet(t, c, "throughput", lab.Unproxied)
	defer f.stop()
	largest := slices.Max(sizes)
	b := newBaseline(f, largest)
	var contests []contest
	for _, size := range sizes[:len(sizes)-1] {
		contests = append(contests, b.contest(size, 2*rounds-1))
	}
	many := b.contest(largest, rounds)
	printContests("agents that share processes", append(contests, many)...)
	for _, few := range contests {
		fmt.Printf("Time per Machine at %d against %d: %.2f\n", largest, few.ours.machines, ratio(many.ours.lifeEach(), few.ours.lifeEach()))
	}
	many.printCPU()
}

// benchProcesses compares with the baseline when each host runs the agent's own program.
func benchProcesses(t lab.T, c *cluster.Cluster, machines, rounds int) {
	f := newFleet(t, c, "processes", lab.Unproxied)
	defer f.stop()
	f.crowd.ProcessPerHost = true
	result := newBaseline(f, machines).contest(machines, 2*rounds-1)
	printContests("one agent process for each host", result)
	result.printCPU()
}

func printContests(agents string, contests ...contest) {
	fmt.Printf("\nSeconds against the API server's limit, with %s: median (fastest to slowest)\n", agents)
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "MACHINES\tROUNDS\tUP\tDOWN, TO HOSTS AVAILABLE\tBASELINE UP\tBASELINE DOWN\tTIMES THE BASELINE")
	for _, c := range contests {
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\t%s\t%.2f\n", c.ours.machines, len(c.ours.up),
			spread(c.ours.up), spread(c.ours.free), spread(c.bare.up), spread(c.bare.free), ratio(c.ours.life(), c.bare.life()))
	}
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
