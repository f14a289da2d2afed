package clock

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollDoesNotFailOnAnAnswerFromBeforeAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(time.Millisecond)
		err := Poll(t.Context(), time.Second, time.Millisecond, func() error {
			if time.Now().Before(ready) {
				time.Sleep(time.Minute) // in the test's own time
				return errors.New("not yet")
			}
			return nil
		})
		if err != nil {
			t.Errorf("long after it was ready: %v", err)
		}
	})
}

func TestPollEndsWithTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := errors.New("never")
		if err := Poll(t.Context(), time.Second, time.Millisecond, func() error { return never }); !errors.Is(err, never) {
			t.Errorf("got %v", err)
		}
	})
}
