package decide

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// world is what really happened on a host, kept apart from its journal.
type world struct {
	*rand.Rand
	facts Facts
	// dirty is the binding whose work is on the host.
	dirty     lease.BindingID
	started   map[lease.BindingID]bool
	requested map[lease.RequestID]bool
}

func TestRandomOrdersBreakNoPromise(t *testing.T) {
	phases := map[journal.Phase]bool{}
	for seed := range uint64(500) {
		w := world{
			Rand: rand.New(rand.NewPCG(seed, 0)), started: map[lease.BindingID]bool{}, requested: map[lease.RequestID]bool{},
			facts: Facts{Journal: journal.State{ID: "j"}, HasProvisionHook: seed&1 == 0, HasDeprovisionHook: seed&2 == 0},
		}
		for turn := range 100 {
			if err := errors.Join(w.turn(turn), w.checkReport()); err != nil {
				t.Fatalf("seed %d, turn %d: %v\n%+v", seed, turn, err, w.facts)
			}
			phases[w.facts.Journal.Job.Phase] = true
		}
	}
	if len(phases) != len(reported) {
		t.Errorf("only these phases were reached: %v", phases)
	}
}

func (w *world) turn(n int) error {
	before := w.facts.Journal.Job
	if before.Phase.Working() && before.Phase != journal.Staged && w.IntN(2) == 0 {
		result := []Result{{}, {RebootFrom: "boot"}, {Failure: "no"}, {Failure: "no"}}[w.IntN(4)]
		w.facts.Journal = OnResult(w.facts.Journal, result)
		if before.Phase == journal.Removal && result == (Result{}) || before.Phase == journal.Reboot && result.Failure == "" {
			w.dirty, w.facts.Evidence = "", nil
		}
		if before.Phase == journal.Reinstall && result.Failure == "" {
			w.dirty = before.Binding
		}
		return nil
	}
	if before.Phase == journal.Free {
		w.facts.Evidence = [][]string{nil, nil, {"theirs"}}[w.IntN(3)]
	}
	b, id := lease.BindingID(fmt.Sprint(n/8+w.IntN(3))), lease.RequestID(fmt.Sprint(w.IntN(8)))
	reinstall := provision(b)
	reinstall.Image = image
	o := []lease.Order{
		provision(b), reinstall, deprovision(b), deprovision(b), clean(id, b, time.Minute), clean(id, "", -time.Minute),
		lease.WriteImageOrder{Binding: b}, lease.EraseOrder{OneShot: lease.OneShot{Request: id, Expires: now}, System: w.IntN(2) == 0},
	}[w.IntN(8)]
	w.facts.Journal = OnOrder(w.facts, o, Fresh{Now: now, Job: journal.JobID(fmt.Sprint(n))})
	repeated := w.requested[lease.RequestOf(o)]
	w.requested[lease.RequestOf(o)] = repeated || before.Phase != journal.Reinstall && before.Phase != journal.EraseSystem // which take no order

	switch job := w.facts.Journal.Job; {
	case job.Phase == journal.Reinstall && before.Phase != job.Phase && (o.Verb() != lease.WriteImage || lease.BindingOf(o) != job.Binding):
		return errors.New("the write began without its own order")
	case job.ID == before.ID:
	case job.Phase.Erasing():
		if o.Verb() != lease.Erase || repeated || w.dirty != "" || len(w.facts.Evidence) > 0 {
			return errors.New("an erase began without a new order, or on a host that is not clean")
		}
	case job.Phase.Provisioning():
		if w.dirty != "" || len(w.facts.Evidence) > 0 || w.started[job.Binding] {
			return errors.New("provisioning began on a host that is not clean, or for a second time")
		}
		if w.started[job.Binding] = true; !job.Phase.Staging() {
			w.dirty = job.Binding
		}
	case job.Phase.Cleaning() && o.Verb() == lease.Clean:
		if repeated || o.(lease.CleanOrder).Expires.Before(now) {
			return errors.New("a request ran twice, or after it lapsed")
		}
	case job.Phase.Cleaning():
		if o.Verb() != lease.Deprovision || lease.BindingOf(o) != w.dirty {
			return errors.New("cleaning began without an order for the binding that was started")
		}
	}
	return nil
}

func (w *world) checkReport() error {
	report, claim := Report(w.facts)
	switch {
	case claim != nil && (w.dirty != "" || len(w.facts.Evidence) > 0 || report.Binding != ""):
		return errors.New("a host that is not clean claims")
	case w.dirty != "" && report.Binding != w.dirty:
		return errors.New("the report hides the binding that is on the host")
	case w.dirty != "" && report.Deprovisioned == w.dirty:
		return errors.New("a binding is reported undone while it is on the host")
	}
	return nil
}
