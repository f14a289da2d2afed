package node

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

func TestATeamThatHangsHoldsOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle Throttle
		hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		quick := func(context.Context) error { return nil }
		if err := throttle.call(t.Context(), hang); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a call that hangs ends with %v", err)
		}
		beside := func() error {
			var running sync.WaitGroup
			running.Go(func() { _ = throttle.call(t.Context(), hang) })
			synctest.Wait()
			defer running.Wait()
			return throttle.call(t.Context(), quick)
		}
		if err := beside(); !errors.Is(err, errThrottled) {
			t.Errorf("a second call beside the next: %v", err)
		}
		if err := errors.Join(throttle.call(t.Context(), quick), beside()); err != nil {
			t.Errorf("once a call was quick again: %v", err)
		}
	})
}
