package decide

import (
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

// obey takes an order, and ends each of its steps well.
func obey(f Facts, o lease.Order) Facts {
	for f.Journal = OnOrder(f, o, Fresh{Now: now, Job: "next"}); f.Journal.Job.Phase.Working(); {
		f.Journal = OnResult(f.Journal, Result{})
	}
	return f
}

func TestKeptDataIsForItsPoolAlone(t *testing.T) {
	kept := obey(in(journal.Provisioned), lease.DeprovisionOrder{Binding: "a", KeepFor: "ours"})
	forPool := func(pool lease.Pool) lease.Order {
		o := provision("b")
		o.Pool = pool
		return o
	}
	// A claim from an old snapshot of etcd says nothing of the data.
	refused := obey(kept, forPool("theirs"))
	if phase := refused.Journal.Job.Phase; phase != journal.Refused {
		t.Errorf("another pool's Machine is %s", phase)
	}
	for name, tc := range map[string]struct {
		facts Facts
		want  lease.Pool
	}{
		"the release":             {kept, "ours"},
		"a refused Machine's end": {obey(refused, deprovision("b")), "ours"},
		"a release without reuse": {obey(obey(kept, forPool("ours")), deprovision("b")), ""},
		"an operator's order":     {obey(kept, clean("r", "", time.Minute)), ""},
	} {
		if r, claim := Report(tc.facts); r.KeptFor != tc.want || claim == nil {
			t.Errorf("after %s: kept for %q with the claim %v, want %q", name, r.KeptFor, claim, tc.want)
		}
	}
}

func TestAdoptionRunsNothing(t *testing.T) {
	f := in(journal.Free)
	f.Evidence, f.HasProvisionHook = []string{"/etc/kubernetes/kubelet.conf"}, true
	if f.Journal = OnOrder(f, lease.AdoptOrder{Tenancy: lease.Tenancy{Binding: "b"}}, Fresh{Job: "j"}); f.Journal.Job.Phase != journal.Provisioned {
		t.Errorf("got %+v", f.Journal.Job)
	}
	if job := OnOrder(f, deprovision("b"), Fresh{Job: "k"}).Job; !job.Adopted || !job.Phase.Cleaning() {
		t.Errorf("its release is %+v", job)
	}
}
