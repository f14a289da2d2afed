package decide

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestTheLastTenantIsWhoseMachineRan(t *testing.T) {
	take := func(f Facts, o lease.Order) Facts {
		f.Journal = OnOrder(f, o, Fresh{Now: now, Job: "job"})
		return f
	}
	end := func(f Facts, failure string) Facts {
		f.Journal = OnResult(f.Journal, Result{Failure: failure, RebootFrom: "boot"})
		return f
	}
	free := in(journal.Free)
	free.Journal.LastTenant = &lease.Tenant{Namespace: "before"}
	inPlace := provision("a")
	inPlace.Namespace = "next"
	withImage, bad := inPlace, inPlace
	withImage.Image, bad.Bootstrap = image, nil
	staged := end(take(free, withImage), "")
	writing := take(staged, lease.WriteImageOrder{Binding: "a"})
	restarted := writing
	restarted.Journal = OnStart(writing.Journal, "boot")

	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"a bootstrap is taken":         {take(free, inPlace), "next"},
		"it is of the own namespace":   {take(free, provision("a")), ""},
		"it is refused":                {take(free, bad), "before"},
		"an adoption":                  {take(free, lease.AdoptOrder{Tenancy: inPlace.Tenancy}), "next"},
		"a release":                    {obey(obey(free, inPlace), deprovision("a")), "next"},
		"an operator's cleaning":       {obey(free, clean("r", "", time.Minute)), "before"},
		"a binding that never started": {take(free, deprovision("a")), "before"},
		"an image is downloaded":       {take(free, withImage), "next"},
		"an image is staged":           {staged, "next"},
		"it is given up":               {take(staged, deprovision("a")), "before"},
		"it is to be written":          {writing, "next"},
		"the new system starts":        {end(writing, ""), "next"},
		"the old system is back":       {end(writing, "declined"), "before"},
		"the agent restarts first":     {restarted, "next"},
		"and it is given up then":      {take(restarted, deprovision("a")), "before"},
	} {
		if r, _ := Report(tc.facts); r.LastTenant == nil || r.LastTenant.Namespace != tc.want {
			t.Errorf("%s: got %v, want %q", name, r.LastTenant, tc.want)
		}
	}
	if r, _ := Report(obey(take(in(journal.Free), bad), deprovision("a"))); r.LastTenant != nil {
		t.Errorf("a host that ran nothing reports %v", r.LastTenant)
	}
}

func TestTheClaimSaysWhetherTeamsMayHaveTheHost(t *testing.T) {
	for _, holds := range []bool{false, true} {
		f := in(journal.Free)
		f.HoldsBMCPasswords = holds
		if _, claim := Report(f); !claim.RecordsTenant || claim.HoldsBMCPasswords != holds {
			t.Errorf("with passwords %t: got %+v", holds, claim)
		}
	}
}

func TestARefusalNamesNoOtherPool(t *testing.T) {
	f := in(journal.Free)
	f.Journal.KeptFor = "secret-project"
	if r, _ := Report(obey(f, provision("a"))); !r.Untouched || strings.Contains(r.Message, "secret-project") {
		t.Errorf("got %+v", r)
	}
}

func TestAChallengeChangesNothingButItsAnswer(t *testing.T) {
	f := Facts{Journal: journal.State{ID: "j", Deprovisioned: "b", KeptFor: "p", LastTenant: &lease.Tenant{Namespace: "a"}}}
	want := f.Journal
	want.Answered = "c"
	if f.Journal = OnOrder(f, lease.ChallengeOrder{Request: "c"}, Fresh{}); !reflect.DeepEqual(f.Journal, want) {
		t.Errorf("the journal is %+v", f.Journal)
	}
	if r, _ := Report(f); r.Answered != "c" || r.Deprovisioned != "b" {
		t.Errorf("the report is %+v", r)
	}
}
