//go:build chaos

package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/lab/chaos/check"
	"github.com/hostlease/hostlease/lab/chaos/faults"
	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/chaos/settle"
	"github.com/hostlease/hostlease/lab/chaos/traffic"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

var (
	firstSeed  = flag.Uint64("seed", 0, "the first seed; 0 draws one")
	seedCount  = flag.Int("seeds", 20, "how many seeds in a row to run")
	atOnce     = flag.Int("at-once", 7, "how many seeds run side by side")
	faultCount = flag.Int("faults", 100, "how many faults each seed injects")
	pace       = flag.Duration("pace", time.Second, "the mean time between two faults, and between two requests")

	shared *cluster.Cluster
)

func TestMain(m *testing.M) {
	lab.MainAudited(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

func TestChaos(t *testing.T) {
	if min(*seedCount, *atOnce, *faultCount) < 1 || *pace <= 0 {
		t.Fatal("-seeds, -at-once, -faults and -pace must be above zero")
	}
	if *firstSeed == 0 {
		*firstSeed = 1 + rand.Uint64N(1e6)
	}
	var seeds []uint64
	for i := range *seedCount {
		seeds = append(seeds, *firstSeed+uint64(i))
	}
	t.Logf("seeds %d to %d", seeds[0], seeds[len(seeds)-1])
	sum := newTally()
	for side := range slices.Chunk(seeds, *atOnce) {
		runRound(t, side, sum)
	}
	t.Logf("in all:\n%s", sum)
	if len(sum.counts[stepsRun]) == 0 {
		t.Error("the faults met no work, so the run shows nothing; give it more -faults, or a quieter machine")
	}
}

// round is the seeds that run side by side. Most share the API server, so its
// restart must find all of them in their storms.
type round struct {
	started   sync.WaitGroup
	api       sync.RWMutex // locked while the API server is down
	apiDown   atomic.Bool
	restarted chan struct{}
	clusters  map[uint64]*cluster.Cluster
}

func runRound(t *testing.T, seeds []uint64, sum *tally) {
	r := &round{restarted: make(chan struct{}), clusters: map[uint64]*cluster.Cluster{}}
	for _, seed := range seeds {
		if r.clusters[seed] = shared; fleet.ShapeOf(seed).Teams {
			c, stop := startCluster(t)
			defer stop()
			r.clusters[seed] = c
		}
	}
	r.started.Add(len(seeds))
	var running sync.WaitGroup
	defer running.Wait()
	for _, seed := range seeds {
		running.Go(func() {
			started := sync.OnceFunc(r.started.Done)
			defer started() // it may fail, or be left out by -run
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { sum.add(r.runSeed(t, seed, started)) })
		})
	}
	defer close(r.restarted)
	r.started.Wait()
	// Late, since upstream's controllers are slow to come back, and the storms would meet little work.
	time.Sleep(*pace * time.Duration(*faultCount) * 9 / 10)
	r.api.Lock()
	defer r.api.Unlock()
	r.apiDown.Store(true)
	defer r.apiDown.Store(false)
	began := time.Now()
	for c := range sets.New(slices.Collect(maps.Values(r.clusters))...) {
		if err := c.RestartAPIServer(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("the API server was killed at %s, and was ready %s later", began.UTC().Format(time.TimeOnly), time.Since(began).Round(time.Second))
	sum.count(faultsInjected, "restart the API server")
}

// startCluster is for a fleet with teams, whose coordinator would answer the teams of another.
func startCluster(t *testing.T) (_ *cluster.Cluster, stop func()) {
	c, err := cluster.StartAudited(t.Context(), cluster.OpenShift, cluster.ClusterAPI)
	if err != nil {
		t.Fatal(err)
	}
	return c, func() {
		err := c.Stop()
		if err == nil && !t.Failed() {
			err = os.RemoveAll(c.Dir)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func (r *round) runSeed(t *testing.T, seed uint64, started func()) *history.History {
	shape := fleet.ShapeOf(seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the history is in %s/seed-%d; to replay: make chaos CHAOSFLAGS='-seed %[2]d -seeds 1 -faults %d -pace %s'", r.clusters[seed].Dir, seed, *faultCount, *pace)
		}
	})
	f := fleet.Start(t, r.clusters[seed], fmt.Sprint("seed-", seed), shape)
	started()
	r.started.Wait()

	began := time.Now()
	r.storm(f, seed)
	<-r.restarted
	stormed := time.Now()
	settle.Run(f)
	h := f.History()
	for _, violation := range check.All(h) {
		t.Error(violation)
	}
	t.Logf("seed %d, %+v: %d faults and %d steps on hosts in %s, at rest and checked %s later", seed, shape, len(h.Noted(history.FaultBegan)), len(stormSteps(h)),
		stormed.Sub(began).Round(time.Second), time.Since(stormed).Round(time.Second))
	return h
}

func (r *round) storm(f *fleet.Fleet, seed uint64) {
	ctx, stop := context.WithCancel(f.T.Context())
	var requests sync.WaitGroup
	defer requests.Wait()
	defer stop()
	requests.Go(func() { traffic.Run(ctx, f, seed, *pace, r.api.RLocker()) })
	faults.Inject(f, faults.Plan(seed, f.Shape, *faultCount, *pace), r.apiDown.Load)
}
