package agent

import (
	"errors"
	"time"

	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

const (
	// bmcWait is how long a new agent holds its claim back for its BMC.
	bmcWait = 5 * time.Second
	// reportWait is how long a power command waits for the report to reach etcd.
	reportWait = 3 * time.Second
)

var powerActions = map[lease.Verb]bmc.Action{lease.PowerOff: bmc.TurnOff, lease.PowerCycle: bmc.Cycle}

// powerOrder is the progress of a journalled power order. It lives in memory
// alone, so that no later agent can take the order up.
type powerOrder struct {
	// due is set until the command is sent, and result from then to its answer.
	due    <-chan time.Time
	result <-chan error
	// over fires if the host is still up long after that. It outlasts a later order that fails.
	over <-chan time.Time
}

func (p powerOrder) busy() bool { return p.due != nil || p.result != nil }

func bootID() journal.BootID {
	id, _ := system.BootID() // without it, a restart is only unconfirmed
	return journal.BootID(id)
}

// sendPower runs once the report is out, or is overdue. The report goes first
// because the claim would otherwise outlive the host by a lease's TTL.
func (l *loop) sendPower() {
	l.log.Warn("Sending a power command to the BMC", "verb", l.facts.Journal.Power.Verb, "request", l.facts.Journal.Power.Request)
	l.power.due, l.power.result = nil, l.bmc.Command(powerActions[l.facts.Journal.Power.Verb])
}

func (l *loop) powerAnswered(err error) {
	l.power.result = nil
	inDoubt := errors.Is(err, bmc.ErrNotConfirmed)
	if err == nil || inDoubt {
		l.facts.GoingDown, l.power.over = true, time.After(ownbmc.GoingDownTime)
	}
	select {
	case l.facts.BMC = <-l.bmc.News():
	default:
	}
	// The result stands even if it cannot be saved now: the order itself is on disk.
	switch {
	case err == nil:
		l.facts.Journal = decide.OnPowerResult(l.facts.Journal, "")
	case inDoubt:
		l.facts.Journal = decide.OnPowerDoubt(l.facts.Journal, err.Error())
	default:
		l.log.Error("The power command failed", "error", err)
		l.facts.Journal = decide.OnPowerResult(l.facts.Journal, err.Error())
	}
	l.commit(l.facts.Journal, nil)
	l.takeFencerOrder()
	l.takeOrder()
}
