package agent

import (
	"context"
	"time"

	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/steps"
)

// worker runs one step at a time, beside the loop. Its zero value is idle.
type worker struct {
	job journal.Job
	// result is new for each step, so that none is taken for another's.
	result chan decide.Result
	cancel context.CancelFunc
	done   chan struct{}
}

// follow starts the job's step unless it has been started, and leaves the one
// before. What that one ran is for the cleaning to end.
func (w *worker) follow(ctx context.Context, s *steps.Steps, job journal.Job, afterRemoval func(context.Context)) {
	if job == w.job && w.done != nil {
		return
	}
	previous := *w
	ctx, cancel := context.WithCancel(ctx)
	result, done := make(chan decide.Result, 1), make(chan struct{})
	*w = worker{job: job, result: result, cancel: cancel, done: done}
	go func() {
		defer close(done)
		previous.stop()
		s.Installer.Unstage(job)
		if !job.Phase.Working() {
			s.Cleaner.Watch(ctx, job)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(decide.Pause(job)):
		}
		r := s.Run(ctx, job)
		if job.Phase == journal.Removal && r.Failure == "" {
			afterRemoval(ctx)
		}
		if ctx.Err() == nil {
			result <- r
		}
	}()
}

func (w *worker) stop() {
	if w.cancel != nil {
		w.cancel()
		<-w.done
	}
}
