package main

import (
	"fmt"
	"time"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

// stages runs a long part piece by piece, and prints each figure as soon as it is known.
type stages struct {
	coordinator *lab.Coordinator
	started     time.Time
}

func (s stages) printf(format string, args ...any) {
	fmt.Printf("%7s  %s\n", time.Since(s.started).Round(time.Second), fmt.Sprintf(format, args...))
}

// stage reports whether work came to its end. A failure in it fails the benchmark, but ends only this stage.
func (s stages) stage(title string, work func()) bool {
	fmt.Println()
	s.printf("%s", title)
	finished := finishes(work)
	if !finished {
		s.printf("  FAILED, so what it leaves behind may weigh on later figures")
	}
	finishes(s.printMemory)
	return finished
}

// finishes gives work a goroutine for Fatalf to end.
func finishes(work func()) (finished bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
		finished = true
	}()
	<-done
	return finished
}

func (s stages) printMemory() {
	const mib = 1 << 20
	c := s.coordinator
	s.printf("  coordinator, MiB: %d resident at its peak, %d now; heap goal %.0f, stacks %.0f", c.PeakResidentBytes()/mib, c.ResidentBytes()/mib,
		c.Gauge("go_memstats_next_gc_bytes")/mib, c.Gauge("go_memstats_stack_inuse_bytes")/mib)
}
