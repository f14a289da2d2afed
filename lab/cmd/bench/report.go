package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/hostlease/hostlease/lab/internal/proxy"
)

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0) }

func printTimes(runs []run) {
	fmt.Println("\nSeconds: median (fastest to slowest)")
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "MACHINES\tROUNDS\tCREATED TO PROVISIONED\tDELETED TO GONE\tDELETED TO HOSTS AVAILABLE")
	for _, r := range runs {
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\n", r.machines, len(r.up), spread(r.up), spread(r.down), spread(r.free))
	}
}

func spread(times []time.Duration) string {
	sorted := slices.Sorted(slices.Values(times))
	return fmt.Sprintf("%.3f (%.3f to %.3f)", sorted[len(sorted)/2].Seconds(), sorted[0].Seconds(), sorted[len(sorted)-1].Seconds())
}

// leaderElection selects the calls for the leader's Lease, which go by the
// clock and not by the Machine. With no Nodes, all Lease writes are such.
var leaderElection = proxy.Writes(proxy.Leases)

func printRequests(runs []run) {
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

func printIdle(calls []proxy.Call, hosts int, window time.Duration) {
	fmt.Printf("\nThe coordinator's API requests in %s with %d idle hosts, half of them bound\n", window, hosts)
	table := newTable()
	defer table.Flush()
	renewals, writes := count(calls, leaderElection), count(calls, proxy.Call.IsWrite)
	fmt.Fprintf(table, "leader Lease renewals\t%d\nother writes\t%d\nreads\t%d\n", renewals, writes-renewals, len(calls)-writes)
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
