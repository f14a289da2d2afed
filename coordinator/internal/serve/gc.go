package serve

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Go lets the heap double between two collections. A small fleet then collects
// all the time, and a large one needs twice the memory that it uses.
const leastGarbage, mostGarbage = 64 << 20, 192 << 20

// paceGC bounds the garbage instead, until ctx ends. An operator's GOGC stands.
func paceGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	// These are what Go takes its percentage of.
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(scanned)
		var live uint64
		for _, s := range scanned {
			live += s.Value.Uint64()
		}
		debug.SetGCPercent(gcPercent(live))
	}, 2*time.Second)
}

// gcPercent has a floor, so that the collector's share of the processor is bounded at any size.
func gcPercent(live uint64) int {
	garbage := min(max(live, leastGarbage), mostGarbage)
	return int(min(max(100*garbage/max(live, 1), 25), 400))
}
