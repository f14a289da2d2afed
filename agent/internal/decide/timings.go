package decide

import (
	"slices"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// Timed returns next with its timings brought up to date, given the state that
// it replaces. A step that is tried again counts once, with all its tries.
func Timed(before, next journal.State, now time.Time) journal.State {
	old, job := before.Job, next.Job
	switch newJob := job.ID != old.ID && job.Phase != journal.Free; {
	case newJob && job.Phase.Cleaning(): // the step that it cancels never finished
		next.Timings = slices.DeleteFunc(slices.Clone(next.Timings), func(t lease.Timing) bool {
			return !journal.Phase(t.Step).Provisioning()
		})
	case newJob:
		next.Timings = nil
	case job.Phase == old.Phase:
		return next
	case !before.StepStarted.IsZero():
		took := max(now.Sub(before.StepStarted), 0) // the clock may have been set back
		next.Timings = append(slices.Clip(next.Timings), lease.Timing{Step: string(old.Phase), Duration: took})
	}
	if next.StepStarted = (time.Time{}); job.Phase.Working() {
		next.StepStarted = now
	}
	return next
}
