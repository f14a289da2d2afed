package controller

import (
	"context"
	"time"

	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
)

// wakeable runs a round whenever it is woken, and again after one that failed.
type wakeable chan struct{}

func newWakeable() wakeable { return make(wakeable, 1) }

func (w wakeable) wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// A round that keeps failing is repeated ever more slowly, unless it is woken.
const firstRetry, slowestRetry = time.Second, 16 * time.Second

// runRounds gives each round ctx itself, since a slow write outlasts its round.
func (c *Controller) runRounds(ctx context.Context, w wakeable, what string, round func(context.Context) error) {
	var retry <-chan time.Time
	for pause := firstRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-w:
		case <-retry:
			pause = min(2*pause, slowestRetry)
		}
		if err := bulkhead.Run(func() error { return round(ctx) }); err != nil {
			retry = time.After(pause)
			processIO{c}.Complain(ctx, what, err)
		} else {
			retry, pause = nil, firstRetry
		}
	}
}
