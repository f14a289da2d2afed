package fence

import (
	"errors"
	"fmt"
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
	// media holds each host's running install or eject, which a later order's answer may hide.
	media map[string]*mediaAttempt
}

type mediaAttempt struct {
	id lease.RequestID
	// interruption is the first order that asked it to end.
	interruption lease.Order
}

// NewState returns that of a process that has heard nothing yet.
func NewState(instance string, hosts []string) *State {
	s := &State{instance: instance, answered: map[string][]lease.RequestResult{}, media: map[string]*mediaAttempt{}}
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
// carry the order out and then call OnHeard. A FenceOrder may start while an
// install or an eject runs: see [State.Interruption].
func (s *State) OnOrder(order lease.Order) (changed, start bool) {
	switch o := order.(type) {
	case lease.FenceOrder:
		if changed, start = s.open(o.Target, running(o.Request)); start {
			s.interrupt(o.Target, o)
		}
	case lease.WithdrawOrder:
		changed, start = s.open(o.Target, lease.RequestResult{ID: o.Request, Outcome: lease.Unconfirmed, Message: "it was withdrawn, or the fencer has restarted since"})
	case lease.InstallOrder:
		changed, start = s.openMedia(o.Target, o.Request)
	case lease.EjectOrder:
		changed, start = s.openEject(o)
	}
	return changed, start
}

func running(id lease.RequestID) lease.RequestResult {
	return lease.RequestResult{ID: id, Outcome: lease.Running}
}

// open gives an attempt its first answer, or repeats the one that it has had.
func (s *State) open(host string, first lease.RequestResult) (changed, start bool) {
	t := s.target(host)
	if t == nil || t.Attempt.ID == first.ID || s.powering(t) {
		return false, false
	}
	old, answered := s.answerTo(host, first.ID)
	switch {
	case s.runsMedia(host, first.ID):
		t.Attempt = running(first.ID)
	case answered:
		t.Attempt = old
	case first.Outcome == lease.Running:
		t.Attempt, start = first, true
	default:
		s.remember(host, first)
		t.Attempt = first
	}
	return true, start
}

func (s *State) openMedia(host string, id lease.RequestID) (changed, start bool) {
	if s.media[host] != nil && !s.runsMedia(host, id) {
		return false, false
	}
	if changed, start = s.open(host, running(id)); start {
		s.media[host] = &mediaAttempt{id: id}
	}
	return changed, start
}

// openEject ends the install with that ID, or tries again where the medium may have stayed.
func (s *State) openEject(o lease.EjectOrder) (changed, start bool) {
	t := s.target(o.Target)
	if s.runsMedia(o.Target, o.Request) {
		first := s.Interruption(o.Target) == nil
		s.interrupt(o.Target, o)
		changed, _ = s.openMedia(o.Target, o.Request)
		return changed || first, false
	}
	if old, _ := s.answerTo(o.Target, o.Request); old.Outcome == lease.Unconfirmed && t != nil && !s.Busy(o.Target) {
		t.Attempt, s.media[o.Target] = running(o.Request), &mediaAttempt{id: o.Request}
		return true, true
	}
	return s.openMedia(o.Target, o.Request)
}

func (s *State) interrupt(host string, o lease.Order) {
	if m := s.media[host]; m != nil && m.interruption == nil {
		m.interruption = o
	}
}

// Interruption is the EjectOrder or FenceOrder for which the host's running install
// is to end, or nil. It must be answered before that FenceOrder is carried out,
// or it could turn on a server that was confirmed off.
func (s *State) Interruption(host string) lease.Order {
	if m := s.media[host]; m != nil {
		return m.interruption
	}
	return nil
}

// Busy says that some attempt for the host is running.
func (s *State) Busy(host string) bool {
	t := s.target(host)
	return s.media[host] != nil || t != nil && s.powering(t)
}

func (s *State) runsMedia(host string, id lease.RequestID) bool {
	return s.media[host] != nil && s.media[host].id == id
}

func (s *State) powering(t *lease.Target) bool {
	return t.Attempt.Outcome == lease.Running && !s.runsMedia(t.Host, t.Attempt.ID)
}

// OnHeard takes in a visit to a host's BMC. One that ended no attempt has no Attempt.
func (s *State) OnHeard(heard lease.Target) {
	t, ended := s.target(heard.Host), heard.Attempt
	shown := ended.ID != ""
	if shown {
		s.remember(heard.Host, ended)
	}
	if s.runsMedia(heard.Host, ended.ID) {
		shown = t != nil && !s.powering(t)
		delete(s.media, heard.Host)
	}
	if t == nil {
		return
	}
	if m := s.media[heard.Host]; !shown && heard.Step != "" && m != nil && !s.powering(t) {
		heard.Attempt = running(m.id) // it comes back into view
	} else if !shown {
		heard.Attempt = t.Attempt
	}
	*t = heard
}

func (s *State) target(host string) *lease.Target {
	if i := slices.IndexFunc(s.targets, func(t lease.Target) bool { return t.Host == host }); i >= 0 {
		return &s.targets[i]
	}
	return nil
}

func (s *State) answerTo(host string, id lease.RequestID) (lease.RequestResult, bool) {
	if i := slices.IndexFunc(s.answered[host], func(r lease.RequestResult) bool { return r.ID == id }); i >= 0 {
		return s.answered[host][i], true
	}
	return lease.RequestResult{}, false
}

func (s *State) remember(host string, r lease.RequestResult) {
	old := slices.DeleteFunc(s.answered[host], func(earlier lease.RequestResult) bool { return earlier.ID == r.ID })
	s.answered[host] = append(old[max(0, len(old)-remembered):], r)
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

// MediaResult answers an install or an eject, given why it failed, and why its
// medium or its boot override may have stayed. Either may be nil.
func MediaResult(id lease.RequestID, failure, stayed error) lease.RequestResult {
	switch {
	case stayed != nil && failure != nil:
		return lease.RequestResult{ID: id, Outcome: lease.Unconfirmed, Message: brief(fmt.Errorf("%.120s; and the medium may have stayed: %w", failure.Error(), stayed))}
	case stayed != nil:
		return lease.RequestResult{ID: id, Outcome: lease.Unconfirmed, Message: brief(fmt.Errorf("the medium may have stayed: %w", stayed))}
	case failure != nil:
		return lease.RequestResult{ID: id, Outcome: lease.Failed, Message: brief(failure)}
	}
	return lease.RequestResult{ID: id, Outcome: lease.Done}
}
