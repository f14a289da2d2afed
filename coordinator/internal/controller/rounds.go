package controller

import (
	"context"
	"errors"
	"log/slog"
	"time"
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

func (c *Controller) runRounds(ctx context.Context, w wakeable, what string, round func(context.Context) error) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w:
		case <-retry:
		}
		retry = nil
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		err := round(bounded)
		cancel()
		if err != nil && ctx.Err() == nil {
			retry = time.After(time.Second)
			if !outdated(err) {
				c.metrics.errors.Inc()
				slog.Error("cannot "+what+"; will try again", "error", err)
			}
		}
	}
}

// publish tells each Machine API's pools and clusters of the Hosts.
func (c *Controller) publish(ctx context.Context) error {
	hosts := c.hosts.All()
	errs := []error{c.answerStrayRemedies(ctx)}
	for _, a := range c.adapters {
		errs = append(errs, a.Publish(ctx, hosts))
	}
	return errors.Join(errs...)
}
