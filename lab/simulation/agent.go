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
	process
}

// process is what a crash loses.
type process struct {
	// instance is empty while the agent is down.
	instance string
	facts    decide.Facts
	// resting holds orders back until the next tick.
	resting  bool
	powerDue bool
	// unsaved is a step's result that the journal has yet to take.
	unsaved *decide.Result
	session
}

func (a *agent) wire(s *server) {
	a.server, a.name = s, "agent "+hostNames[s.slot]
	a.loop, a.worker, a.writer, a.watch = s.newActor(a.takeOrder), s.newActor(a.runStep), s.newActor(a.writeRecords), s.newActor(a.receive)
	a.all = a.loop.bit | a.worker.bit | a.writer.bit | a.watch.bit
}

func (a *agent) up() bool { return a.instance != "" }

func (a *agent) kill() { a.process = process{} }

func (a *agent) start() {
	a.process = process{instance: a.id("process")}
	a.facts.HasProvisionHook, a.facts.HasDeprovisionHook, a.facts.BMC.State = a.hooks, a.hooks, lease.BMCReady
	if a.disk.damaged {
		a.facts.Damage = errDamaged
	} else if a.disk.journal.ID == "" {
		a.disk.journal.ID = lease.JournalID(a.id("j"))
	}
	a.facts.Journal = decide.OnStart(a.disk.journal, a.boot)
	a.note(a.name, "starts with journal", string(a.facts.Journal.ID))
	a.history.forgot(a.slot)
	a.publish()
	a.worker.wake()
}

func (a *agent) tick() {
	if a.renew(); !a.up() || a.held&a.all == a.all {
		return
	}
	if a.resting {
		a.resting = false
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
	if a.powerDue {
		a.sendPower()
		return
	}
	if a.order == nil || a.resting {
		return
	}
	o := *a.order
	a.order, a.nonce, a.facts.Evidence = nil, "", a.evidence()
	a.note(a.name, "takes the order to", string(o.Verb), string(o.Binding), string(o.Request))
	next := decide.OnOrder(a.facts, o, decide.Fresh{Now: a.now, Job: decide.JobID(a.id("job")), Journal: lease.JournalID(a.id("j")), BootID: a.boot})
	a.history.orderTaken(a.slot, o)
	if next.Equal(a.facts.Journal) {
		a.resting = true
	} else if a.commit(next) && next.Power.Request != "" {
		a.powerDue = true
		a.loop.wake()
	}
	a.publish()
}

func (a *agent) sendPower() {
	a.note(a.name, "has the BMC cycle the power")
	a.history.powerCycled(a.facts.Journal.Power.Request)
	if a.oneIn(2) { // or the power is gone before the answer
		a.commit(decide.OnPowerResult(a.facts.Journal, ""))
	}
	a.powerOff()
	a.powerOn()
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
	if !job.Phase.Working() || a.unsaved != nil {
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
	a.report, a.claim, a.outdated = report, claim, true
	a.writer.wake()
}
