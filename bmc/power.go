package bmc

import (
	"context"
	"errors"
	"fmt"
)

// Progress hears of each state that is read while a change is awaited.
type Progress func(want, got Power)

// Change carries out an action on another server, and returns once the BMC has
// confirmed the result. A state that already holds is no error. progress may be nil.
//
// A cycle is off and then on, each confirmed, since no BMC can confirm its own
// one-command cycle. That would strand the server that runs this: use [Command].
func Change(ctx context.Context, s Switch, a Action, progress Progress) error {
	switch a {
	case TurnOn:
		return reach(ctx, s, a, On, progress)
	case TurnOff, Soft:
		return reach(ctx, s, a, Off, progress)
	case Cycle:
		if err := reach(ctx, s, TurnOff, Off, progress); err != nil {
			if errors.Is(err, ErrNotConfirmed) {
				err = fmt.Errorf("the server may yet go off, and then needs turning on: %w", err)
			}
			return err
		}
		if err := reach(ctx, s, TurnOn, On, progress); err != nil {
			return fmt.Errorf("the server was turned off, and may still be off: %w", err)
		}
		return nil
	case Reset:
		state, err := s.Power(ctx)
		if err != nil {
			return err
		}
		if state == Off {
			return errors.New("the server is off, so there is nothing to reset; turn it on instead")
		}
		if err := sendOnce(ctx, s, Reset); err != nil {
			return err
		}
		return await(ctx, s, On, progress)
	}
	return fmt.Errorf("%q is no power action", a)
}

// Command carries out an action with one command that takes effect, and confirms
// nothing: it is for a server that acts on itself. A cycle is a reset where the
// BMC has none, and ErrUnsupported where it has neither. ErrNotConfirmed means
// that the command may have been carried out.
func Command(ctx context.Context, s Switch, a Action) error {
	err := sendOnce(ctx, s, a)
	if a != Cycle || !errors.Is(err, ErrUnsupported) {
		return err
	}
	if err = sendOnce(ctx, s, Reset); errors.Is(err, ErrUnsupported) {
		return fmt.Errorf("%w: it has no one-command restart, and off and then on would strand this server; cycle it from another host", ErrUnsupported)
	}
	return err
}

// sendOnce repeats a command only while the BMC has clearly turned it down.
func sendOnce(ctx context.Context, s Switch, a Action) error {
	var pace pacer
	for {
		err := s.Send(ctx, a)
		busy, isBusy := errors.AsType[*busyError](err)
		if isBusy && busy.inDoubt || errors.Is(err, ErrUnreachable) {
			return fmt.Errorf("%w: %w; it may have carried out the %s all the same, so that was not sent again", ErrNotConfirmed, err, a)
		}
		if !isBusy || !pace.wait(ctx, err) {
			return err
		}
	}
}

// reach gets to a state. It reads before each command, because BMCs refuse to
// enter the state that they are in.
func reach(ctx context.Context, s Switch, a Action, want Power, progress Progress) error {
	state, err := s.Power(ctx)
	for pace := (pacer{}); err == nil && state != want; {
		refusal := s.Send(ctx, a)
		if refusal == nil || errors.Is(refusal, ErrUnreachable) { // only the answer may be lost
			return await(ctx, s, want, progress)
		}
		if errors.Is(refusal, ErrUnauthorized) || errors.Is(refusal, ErrBusy) && !pace.wait(ctx, refusal) {
			return refusal
		}
		state, err = s.Power(ctx)
		if err == nil && state == underWay[want] {
			return await(ctx, s, want, progress)
		}
		if err != nil || state != want && !errors.Is(refusal, ErrBusy) {
			return refusal
		}
	}
	return err
}

var underWay = map[Power]Power{On: PoweringOn, Off: PoweringOff}

// await reads until the state holds. It outlasts a BMC that drops out meanwhile.
func await(ctx context.Context, s Switch, want Power, progress Progress) error {
	last := "it gave no state"
	for pace := (pacer{}); ; {
		state, err := s.Power(ctx)
		switch {
		case errors.Is(err, ErrUnauthorized):
			return fmt.Errorf("%w: %w", ErrNotConfirmed, err)
		case err == nil && state == want:
			return nil
		case err == nil:
			last = "it still says " + string(state)
			if progress != nil {
				progress(want, state)
			}
		case !ended(ctx):
			last = err.Error()
		}
		if !pace.wait(ctx, err) {
			return fmt.Errorf("%w to %s in time: %s", ErrNotConfirmed, want, last)
		}
	}
}
