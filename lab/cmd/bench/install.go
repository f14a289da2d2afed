package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const enrollRounds = 3

// printFootprint reports the agent's size, and its memory after two idle lease TTLs.
func printFootprint(t lab.T, c *cluster.Cluster) {
	f := newFleet(t, c, "footprint")
	defer f.stop()
	for i := range smallFleet {
		f.AddHost(fmt.Sprint("server-", i), lab.NoHooks)
	}
	f.measure(smallFleet, 3)
	time.Sleep(2 * defaultLeaseTTL)
	path, err := tools.StrippedAgent.Path()
	f.Must(err)
	info, err := os.Stat(path)
	f.Must(err)
	var resident []float64
	for _, h := range f.Hosts() {
		resident = append(resident, float64(h.Agent.ResidentBytes())/(1<<20))
	}
	slices.Sort(resident)

	fmt.Println("\nThe agent")
	table := newTable()
	defer table.Flush()
	fmt.Fprintf(table, "on disk, built with -ldflags='-s -w'\t%.1f MB\n", float64(info.Size())/1e6)
	fmt.Fprintf(table, "resident when idle, with TLS\t%.1f MiB (%.1f to %.1f)\n", resident[len(resident)/2], resident[0], resident[len(resident)-1])
}

// printEnrolment compares one enroll command for some hosts with one for ten times as many.
func printEnrolment(t lab.T, c *cluster.Cluster, hosts int) {
	t.Logf("Enrolling %d and %d hosts, %d times each", hosts, 10*hosts, enrollRounds)
	var few, many []time.Duration
	for round := range enrollRounds {
		few = append(few, timeEnrolment(t, c, round, hosts))
		many = append(many, timeEnrolment(t, c, round, 10*hosts))
	}

	fmt.Println("\nSeconds for one enroll command: median (fastest to slowest)")
	table := newTable()
	defer table.Flush()
	fmt.Fprintf(table, "%d hosts\t%s\n%d hosts\t%s\n", hosts, spread(few), 10*hosts, spread(many))
	fmt.Fprintf(table, "ratio\t%.1f\n", ratio(median(many), median(few)))
}

// timeEnrolment uses a new namespace, whose coordinator is running.
func timeEnrolment(t lab.T, c *cluster.Cluster, round, hosts int) time.Duration {
	l := lab.New(t, c, fmt.Sprintf("enroll-%d-%d", hosts, round))
	defer l.Coordinator.Kill() // its backlog must not slow the next round
	args := []string{"enroll", "--out=" + filepath.Join(l.Dir, "enrolled")}
	for i := range hosts {
		args = append(args, fmt.Sprint("server-", i))
	}
	started := time.Now()
	if result := l.CoordinatorCommand(args...); result.ExitCode != 0 {
		t.Fatalf("enroll failed: %s", result.Stderr)
	}
	return time.Since(started)
}
