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

func traceOf(seed uint64) string {
	var out strings.Builder
	w := New()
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
	breaches = map[uint64]*Breach{}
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
		c := w.Counts
		total = Counts{total.Steps + c.Steps, total.Faults + c.Faults, total.Bootstraps + c.Bootstraps, total.Cleanings + c.Cleanings}
	}
	return breaches, total
}

func TestSchedules(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // little lives, and much is made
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
	t.Logf("%+v in %s", counts, time.Since(began).Round(time.Second))
	if !t.Failed() && *schedules >= 1000 && min(counts.Faults, counts.Bootstraps, counts.Cleanings) < *schedules/5 {
		t.Error("the schedules do too little to prove anything")
	}
}

func TestSeedFixesTheSchedule(t *testing.T) {
	used := New()
	for seed := range uint64(200) {
		var out strings.Builder
		used.Trace = &out
		_ = used.Run(seed) // TestSchedules judges it
		if out.String() != traceOf(seed) {
			t.Fatalf("schedule %d depends on those before it, or on chance", seed)
		}
	}
}
