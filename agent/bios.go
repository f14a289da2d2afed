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

// stagedLifetime is how long staged settings wait for the order to reboot. After that they are staged anew.
const stagedLifetime = time.Minute

// biosWork is the I/O around the journal's BIOS settings.
type biosWork struct {
	found  <-chan lease.BIOS
	staged <-chan ownbmc.Staged
	lapse  <-chan time.Time
	retry  backoff
}

// watchBIOS forgets what was found, which takes a free host's claim back until it is read again.
func (l *loop) watchBIOS() {
	l.facts.BIOS.Found, l.facts.BIOS.Staged, l.bios.found = lease.BIOS{}, false, l.bmc.WatchBIOS(l.facts.Journal.BIOS.Wanted)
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
	if b := l.facts.BIOS; found.State == lease.BIOSApplied && (b.Staging || b.Staged) {
		l.bios.lapse = nil // some BMCs show staged values as current, and the reboot is still owed
		return
	}
	l.facts.BIOS.Found = found
	if next := decide.OnBIOSFound(l.facts); !next.Equal(l.facts.Journal) {
		l.commit(next, nil)
	}
}

// applyBIOS returns false unless the order is one to apply settings, and has had an effect.
func (l *loop) applyBIOS(order lease.Order) bool {
	if l.fencer.Busy() { // a reboot could leave another host off, or half installed; the order comes again
		return false
	}
	o, _ := order.(lease.BIOSOrder)
	ok, refusal := decide.MayApplyBIOS(l.facts, o, clock.Now())
	switch {
	case ok && o.Step == lease.BIOSReboot:
		if l.commit(decide.OnBIOSReboot(l.facts, fresh()), nil) {
			l.facts.BIOS.Staged, l.power.due = false, time.After(reportWait)
		}
	case ok:
		l.log.Info("Staging BIOS settings", "differences", l.facts.BIOS.Found.Message)
		l.facts.BIOS.Staging, l.bios.staged = true, l.bmc.StageBIOS(o.Settings)
	case refusal != "":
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
	default:
		l.facts.BIOS.Staged, l.bios.lapse = true, time.After(stagedLifetime)
	}
	l.takeFencerOrder()
	l.takeOrder()
}

func (l *loop) biosFailed(cause string) {
	l.log.Warn("The BIOS settings were not staged", "error", cause)
	l.facts.BIOS.Failure, l.facts.BIOS.Staged = cause, false
	l.bios.retry.startWithin(firstStagingPause, lastStagingPause)
}
