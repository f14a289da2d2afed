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
	shared   *cluster.Cluster
	labCount atomic.Int32
)

// Main is the TestMain of a package whose tests call Start. They share one cluster.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", parallelLabs); err != nil {
		panic(err)
	}
	os.Exit(withCluster(context.Background(), func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	}))
}

// Start gives a test a Lab of its own, and lets it run in parallel with others.
func Start(t *testing.T, options ...Option) *Lab {
	t.Helper()
	t.Parallel()
	if err := tools.DependOnCheckout(); err != nil {
		t.Fatal(err)
	}
	namespace := fmt.Sprintf("lab%d", labCount.Add(1))
	// Nodes have no namespace, so the hosts' names must differ between labs.
	uniqueNames := func(s *settings) { s.hostSuffix = "-" + namespace }
	return New(t, shared, namespace, append(options, uniqueNames)...)
}
