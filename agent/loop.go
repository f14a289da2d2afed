package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/logbook"
	"github.com/hostlease/hostlease/agent/internal/power/fence"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/agent/internal/steps"
	"github.com/hostlease/hostlease/lease"
	"github.com/hostlease/hostlease/systemd"
)

// The bounds of the pause after an order that changed nothing, or a failed write.
const (
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
)

// loop does the I/O around the decisions. One goroutine owns it.
type loop struct {
	config   *config.Config
	log      *slog.Logger
	route    *lease.Route
	presence *lease.Presence
	journal  journal.File
	host     cleanup.Host
	steps    *steps.Steps
	bmc      *ownbmc.Monitor
	fencer   *fence.Fencer
	board    status.Board
	logs     logbook.Book

	facts     decide.Facts
	inventory lease.Inventory
	versions  ownbmc.Versions
	server    lease.Server
	machineID string
	addresses []string
	shown     status.Status
	// tenantsPaths are what a cleaning would remove of the node that is in use.
	tenantsPaths []string
	// gates are the learnt addresses that are on disk, and nil where there is no gate.
	gates        *lease.Gates
	gatesUnsaved bool

	worker worker
	power  powerOrder
	bios   biosWork
	notice rebootNotice
	// unsaved is a step's result that the journal has yet to take.
	unsaved *decide.Result

	// Each inbox has its pause. While the journal cannot be written, each of the
	// host's own leads to the next, and its orders wait.
	pause, fencerPause backoff
}

// backoff keeps orders from being taken until over fires. The coordinator sends
// an unanswered order again at once, so without a pause the two would spin.
type backoff struct {
	over   <-chan time.Time
	length time.Duration
}

func (b *backoff) start() { b.startWithin(firstPause, lastPause) }

func (b *backoff) startWithin(first, last time.Duration) {
	b.length = min(max(2*b.length, first), last)
	b.over = time.After(b.length)
}

func (l *loop) run(ctx context.Context) {
	defer l.worker.stop()
	recheck := time.NewTicker(l.config.LeaseTTL)
	defer recheck.Stop()
	watchdog := systemd.WatchdogTicks()
	bmcOverdue := time.After(bmcWait)
	systemd.NotifyReady()
	for {
		if !l.holdReboot() {
			l.worker.follow(ctx, l.steps, l.facts.Journal.Job, l.awaitLogsStored)
		}
		select {
		case <-ctx.Done():
			systemd.NotifyStopping()
			return
		case <-l.presence.Changed():
			l.learnGates()
			l.takeEntries(ctx)
			l.takeFencerOrder()
			l.takeOrder()
		case l.facts.BMC = <-l.bmc.News():
			l.facts.AwaitingBMC = false
		case l.versions = <-l.bmc.Versions():
		case found := <-l.bios.found:
			l.biosFound(found)
		case result := <-l.bios.staged:
			l.biosStaged(result)
		case <-l.bios.lapse:
			l.facts.BIOS.Staged = false
		case <-l.bios.retry.over:
			l.facts.BIOS.Failure = ""
		case <-l.fencer.News():
		case <-bmcOverdue:
			l.facts.AwaitingBMC = false
		case <-l.power.due:
			l.sendPower()
		case err := <-l.power.result:
			l.powerAnswered(err)
		case <-l.power.over:
			l.facts.GoingDown = false
			l.watchBIOS()
			l.takeFencerOrder()
		case <-l.notice.overdue:
			l.notice.overdue = nil
		case result := <-l.worker.result:
			l.unsaved = &result
			l.saveResult()
		case l.facts.Progress = <-l.steps.Installer.Progress():
		case <-l.fencerPause.over:
			l.fencerPause.over = nil
			l.takeFencerOrder()
		case <-l.pause.over:
			l.pause.over = nil
			l.saveResult()
			l.takeOrder()
		case <-recheck.C:
			l.learnGates()
			l.lookForTenants()
			l.readAddresses()
			l.lookAtSystem()
			l.measureRoom()
			l.keepReserve()
			l.steps.Runner.DiscardOrphanedOutput()
		case <-watchdog:
			systemd.FeedWatchdog()
		}
		if ctx.Err() == nil {
			l.publish()
		}
		if l.power.due != nil && l.presence.Flushed() {
			l.sendPower()
		}
	}
}

// logsWait bounds how long a failure's log holds up a deletion.
const logsWait = 10 * time.Second

// awaitLogsStored comes before a clean host reboots, is switched off or goes to another tenant, which all lose its logs.
func (l *loop) awaitLogsStored(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(logsWait, l.config.LeaseTTL))
	defer cancel()
	l.presence.AwaitLogsStored(ctx)
}

func fresh() decide.Fresh {
	return decide.Fresh{Now: clock.Now(), Job: journal.JobID(rand.Text()), Journal: lease.JournalID(rand.Text()), BootID: bootID()}
}

func (l *loop) takeOrder() {
	if l.pause.over != nil || l.power.busy() || l.facts.BIOS.Staging {
		return
	}
	tenure := l.presence.Tenure()
	order, ok := l.presence.Take()
	if !ok {
		return
	}
	if order.Verb().ForFencer() { // from an older coordinator
		l.passToFencer(order, tenure, &l.pause)
		return
	}
	l.lookForTenants()
	if l.applyBIOS(order) {
		return
	}
	if o, ok := order.(lease.ProvisionOrder); ok {
		order, l.facts.BadData = l.steps.Prepare(o)
		l.refuseTeam(o)
	}
	if o, ok := order.(lease.DeprovisionOrder); ok && o.StoreLog {
		l.logs.MarkFailed(o.Binding)
	}
	next := decide.OnOrder(l.facts, order, fresh())
	log := l.log.With("verb", order.Verb(), "binding", lease.BindingOf(order), "request", lease.RequestOf(order))
	if next.Equal(l.facts.Journal) {
		log.Info("The order changes nothing", "state", l.shown.State)
		l.pause.start()
	} else if l.commit(next, order) {
		if order.Verb() != lease.Challenge { // which is no work
			log.Info("Took an order", "machine", next.Job.Machine)
		}
		l.pause.length = 0
		if next.Power.Request != "" {
			l.power.due = time.After(reportWait)
		}
	}
}

// takeFencerOrder waits while this host is about to lose power, which could leave another off in mid-cycle.
func (l *loop) takeFencerOrder() {
	if l.fencerPause.over != nil || l.power.busy() || l.facts.BIOS.Staging || l.facts.GoingDown {
		return
	}
	tenure := l.presence.Tenure()
	if order, ok := l.presence.TakeForFencer(); ok {
		l.passToFencer(order, tenure, &l.fencerPause)
	}
}

func (l *loop) passToFencer(order lease.Order, guard fence.Guard, pause *backoff) {
	if l.fencer.Take(order, guard) {
		pause.length = 0
		return
	}
	l.log.Warn("Ignoring an order for a host that is not on the fence list, or is busy", "attempt", lease.RequestOf(order), "verb", order.Verb())
	pause.start()
}

// saveResult journals the last step's result. With none, it finds out whether
// a journal that could not be written now can.
func (l *loop) saveResult() {
	switch {
	case l.unsaved != nil:
		if l.commit(decide.OnResult(l.facts.Journal, *l.unsaved), nil) {
			l.unsaved = nil
		}
	case l.facts.Unwritable != nil:
		l.commit(l.facts.Journal, nil)
	}
}

// commit makes next the state, if it reaches the disk. cause is nil unless an order led to it.
func (l *loop) commit(next journal.State, cause lease.Order) bool {
	defer l.dropSpentBootstrap()
	next = decide.Timed(l.facts.Journal, next, clock.Now())
	if err := l.save(next, cause); err != nil {
		l.facts.Unwritable = l.stateDirFault(err)
		l.pause.start()
		return false
	}
	before := l.facts.Journal
	l.facts.Journal, l.facts.Unwritable, l.facts.Progress = next, nil, ""
	l.followBIOS(before)
	if next.ID != "" {
		l.facts.Damage = nil
	}
	l.lookForTenants()
	l.lookAtSystem()
	l.measureRoom()
	l.keepReserve()
	return true
}

// stateDirFault gives only the cause: a temporary file's name would change the report at each try.
func (l *loop) stateDirFault(err error) error {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	return fmt.Errorf("%s: %w", l.config.StateDir, err)
}

func (l *loop) save(next journal.State, cause lease.Order) error {
	var err error
	switch o, provisions := cause.(lease.ProvisionOrder); {
	case next.ID == "":
		return nil // a damaged journal stays as it is; a refusal lives in memory
	case l.facts.Damage != nil:
		err = l.journal.KeepAside(clock.Now())
	case provisions && next.Job.Phase.Provisioning() && next.Job.ID != l.facts.Journal.Job.ID:
		err = l.steps.StoreBootstrap(o)
	}
	if err != nil {
		return err
	}
	return l.journal.Save(next)
}

func (l *loop) dropSpentBootstrap() {
	if l.facts.Damage != nil || l.facts.Journal.Job.Phase.Provisioning() {
		return
	}
	if err := l.steps.DropBootstrap(); err != nil && l.facts.Unwritable == nil {
		l.log.Warn("The bootstrap data stays on disk; remove it by hand", "error", err)
	}
}
