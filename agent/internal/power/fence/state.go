package fence

import (
	"errors"
	"slices"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// This file has the fencer's decisions, with no I/O.

// remembered bounds the answers that are kept for each host.
const remembered = 32

// State is what one process of a fencer knows of the hosts on its list.
type State struct {
	instance string
	targets  []lease.Target
	answered map[string][]lease.RequestResult
}

// NewState returns that of a process that has heard nothing yet.
func NewState(instance string, hosts []string) *State {
	s := &State{instance: instance, answered: map[string][]lease.RequestResult{}}
	for _, host := range hosts {
		s.targets = append(s.targets, lease.Target{Host: host})
	}
	return s
}

// Report is nil for an agent that fences nobody.
func (s *State) Report() *lease.Fencer {
	if len(s.targets) == 0 {
		return nil
	}
	return &lease.Fencer{Instance: s.instance, Targets: slices.Clone(s.targets)}
}

// OnOrder says whether the report has changed, and whether the caller is to
// carry the order out and then call OnHeard. Only a FenceOrder is ever started.
func (s *State) OnOrder(order lease.Order) (changed, start bool) {
	switch o := order.(type) {
	case lease.FenceOrder:
		return s.open(o.Target, lease.RequestResult{ID: o.Request, Outcome: lease.Running})
	case lease.WithdrawOrder:
		return s.open(o.Target, lease.RequestResult{ID: o.Request, Outcome: lease.Unconfirmed, Message: "it was withdrawn, or the fencer has restarted since"})
	}
	return false, false
}

// open gives an attempt its first answer, or repeats the one that it has had.
func (s *State) open(host string, first lease.RequestResult) (changed, start bool) {
	t := s.target(host)
	if t == nil || t.Attempt.ID == first.ID || t.Attempt.Outcome == lease.Running {
		return false, false
	}
	switch old := slices.IndexFunc(s.answered[host], func(r lease.RequestResult) bool { return r.ID == first.ID }); {
	case old >= 0:
		t.Attempt = s.answered[host][old]
	case first.Outcome == lease.Running:
		t.Attempt = first
	default:
		s.answer(t, first)
	}
	return true, t.Attempt.Outcome == lease.Running
}

// OnHeard takes in a visit to a listed host's BMC. One that only read has no Attempt.
func (s *State) OnHeard(heard lease.Target) {
	t := s.target(heard.Host)
	if heard.Attempt.ID != "" {
		s.answer(t, heard.Attempt)
	}
	heard.Attempt = t.Attempt
	*t = heard
}

func (s *State) target(host string) *lease.Target {
	if i := slices.IndexFunc(s.targets, func(t lease.Target) bool { return t.Host == host }); i >= 0 {
		return &s.targets[i]
	}
	return nil
}

func (s *State) answer(t *lease.Target, r lease.RequestResult) {
	old := s.answered[t.Host]
	t.Attempt, s.answered[t.Host] = r, append(old[max(0, len(old)-remembered):], r)
}

// Prove returns an error unless the BMC is that of the order's target.
func Prove(o lease.FenceOrder, info bmc.Info) error {
	return bmc.Prove(info, bmc.Identity{UUID: o.Server.UUID, Serial: o.Server.Serial, BoardSerial: o.Server.BoardSerial})
}

// NeedsGuard says whether a command may be sent only while the order's Guard
// holds. The second half of a cycle does not, or it would strand the host.
func NeedsGuard(o lease.FenceOrder, command bmc.Action) bool {
	return o.Action != lease.ActionCycle || command != bmc.TurnOn
}

// Result answers an order, given the problem in reaching the BMC, or else the
// error of Prove or of the power change.
func Result(o lease.FenceOrder, problem string, err error) lease.RequestResult {
	switch {
	case problem != "":
		return lease.RequestResult{ID: o.Request, Outcome: lease.Failed, Message: problem}
	case errors.Is(err, bmc.ErrNotConfirmed) && !errors.Is(err, bmc.ErrUnchanged):
		return lease.RequestResult{ID: o.Request, Outcome: lease.Unconfirmed, Message: brief(err)}
	case err != nil:
		return lease.RequestResult{ID: o.Request, Outcome: lease.Failed, Message: brief(err)}
	}
	return lease.RequestResult{ID: o.Request, Outcome: lease.Done}
}
