package lab

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// parallelLabs replaces go test's default of one per core: labs mostly wait.
const parallelLabs = "8"

var (
	machineAPIs = []cluster.MachineAPI{cluster.OpenShift, cluster.ClusterAPI}
	shared      *cluster.Cluster
	labCount    atomic.Int32
)

// Main is the TestMain of a package whose tests call Start. They run in a
// network namespace of their own, and share one cluster with both Machine APIs.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", parallelLabs); err != nil {
		panic(err)
	}
	leaveNetwork()
	os.Exit(withCluster(context.Background(), machineAPIs, func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	}))
}

// Start gives a test a Lab of its own, and lets it run in parallel with others.
func Start(t *testing.T, options ...Option) *Lab {
	t.Helper()
	return StartOn(t, shared, options...)
}

// Apart returns a cluster that no other test uses, for StartOn in subtests.
func Apart(t *testing.T) *cluster.Cluster {
	t.Helper()
	t.Parallel()
	return startAnother(t, shared, machineAPIs...)
}

// StartOn is Start on a cluster from Apart.
func StartOn(t *testing.T, c *cluster.Cluster, options ...Option) *Lab {
	t.Helper()
	t.Parallel()
	return startOn(t, c, options)
}

// StartApart is Start for a test that breaks its cluster. It returns one Lab
// for each Machine API, on a cluster that no other test uses.
func StartApart(t *testing.T, options ...Option) map[cluster.MachineAPI]*Lab {
	t.Helper()
	c := Apart(t)
	labs := map[cluster.MachineAPI]*Lab{}
	for _, api := range machineAPIs {
		labs[api] = startOn(t, c, append(options, Under(api)))
	}
	return labs
}

// StartWithTeams is Start for a test that calls AddTeam. Its coordinator would
// answer the Machines of every other lab, so it has a cluster of its own.
func StartWithTeams(t *testing.T, options ...Option) *Lab {
	t.Helper()
	t.Parallel()
	return startOn(t, startAnother(t, shared, cluster.ClusterAPI), append(options, ServeTeams))
}

func startOn(t *testing.T, c *cluster.Cluster, options []Option) *Lab {
	t.Helper()
	if err := tools.DependOnCheckout(); err != nil {
		t.Fatal(err)
	}
	namespace := fmt.Sprintf("lab%d", labCount.Add(1))
	// Nodes have no namespace, so the hosts' names must differ between labs.
	uniqueNames := func(s *settings) { s.hostSuffix = "-" + namespace }
	return New(t, c, namespace, append(options, uniqueNames)...)
}

// UnderEachAPI runs test once for each Machine API.
func UnderEachAPI(t *testing.T, test func(t *testing.T, api cluster.MachineAPI)) {
	t.Helper()
	t.Parallel()
	for _, api := range machineAPIs {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}
