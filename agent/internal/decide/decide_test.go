package decide

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

var image = lease.Image{URL: "https://images.example/a"}

func provision(b lease.BindingID) lease.ProvisionOrder {
	return lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: b}, Format: lease.Script, Bootstrap: []byte("#!/bin/sh")}
}

func deprovision(b lease.BindingID) lease.Order {
	return lease.DeprovisionOrder{Binding: b}
}

func clean(id lease.RequestID, b lease.BindingID, validFor time.Duration) lease.Order {
	return lease.CleanOrder{OneShot: lease.OneShot{Request: id, Binding: b, Expires: now.Add(validFor)}}
}

// in is a host in a phase of binding "a", which has finished "old" and request "done".
func in(phase journal.Phase) Facts {
	s := journal.State{
		ID: "j", Deprovisioned: "old", Finished: []lease.BindingID{"old"},
		Requests: []lease.RequestResult{{ID: "done", Outcome: lease.Done}},
	}
	if phase != journal.Free {
		s.Job = journal.Job{ID: "job", Phase: phase, Binding: "a"}
	}
	return Facts{Journal: s}
}

// gist is the part of a state that the tables compare.
type gist struct {
	Phase                  journal.Phase
	Binding, Deprovisioned lease.BindingID
	Request                lease.Outcome
}

func gistOf(s journal.State) gist {
	g := gist{Phase: s.Job.Phase, Binding: s.Job.Binding, Deprovisioned: s.Deprovisioned}
	if n := len(s.Requests); n > 0 {
		g.Request = s.Requests[n-1].Outcome
	}
	return g
}

func TestOnOrder(t *testing.T) {
	free, damaged := in(journal.Free), Facts{Damage: errors.New("torn")}
	inUse, hooked := free, in(journal.Provisioned)
	inUse.Evidence, hooked.HasDeprovisionHook = []string{"/var/lib/etcd/member"}, true
	notScript := provision("b")
	notScript.Bootstrap = []byte("#cloud-config")
	const done = lease.Done

	for name, tc := range map[string]struct {
		facts Facts
		order lease.Order
		want  gist
	}{
		"a free host starts":                   {free, provision("b"), gist{journal.Bootstrap, "b", "old", done}},
		"a host in use runs nothing":           {inUse, provision("b"), gist{journal.Refused, "b", "old", done}},
		"only a script runs":                   {free, notScript, gist{journal.Refused, "b", "old", done}},
		"a finished binding never runs again":  {free, provision("old"), gist{journal.Refused, "old", "", done}},
		"a repeat changes nothing":             {in(journal.Provisioned), provision("a"), gist{journal.Provisioned, "a", "old", done}},
		"one binding at a time":                {in(journal.Bootstrap), provision("b"), gist{journal.Bootstrap, "a", "old", done}},
		"a release interrupts":                 {in(journal.Bootstrap), deprovision("a"), gist{journal.Removal, "a", "old", done}},
		"a release runs the hook first":        {hooked, deprovision("a"), gist{journal.DeprovisionHook, "a", "old", done}},
		"what never started is done":           {inUse, deprovision("b"), gist{journal.Free, "", "b", done}},
		"and leaves another binding alone":     {hooked, deprovision("b"), gist{journal.Provisioned, "a", "b", done}},
		"what was refused is not cleaned":      {in(journal.Refused), deprovision("a"), gist{journal.Free, "", "a", done}},
		"a release gets no fourth try":         {in(journal.CleaningFailed), deprovision("a"), gist{journal.CleaningFailed, "a", "old", done}},
		"an operator gets more":                {in(journal.CleaningFailed), clean("r", "", time.Minute), gist{journal.Removal, "a", "old", lease.Running}},
		"a lapsed request is refused":          {inUse, clean("r", "", -time.Second), gist{journal.Free, "", "old", lease.Refused}},
		"a request runs once":                  {inUse, clean("done", "", time.Minute), gist{journal.Free, "", "old", done}},
		"a damaged journal takes no binding":   {damaged, provision("b"), gist{}},
		"a damaged journal vouches for none":   {damaged, deprovision("b"), gist{}},
		"a damaged journal yields to cleaning": {damaged, clean("r", "b", time.Minute), gist{journal.Removal, "b", "", lease.Running}},
	} {
		got := gistOf(OnOrder(tc.facts, tc.order, Fresh{Now: now, Job: "new", Journal: "k"}))
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}

func TestOnResult(t *testing.T) {
	ok, failed := Result{}, Result{Failure: "no"}
	ordered := OnOrder(in(journal.Provisioned), clean("r", "b", time.Minute), Fresh{Now: now})
	for name, tc := range map[string]struct {
		from    journal.State
		results []Result
		want    gist
	}{
		"the hook, then the script":   {in(journal.ProvisionHook).Journal, []Result{ok, ok}, gist{journal.Provisioned, "a", "old", lease.Done}},
		"provisioning has one try":    {in(journal.ProvisionHook).Journal, []Result{failed}, gist{journal.ProvisioningFailed, "a", "old", lease.Done}},
		"a finished hook stays done":  {in(journal.DeprovisionHook).Journal, []Result{ok, failed}, gist{journal.Removal, "a", "old", lease.Done}},
		"the third try can succeed":   {in(journal.Removal).Journal, []Result{failed, failed, ok}, gist{journal.Free, "", "a", lease.Done}},
		"all steps share three tries": {in(journal.DeprovisionHook).Journal, []Result{failed, ok, failed, failed}, gist{journal.CleaningFailed, "a", "old", lease.Done}},
		"a request names its binding": {ordered, []Result{ok}, gist{journal.Free, "", "b", lease.Done}},
		"a request fails with it":     {ordered, []Result{failed, failed, failed}, gist{journal.CleaningFailed, "a", "old", lease.Failed}},
	} {
		s := tc.from
		for _, r := range tc.results {
			s = OnResult(s, r)
		}
		if diff := cmp.Diff(tc.want, gistOf(s)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}

func TestOnlyTheNewestBindingsAreRemembered(t *testing.T) {
	f := in(journal.Free)
	for i := range remembered + 10 {
		f.Journal = OnOrder(f, deprovision(lease.BindingID(fmt.Sprint(i))), Fresh{})
	}
	if got := f.Journal.Finished; len(got) != remembered || got[0] != "10" {
		t.Errorf("%d bindings are remembered, from %s", len(got), got[0])
	}
}
