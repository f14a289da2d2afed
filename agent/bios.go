package agent

import (
	"maps"
	"time"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/lease"
)

// The bounds of the pause after settings could not be staged.
const firstStagingPause, lastStagingPause = 10 * time.Second, time.Hour

// biosWork is the I/O around the journal's BIOS settings.
type biosWork struct {
	found  <-chan lease.BIOS
	staged <-chan ownbmc.Staged
	retry  backoff
}

// watchBIOS forgets what was found, which takes a free host's claim back until it is read again.
func (l *loop) watchBIOS() {
	l.facts.BIOS.Found, l.bios.found = lease.BIOS{}, l.bmc.WatchBIOS(l.facts.Journal.BIOS.Wanted)
}

// followBIOS reads the BIOS anew for other settings, and after a tenant, who may have changed it.
func (l *loop) followBIOS(before journal.State) {
	now := l.facts.Journal
	if !maps.Equal(before.BIOS.Wanted, now.BIOS.Wanted) || before.Job.Phase != journal.Free && now.Job.Phase == journal.Free {
		l.facts.BIOS.Failure, l.bios.retry = "", backoff{}
		l.watchBIOS()
	}
}

func (l *loop) biosFound(found lease.BIOS) {
	l.facts.BIOS.Found = found
	if next := decide.OnBIOSFound(l.facts); !next.Equal(l.facts.Journal) {
		l.commit(next, nil)
	}
}

// stageBIOS returns false unless the order is one to apply settings, and has had an effect.
func (l *loop) stageBIOS(order lease.Order) bool {
	if l.fencer.Busy() { // a reboot could leave another host off, or half installed; the order comes again
		return false
	}
	o, _ := order.(lease.BIOSOrder)
	ok, refusal := decide.MayStageBIOS(l.facts, o, clock.Now())
	if ok {
		l.log.Info("Staging BIOS settings", "differences", l.facts.BIOS.Found.Message)
		l.facts.BIOS.Staging, l.bios.staged = true, l.bmc.StageBIOS(o.Settings)
	} else if refusal != "" {
		l.biosFailed(refusal)
	}
	return ok || refusal != ""
}

func (l *loop) biosStaged(result ownbmc.Staged) {
	l.facts.BIOS.Staging, l.bios.staged = false, nil
	l.lookForTenants()
	switch {
	case result.Err != nil:
		l.biosFailed(result.Err.Error())
	case !result.NeedsReboot:
		l.watchBIOS()
	case l.commit(decide.OnBIOSStaged(l.facts, fresh()), nil) && l.facts.Journal.Power.Request != "":
		l.power.due = time.After(reportWait)
	}
	l.takeFencerOrder()
	l.takeOrder()
}

func (l *loop) biosFailed(cause string) {
	l.log.Warn("The BIOS settings were not staged", "error", cause)
	l.facts.BIOS.Failure = cause
	l.bios.retry.startWithin(firstStagingPause, lastStagingPause)
}
