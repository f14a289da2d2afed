package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0) }

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("%.3f (%.3f to %.3f)", median(times).Seconds(), slices.Min(times).Seconds(), slices.Max(times).Seconds())
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// life is the median time up and the median time until the Hosts are free.
func (r run) life() time.Duration { return median(r.up) + median(r.free) }

func (r run) lifeEach() time.Duration { return r.life() / time.Duration(r.machines) }
