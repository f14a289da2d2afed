package bmc

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// erratic is a BMC that answers at random, and keeps the truth.
type erratic struct {
	*rand.Rand
	state, said Power
	restarts    int
	turnedOff   bool
}

func (e *erratic) Power(context.Context) (Power, error) {
	if e.IntN(6) == 0 {
		return "", ErrUnreachable
	}
	e.said = []Power{e.state, e.state, e.state, PoweringOff, PoweringOn}[e.IntN(5)]
	return e.said, nil
}

func (e *erratic) Send(_ context.Context, a Action) error {
	answer := []struct {
		acts bool
		err  error
	}{
		{true, nil}, {true, nil}, {false, nil}, {false, ErrUnsupported}, {false, &busyError{}},
		{true, &busyError{inDoubt: true}}, {false, &busyError{inDoubt: true}}, {true, ErrUnreachable}, {true, errors.New("HTTP 500")},
	}[e.IntN(9)]
	switch {
	case !answer.acts:
	case a == TurnOn:
		e.state = On
	case a == TurnOff, a == Soft:
		e.state, e.turnedOff = Off, true
	default:
		e.restarts++
	}
	return answer.err
}

func TestPowerPromisesHoldOnAnyBMC(t *testing.T) {
	goals := map[Action]Power{TurnOn: On, TurnOff: Off, Soft: Off, Cycle: On, Reset: On}
	synctest.Test(t, func(t *testing.T) {
		for action, goal := range goals {
			outcomes := map[bool]int{}
			for seed := range uint64(300) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				start := []Power{On, Off}[seed%2]
				own, other := &erratic{Rand: rand.New(rand.NewPCG(seed, 1)), state: On}, &erratic{Rand: rand.New(rand.NewPCG(seed, 2)), state: start}
				if err := Command(ctx, own, Cycle); own.restarts > 1 || own.turnedOff {
					t.Fatalf("seed %d: a host's own cycle restarted it twice or stranded it: %+v, %v", seed, own, err)
				}
				err := Change(ctx, other, action, nil)
				cancel()
				outcomes[err == nil]++
				if other.restarts > 1 || err == nil && (other.said != goal || action == Cycle && start == On && !other.turnedOff) {
					t.Fatalf("seed %d: %s was repeated, or succeeded unseen: %+v, %v", seed, action, other, err)
				}
			}
			if len(outcomes) != 2 {
				t.Errorf("%s always ended alike: %v", action, outcomes)
			}
		}
	})
}

// mute acts on a command a moment late, and its answers to commands are lost.
type mute struct{ state, next Power }

func (m *mute) Power(context.Context) (Power, error) {
	defer func() { m.state = m.next }()
	return m.state, nil
}

func (m *mute) Send(_ context.Context, a Action) error {
	m.next = map[Action]Power{TurnOn: On, TurnOff: Off}[a]
	return ErrUnreachable
}

func TestALostAnswerLeavesNoServerOff(t *testing.T) {
	m := &mute{On, On}
	if err := Change(t.Context(), m, Cycle, nil); err != nil || m.state != On {
		t.Errorf("the server is %s: %v", m.state, err)
	}
	if err := Command(t.Context(), m, TurnOff); !errors.Is(err, ErrNotConfirmed) {
		t.Errorf("a command that may have run gave %v", err)
	}
}

func TestAPassingFaultIsNoRejectedLogin(t *testing.T) {
	if err := classifyLogin(errors.New("SetSessionPrivilegeLevel to (ADMINISTRATOR) failed, err: UDP read timed out")); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}
