package main

import (
	"fmt"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// benchJoin has many servers join with one token at once, beside enrolled ones.
func benchJoin(t lab.T, c *cluster.Cluster, enrolled, joins int) {
	f := newFleet(t, c, "join", lab.Unproxied)
	defer f.stop()
	f.growTo(enrolled)
	newcomers := f.NewCrowd()
	defer newcomers.Stop()
	newcomers.Size = enrolled // so that their names follow
	token := f.CreateToken(fmt.Sprint("--uses=", joins), "--auto-approve")

	t.Logf("Joining %d servers", joins)
	started := time.Now()
	newcomers.Join(joins, token)
	f.hosts.waitSize(enrolled + joins)
	joined := time.Since(started)
	f.hosts.waitCount(v1alpha1.PhaseAvailable, enrolled+joins)

	fmt.Printf("\n%d servers join at once, with one token that approves them, beside %d enrolled ones\n", joins, enrolled)
	table := newTable()
	defer table.Flush()
	fmt.Fprintf(table, "until every Host is created\t%.1f s\n", joined.Seconds())
	fmt.Fprintf(table, "until every Host is Available\t%.1f s\n", time.Since(started).Seconds())
	fmt.Fprintf(table, "leases that the enrolled ones lost\t%d\n", f.crowd.Disconnections())
}
