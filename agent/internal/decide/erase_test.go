package decide

import (
	"errors"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestErase(t *testing.T) {
	fresh := Fresh{Now: now, Job: "new", BootID: "boot"}
	order := func(id lease.RequestID, system bool, validFor time.Duration) lease.Order {
		return lease.EraseOrder{OneShot: lease.OneShot{Request: id, Expires: now.Add(validFor)}, System: system}
	}
	disks, system := order("r", false, time.Minute), order("r", true, time.Minute)
	free := in(journal.Free)
	kept, inUse := free, free
	kept.Journal.KeptFor, inUse.Evidence = "pool", []string{"/etc/kubernetes"}
	erasing, leaving := OnOrder(free, disks, fresh), OnOrder(free, system, fresh)
	failed := OnResult(leaving, Result{Failure: "no"})
	for name, tc := range map[string]struct {
		got     journal.State
		phase   journal.Phase
		outcome lease.Outcome
	}{
		"the data disks":                    {erasing, journal.EraseDisks, lease.Running},
		"start again after a restart":       {OnStart(erasing, "later"), journal.EraseDisks, lease.Running},
		"and lead to nothing by themselves": {OnResult(erasing, Result{}), journal.Free, lease.Done},
		"the system":                        {leaving, journal.EraseSystem, lease.Running},
		"gives way to no other order":       {OnOrder(Facts{Journal: leaving}, clean("c", "", time.Minute), fresh), journal.EraseSystem, lease.Running},
		"does not outlast its agent":        {OnStart(leaving, "boot"), journal.Free, lease.Failed},
		"is never repeated":                 {OnOrder(Facts{Journal: failed}, system, fresh), journal.Free, lease.Failed},
		"a lapsed order":                    {OnOrder(free, order("r", true, -time.Second), fresh), journal.Free, lease.Refused},
		"kept data":                         {OnOrder(kept, disks, fresh), journal.Free, lease.Refused},
		"somebody's node":                   {OnOrder(inUse, system, fresh), journal.Free, lease.Refused},
		"a tenant":                          {OnOrder(in(journal.Provisioned), system, fresh), journal.Provisioned, lease.Refused},
		"a damaged journal":                 {OnOrder(Facts{Damage: errors.New("torn")}, system, fresh), journal.Free, ""},
	} {
		if got := gistOf(tc.got); got.Phase != tc.phase || got.Request != tc.outcome {
			t.Errorf("%s: got %+v, want %q and %q", name, got, tc.phase, tc.outcome)
		}
	}
	if _, claim := Report(Facts{Journal: erasing}); claim != nil {
		t.Error("a host claims while it erases")
	}
}
