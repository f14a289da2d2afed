//go:build simulation

package simulation

import (
	"flag"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed; 0 chooses one")
	schedules = flag.Int("schedules", 5000, "how many schedules to run")
	hunted    = flag.String("promise", "", "look only for a breach of this promise, and print no trace")
)

// rarest has, for each feature, how many schedules it may take on average to reach it.
var rarest = map[Feature]int{
	"faults":                         5,
	"bootstraps":                     5,
	"cleanings":                      5,
	"power cuts by a fencer":         50,
	"power cuts by the host's agent": 50,
	"unconfirmed attempts":           500,
	"delayed commands":               100,
	"readings by a fencer that is not allowed": 200,
	"taints":                   200,
	"fenced deletions":         400,
	"shutdowns":                100,
	"resumed Nodes":            200,
	"wakings":                  500,
	"recoveries":               100,
	"cleared annotations":      500,
	"reinstalls":               50,
	"installs":                 100,
	"adoptions":                100,
	"reuses":                   200,
	"approvals":                200,
	"revocations":              500,
	"evictions":                100,
	"commits under a limit":    20,
	"handovers in place":       500,
	"handovers by a reinstall": 500,
	"forgeries":                200,
	"reclaims":                 200,
}

func traceOf(seed uint64) string {
	var out strings.Builder
	w := New()
	defer w.Close()
	w.Trace = &out
	_ = w.Run(seed) // the trace has it
	return out.String()
}

// search runs the schedules until enough have failed. The lowest seed that fails
// is the same on any number of cores.
func search(first uint64, count, enough int) (breaches map[uint64]*Breach, total Counts) {
	var (
		mu      sync.Mutex
		next    int
		workers sync.WaitGroup
	)
	breaches, total = map[uint64]*Breach{}, Counts{}
	take := func(last uint64, b *Breach) (uint64, bool) {
		mu.Lock()
		defer mu.Unlock()
		if b != nil && (*hunted == "" || b.Promise == Promise(*hunted)) {
			breaches[last] = b
		}
		next++
		return first + uint64(next-1), next <= count && len(breaches) < enough
	}
	worlds := make([]*World, runtime.GOMAXPROCS(0))
	for i := range worlds {
		worlds[i] = New()
		workers.Go(func() {
			for s, more := take(0, nil); more; {
				s, more = take(s, worlds[i].Run(s))
			}
		})
	}
	workers.Wait()
	for _, w := range worlds {
		w.Close()
		for feature, n := range w.Counts {
			total[feature] += n
		}
	}
	return breaches, total
}

func TestSchedules(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // little lives, and much is made
	runtime.MemProfileRate = 0
	first, began := *firstSeed, time.Now()
	if first == 0 {
		first = 1 + rand.Uint64N(1e12)
	}
	t.Logf("seed %d, %d schedules", first, *schedules)
	enough := 10 // a long run should not have to be made again for each
	if *hunted != "" {
		enough = 1
	}
	breaches, counts := search(first, *schedules, enough)
	seeds := slices.Sorted(maps.Keys(breaches))
	if len(seeds) > 0 && *hunted == "" {
		t.Log("\n" + traceOf(seeds[0]))
	} else if *schedules == 1 {
		t.Log("\n" + traceOf(first))
	}
	for _, seed := range seeds {
		t.Errorf("schedule %d: %v\nTo replay it, run: make simulate SEED=%[1]d SCHEDULES=1", seed, breaches[seed])
	}
	t.Logf("the schedules took %s", time.Since(began).Round(time.Second))
	for _, feature := range slices.Sorted(maps.Keys(rarest)) {
		if len(seeds) > 0 || *schedules < 5000 {
			break
		}
		if t.Logf("%9d %s", counts[feature], feature); counts[feature] < *schedules/rarest[feature] {
			t.Errorf("the schedules have too few %s to prove anything", feature)
		}
	}
}

func TestSeedFixesTheSchedule(t *testing.T) {
	used := New()
	defer used.Close()
	for seed := range uint64(200) {
		var out strings.Builder
		used.Trace = &out
		_ = used.Run(seed) // TestSchedules judges it
		if out.String() != traceOf(seed) {
			t.Fatalf("schedule %d depends on those before it, or on chance", seed)
		}
	}
}
