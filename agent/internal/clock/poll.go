// Package clock is the host's wall clock. Under the build tag clockjumps, the
// lab can set it for one agent alone. Timers do not follow it.
package clock

import (
	"context"
	"time"
)

// Poll asks until there is no error, and returns the last one. It is for
// what gives no event.
func Poll(ctx context.Context, limit, interval time.Duration, ask func() error) error {
	for over := time.After(limit); ; {
		if ask() == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-over:
			return ask() // the last answer may be from before a pause of this process
		case <-time.After(interval):
		}
	}
}
