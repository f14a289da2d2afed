package agent

import (
	"context"
	"errors"
	"fmt"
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
	// shutdownNotice lets the coordinator read the report, which goes with the lease when systemd stops the agent.
	shutdownNotice = 2 * time.Second
	// systemdWait is how long systemd has to accept a shutdown, and shutdownTime to get as far as stopping the agent.
	systemdWait, shutdownTime = time.Minute, 10 * time.Minute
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
	order, sys := l.facts.Journal.Power, system.At(l.config.Root)
	switch l.power.due = nil; {
	case order.Verb == lease.Shutdown:
		l.log.Warn("Shutting the system down", "request", order.Request)
		l.power.result = goDown(sys, sys.Systemd().PowerOff, "shut down: %w; press the host's power button, or use 'host power off'")
	case decide.RebootsForBIOS(l.facts.Journal):
		l.log.Warn("Rebooting for the BIOS settings", "request", order.Request)
		l.power.result = goDown(sys, sys.Systemd().Reboot, "reboot: %w; see 'systemctl list-jobs'")
	default:
		l.log.Warn("Sending a power command to the BMC", "verb", order.Verb, "request", order.Request)
		l.power.result = l.bmc.Command(powerActions[order.Verb])
	}
}

// goDown leaves a test root alone. failure is the format of an error from start.
func goDown(sys system.System, start func(context.Context) error, failure string) <-chan error {
	result := make(chan error, 1)
	time.AfterFunc(shutdownNotice, func() {
		ctx, cancel := context.WithTimeout(context.Background(), systemdWait)
		defer cancel()
		err := sys.Do(func() error { return start(ctx) })
		if err != nil {
			err = fmt.Errorf(failure, err)
		}
		result <- err
	})
	return result
}

// goingDownTime is how long the host may stay up after a command was accepted.
func (l *loop) goingDownTime() time.Duration {
	if l.facts.ShutDown || decide.RebootsForBIOS(l.facts.Journal) {
		return system.Pick(system.At(l.config.Root), shutdownTime, ownbmc.GoingDownTime)
	}
	return ownbmc.GoingDownTime
}

func (l *loop) powerAnswered(err error) {
	l.power.result = nil
	inDoubt := errors.Is(err, bmc.ErrNotConfirmed)
	if err == nil || inDoubt {
		l.facts.ShutDown = l.facts.Journal.Power.Verb == lease.Shutdown
		l.facts.GoingDown, l.power.over = true, time.After(l.goingDownTime())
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
