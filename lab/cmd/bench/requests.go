package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const singleRounds = 21

// leaderElection selects the calls for the leader's Lease, which go by the
// clock and not by the Machine. With no Nodes, all Lease writes are such.
var leaderElection = proxy.Writes(proxy.Leases)

// counted is a run with the coordinator's requests.
type counted struct {
	run
	calls []proxy.Call
}

// benchRequests counts what a Machine's life costs, alone and among others.
func benchRequests(t lab.T, c *cluster.Cluster, machines int) {
	f := newFleet(t, c, "requests")
	defer f.stop()
	measure := func(machines, rounds int) (c counted) {
		f.growTo(machines)
		c.calls = f.callsDuring(func() { c.run = f.measure(machines, rounds) })
		return c
	}
	printRequests(measure(1, singleRounds), measure(machines, 3))
}

func printRequests(runs ...counted) {
	kinds := map[string]proxy.Match{}
	for _, r := range runs {
		for _, call := range r.calls {
			if kind := call.Kind(); !leaderElection(call) {
				kinds[kind] = func(c proxy.Call) bool { return c.Kind() == kind }
			}
		}
	}

	fmt.Println("\nThe coordinator's API requests per Machine life")
	table := newTable()
	defer table.Flush()
	row := func(title string, match proxy.Match) {
		fmt.Fprint(table, title)
		for _, r := range runs {
			fmt.Fprintf(table, "\t%5.1f", float64(count(r.calls, match))/float64(r.machines*len(r.up)))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprint(table, "REQUEST")
	for _, r := range runs {
		fmt.Fprintf(table, "\t%d AT A TIME", r.machines)
	}
	fmt.Fprintln(table)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		row(kind, kinds[kind])
	}
	row("total", func(c proxy.Call) bool { return !leaderElection(c) })
	row("  of which lost a conflict", func(c proxy.Call) bool { return c.Status == http.StatusConflict })
	row("besides: leader Lease renewals", leaderElection)
}

func count(calls []proxy.Call, match proxy.Match) int {
	n := 0
	for _, call := range calls {
		if match(call) {
			n++
		}
	}
	return n
}
