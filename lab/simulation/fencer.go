//go:build simulation

package simulation

import (
	"fmt"

	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// bmcFault is what is wrong with a server's BMC.
type bmcFault int

const (
	sound bmcFault = iota
	unreachable
	// deaf accepts a command and does nothing. mute may obey, but gives no state afterwards.
	deaf
	mute
)

var (
	errUnchanged = fmt.Errorf("%w: %w", bmc.ErrNotConfirmed, bmc.ErrUnchanged)
	commands     = map[lease.PowerAction][]bmc.Action{lease.ActionOff: {bmc.TurnOff}, lease.ActionOn: {bmc.TurnOn}, lease.ActionCycle: {bmc.TurnOff, bmc.TurnOn}}
)

// link is a fencer's goroutine for one entry of its list, around the real fence decisions.
type link struct {
	*agent
	thread *thread
	host   string
	// target has the BMC that the entry leads to, which need not be that host's.
	target *server
	// order is the running attempt, and tenure the session in which it came.
	order  *lease.FenceOrder
	tenure int
	heard  lease.Target
	job    mediumJob
}

func (a *agent) startFencer() {
	var hosts []string
	for i := range a.fenced() {
		l, target := &a.links[i], a.servers[(a.slot+1+i)%len(a.servers)]
		*l = link{agent: a, thread: l.thread, host: hostNames[target.slot], target: target}
		if hosts = append(hosts, l.host); a.miswired && i == 0 {
			l.target = a.servers[(target.slot+1)%len(a.servers)]
		}
		l.thread.wake()
	}
	a.fencer = decide.NewFencer(a.instance, hosts)
}

// fenced is how many hosts are on the agent's list: all the others, or none.
func (s *server) fenced() int {
	if s.slot < len(s.servers)-s.fencers {
		return 0
	}
	return len(s.servers) - 1
}

func (a *agent) takeFencerOrder() {
	order := a.inboxes[forOthers].take()
	changed, start := a.fencer.OnOrder(order)
	a.note(a.name, "takes the order to", string(order.Verb()), string(lease.RequestOf(order)))
	for i := range a.fenced() {
		if o, _ := order.(lease.FenceOrder); start && a.links[i].host == o.Target {
			a.links[i].order, a.links[i].tenure = &o, a.sessionsEnded
			a.links[i].thread.wake()
		}
		if install, _ := order.(lease.InstallOrder); install.Target == a.links[i].host || order == (lease.EjectOrder{Request: lease.RequestOf(order), Target: a.links[i].host}) {
			if a.links[i].thread.wake(); start {
				a.links[i].job = mediumJob{order: order, tenure: a.sessionsEnded}
			}
		}
	}
	a.fencerResting = !changed
	a.publish()
}

// visit reads the BMC, and carries out the order if there is one.
func (l *link) visit() {
	if !l.up() || l.fenced() == 0 {
		return
	}
	heard, o := lease.Target{Host: l.host, State: lease.BMCFailing, Problem: "the BMC does not answer"}, l.order
	if l.target.bmc != unreachable && !l.unplugged {
		heard = lease.Target{Host: l.host, State: lease.BMCReady, Server: l.target.identity(), Power: l.readPower()}
	}
	attends := l.job.order != nil
	if attends { // a power order waits for its end
		l.attend(&heard)
		o = nil
	} else if o != nil {
		var err error
		if heard.Problem == "" {
			err = l.carryOut(*o, &heard)
		}
		heard.Attempt = decide.FenceResult(*o, heard.Problem, err)
	}
	if heard != l.heard && l.thread.yield() {
		l.note(l.name, "hears that", l.host, "is", string(heard.Power), heard.Problem, string(heard.Attempt.ID), string(heard.Attempt.Outcome))
		if l.fencer.OnHeard(heard); attends && heard.Attempt.ID != "" {
			l.job = mediumJob{}
		}
		l.heard, l.heard.Attempt = heard, lease.RequestResult{}
		l.publish()
	}
	if o != nil {
		l.order = nil
	} else if l.order != nil || l.job.order != nil && (!attends || l.fencer.Interruption(l.host) != nil) {
		l.thread.wake()
	}
}

func (l *link) readPower() lease.Power {
	if l.target.on {
		return lease.PowerIsOn
	}
	l.history.saidOff(l.target, l.server)
	return lease.PowerIsOff
}

// carryOut may be held between its guard and its command, which then comes late.
func (l *link) carryOut(o lease.FenceOrder, heard *lease.Target) error {
	if err := decide.Prove(o, bmc.Info{UUID: heard.Server.UUID, Serial: heard.Server.Serial}); err != nil {
		return err
	}
	for _, command := range commands[o.Action] {
		heard.Power = ""
		if !l.thread.yield() || decide.NeedsGuard(o, command) && !l.mayCommand(l.tenure) || !l.thread.yield() {
			return errEtcd
		}
		fault := l.target.bmc
		if fault == sound || fault == mute && l.oneIn(2) {
			l.note(l.name, "sends", string(command), "to", hostNames[l.target.slot], "for", string(o.Request))
			if command == bmc.TurnOn {
				l.target.powerOn()
			} else {
				l.history.powerCut(l.target.slot, o.Request)
				l.target.powerOff()
			}
		}
		if !l.thread.yield() || fault == mute || fault == unreachable {
			l.Counts["unconfirmed attempts"]++
			return bmc.ErrNotConfirmed
		}
		if heard.Power = l.readPower(); l.target.on != (command == bmc.TurnOn) {
			return errUnchanged
		}
	}
	return nil
}
