//go:build simulation

package simulation

import (
	"errors"

	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/lease"
)

var (
	errDiskFull = errors.New("no space left on device")
	errDamaged  = errors.New("the journal is damaged")
	credentials = []string{"kubelet.conf"}
)

// agent is the agent's loop around package decide.
type agent struct {
	*server
	name                 string
	all                  actors
	loop, worker, writer *actor
	watch                *actor
	links                [slots - 1]link
	process
}

// process is what a crash loses.
type process struct {
	// instance is empty while the agent is down.
	instance string
	facts    decide.Facts
	fencer   *decide.Fencer
	// Those that rest take no order until the next tick.
	resting, fencerResting bool
	powerDue               bool
	sessionsEnded          int
	// unsaved is a step's result that the journal has yet to take.
	unsaved *decide.Result
	session
}

func (a *agent) wire(s *server) {
	a.server, a.name = s, "agent "+hostNames[s.slot]
	a.loop, a.worker, a.writer, a.watch = s.newActor(a.takeOrder), s.newActor(a.runStep), s.newActor(a.writeRecords), s.newActor(a.receive)
	a.all = a.loop.bit | a.worker.bit | a.writer.bit | a.watch.bit
	for i := range a.links {
		a.links[i] = link{agent: a, thread: s.newThread(a.links[i].visit)}
		a.all |= a.links[i].thread.bit
	}
}

func (a *agent) up() bool { return a.instance != "" }

func (a *agent) kill() {
	for i := range a.links {
		a.links[i].thread.cancel()
	}
	a.process = process{}
}

func (a *agent) start() {
	a.kill()
	if a.instance, a.facts.Imaged = a.id("process"), a.imaged; a.images {
		a.facts.Room = lease.Room{DiskBytes: 1, MemoryBytes: 1}
	}
	a.facts.HasProvisionHook, a.facts.HasDeprovisionHook, a.facts.BMC.State = a.hooks, a.hooks, lease.BMCReady
	if a.facts.HoldsBMCPasswords = a.fenced() > 0; a.disk.damaged {
		a.facts.Damage = errDamaged
	} else if a.disk.journal.ID == "" {
		a.disk.journal.ID = lease.JournalID(a.id("j"))
	}
	a.facts.Journal = decide.OnStart(a.disk.journal, a.boot)
	a.note(a.name, "starts with journal", string(a.facts.Journal.ID))
	a.history.forgot(a.slot)
	a.startFencer()
	a.publish()
	a.worker.wake()
}

func (a *agent) tick() {
	if a.renew(); a.booted != nil {
		a.caller.wake()
	}
	if !a.up() || a.held&a.all == a.all {
		return
	}
	for i := range a.fenced() {
		a.links[i].thread.wake()
	}
	if a.resting || a.fencerResting {
		a.resting, a.fencerResting = false, false
		a.saveResult()
		a.loop.wake()
	}
	if had := a.facts.Evidence; len(had) != len(a.evidence()) {
		a.publish()
	}
}

// evidence is looked for only on a free host.
func (a *agent) evidence() []string {
	if a.facts.Journal.Job.Phase == decide.Free && a.kubelet != nil {
		return credentials
	}
	return nil
}

func (a *agent) takeOrder() {
	switch {
	case a.inboxes[forOthers].order != nil && !a.fencerResting:
		a.takeFencerOrder()
	case a.powerDue:
		a.sendPower()
	case a.inboxes[forItself].order != nil && !a.resting:
		a.takeOwnOrder()
	default:
		return
	}
	a.loop.wake()
}

func (a *agent) takeOwnOrder() {
	o := a.inboxes[forItself].take()
	a.facts.Evidence = a.evidence()
	a.note(a.name, "takes the order to", string(o.Verb()), string(lease.BindingOf(o)), string(lease.RequestOf(o)))
	next := decide.OnOrder(a.facts, o, decide.Fresh{Now: a.now, Job: decide.JobID(a.id("job")), Journal: lease.JournalID(a.id("j")), BootID: a.boot})
	a.history.orderTaken(a.slot, o)
	if next.Equal(a.facts.Journal) {
		a.resting = true
	} else if a.commit(next) {
		a.history.journalled(next.Job)
		a.powerDue = next.Power.Request != ""
	}
	a.publish()
}

func (a *agent) sendPower() {
	order := a.facts.Journal.Power
	if a.powerDue = false; order.Verb == lease.Shutdown {
		a.shutDown(order.Request)
		return
	}
	if a.bmc != sound {
		a.facts.Journal = decide.OnPowerResult(a.facts.Journal, "the BMC does not answer")
		a.commit(a.facts.Journal)
		a.publish()
		return
	}
	a.note(a.name, "sends", string(order.Verb), "to its BMC")
	if a.history.powerCut(a.slot, order.Request); a.oneIn(2) { // or the power is gone before the answer
		a.commit(decide.OnPowerResult(a.facts.Journal, ""))
	}
	if a.powerOff(); order.Verb == lease.PowerCycle {
		a.powerOn()
	}
}

// commit makes next the state, if it reaches the disk.
func (a *agent) commit(next decide.State) bool {
	if a.disk.full && next.ID != "" {
		a.note(a.name, "cannot write its journal")
		a.facts.Unwritable, a.resting = errDiskFull, true
		return false
	}
	if next.Job != a.facts.Journal.Job {
		a.unsaved = nil
		a.worker.wake()
	}
	if a.facts.Journal, a.facts.Unwritable = next, nil; next.ID != "" {
		a.disk.journal, a.disk.damaged, a.facts.Damage = next, false, nil
	}
	return true
}

// runStep starts the job's step, or sees it end.
func (a *agent) runStep() {
	job := a.facts.Journal.Job
	if !job.Phase.Working() || job.Phase == decide.Staged || a.unsaved != nil {
		return
	}
	if result, ended := a.run(job); ended {
		a.unsaved = &result
		a.saveResult()
	} else {
		a.worker.wake()
	}
}

func (a *agent) saveResult() {
	switch {
	case a.unsaved != nil:
		a.commit(decide.OnResult(a.facts.Journal, *a.unsaved))
	case a.facts.Unwritable != nil:
		a.commit(a.facts.Journal)
	default:
		return
	}
	a.publish()
}

func (a *agent) publish() {
	a.facts.Evidence = a.evidence()
	report, claim := decide.Report(a.facts)
	report.Server, report.Fencer = a.identity(), a.fencer.Report()
	a.report, a.claim, a.outdated = report, claim, true
	a.writer.wake()
}
