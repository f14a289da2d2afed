package decide

import (
	"fmt"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestTimings(t *testing.T) {
	f := Facts{Journal: journal.State{ID: "j"}, HasProvisionHook: true}
	clock := now
	for i, turn := range []struct {
		after time.Duration
		event any
		want  string
	}{
		{0, provision("a"), "[]"},
		{time.Second, Result{}, "[{provisionHook 1s}]"},
		{time.Second, deprovision("other"), "[{provisionHook 1s}]"},
		{time.Second, Result{Failure: "no"}, "[{provisionHook 1s} {bootstrap 2s}]"},
		{time.Hour, deprovision("a"), "[{provisionHook 1s} {bootstrap 2s}]"},
		{time.Second, Result{Failure: "again"}, "[{provisionHook 1s} {bootstrap 2s}]"},
		{2 * time.Second, Result{}, "[{provisionHook 1s} {bootstrap 2s} {removal 3s}]"},
		{time.Second, clean("r", "", time.Minute), "[{provisionHook 1s} {bootstrap 2s}]"},
		{-time.Hour, Result{}, "[{provisionHook 1s} {bootstrap 2s} {removal 0s}]"},
		{time.Second, provision("b"), "[]"},
		{time.Second, deprovision("b"), "[]"},
		{time.Second, Result{}, "[{removal 1s}]"},
	} {
		var next journal.State
		switch event := turn.event.(type) {
		case lease.Order:
			next = OnOrder(f, event, Fresh{Now: now, Job: journal.JobID(fmt.Sprint(i))})
		case Result:
			next = OnResult(f.Journal, event)
		}
		clock = clock.Add(turn.after)
		f.Journal = Timed(f.Journal, next, clock)
		if report, _ := Report(f); fmt.Sprint(report.Timings) != turn.want {
			t.Errorf("turn %d: got %v, want %s", i, report.Timings, turn.want)
		}
	}
}

func TestAStepThatAnOlderAgentBeganHasNoTiming(t *testing.T) {
	before := journal.State{Job: journal.Job{ID: "k", Phase: journal.Bootstrap}}
	if got := Timed(before, OnResult(before, Result{}), now).Timings; got != nil {
		t.Errorf("got %v", got)
	}
}
