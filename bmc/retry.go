package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPause = 100 * time.Millisecond
	lastPause  = 2 * time.Second
)

// busyError is a refusal that may pass.
type busyError struct {
	cause error
	// after is how long the BMC asked us to wait.
	after time.Duration
	// inDoubt says that the BMC may have acted all the same.
	inDoubt bool
}

func (e *busyError) Error() string { return fmt.Sprintf("%v: %v", ErrBusy, e.cause) }
func (e *busyError) Unwrap() error { return ErrBusy }

// pacer spaces out calls, ever more widely. Its zero value is ready.
type pacer struct{ pause time.Duration }

// wait returns false if ctx ends first. It heeds a busy BMC's own wish.
func (p *pacer) wait(ctx context.Context, after error) bool {
	p.pause = min(max(2*p.pause, firstPause), lastPause)
	pause := p.pause
	if busy, ok := errors.AsType[*busyError](after); ok {
		pause = max(pause, busy.after)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// ended also holds at the deadline itself, which a socket may notice before ctx does.
func ended(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	return ctx.Err() != nil || has && !time.Now().Before(deadline)
}

// whileBusy repeats a call that is safe to repeat.
func whileBusy(ctx context.Context, call func() error) error {
	var pace pacer
	err := call()
	for errors.Is(err, ErrBusy) && pace.wait(ctx, err) {
		next := call()
		if next != nil && ended(ctx) {
			break // the deadline cut it short, and busy is the truer cause
		}
		err = next
	}
	return err
}
