package reconcile

import (
	"slices"
	"testing"
	"time"
)

func TestALongStepCostsFewWrites(t *testing.T) {
	var timer stepTimer
	var shown []time.Duration
	began := time.Unix(1e9, 0)
	for now := began; now.Sub(began) < 5*time.Minute; {
		step, next := timer.observe("b", "cleaning", now)
		if justBefore, _ := timer.observe("b", "cleaning", now.Add(next-1)); (step == nil) != (justBefore == nil) || step != nil && *step != *justBefore {
			t.Fatalf("%+v changed early, to %+v", step, justBefore)
		}
		if now = now.Add(next); step != nil {
			shown = append(shown, step.Over.Duration)
		}
	}
	if want := []time.Duration{15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 4 * time.Minute}; !slices.Equal(shown, want) {
		t.Errorf("got %v, want %v", shown, want)
	}
}

func TestAStepIsTimedAnew(t *testing.T) {
	now := time.Now()
	for name, timer := range map[string]stepTimer{
		"after another step":    {"b", "rebooting", now.Add(-time.Hour)},
		"for another binding":   {"a", "cleaning", now.Add(-time.Hour)},
		"if the clock was fast": {"b", "cleaning", now.Add(time.Hour)},
	} {
		if step, next := timer.observe("b", "cleaning", now); step != nil || next != longStep {
			t.Errorf("%s: got %+v, and %s to wait", name, step, next)
		}
	}
}
