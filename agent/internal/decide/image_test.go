package decide

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestAReinstallPassesThroughItsPhases(t *testing.T) {
	f := in(journal.Free)
	f.HasProvisionHook = true
	s := OnOrder(f, lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: "a"}, Format: lease.Ignition, Image: image}, Fresh{Job: "job"})
	for _, want := range []journal.Job{
		{Phase: journal.Download}, {Phase: journal.Staged, BootID: "boot"}, {Phase: journal.Reinstall, BootID: "boot"},
		{Phase: journal.FirstBoot}, {Phase: journal.Provisioned},
	} {
		if s.Job.Phase != want.Phase || s.Job.BootID != want.BootID {
			t.Fatalf("got %+v, want %+v", s.Job, want)
		}
		if s.Job.Phase == journal.Staged {
			s = OnOrder(Facts{Journal: s}, lease.WriteImageOrder{Binding: "a"}, Fresh{})
		} else {
			s = OnResult(s, Result{RebootFrom: "boot"})
		}
	}
}

func TestOnlyAFreshOrderWritesTheDisk(t *testing.T) {
	write := func(phase journal.Phase, b lease.BindingID) journal.State {
		return OnOrder(in(phase), lease.WriteImageOrder{Binding: b}, Fresh{})
	}
	start := func(phase journal.Phase, boot journal.BootID) journal.State {
		s := in(phase).Journal
		s.Job.BootID = "boot"
		return OnStart(s, boot)
	}
	for name, tc := range map[string]struct {
		got  journal.State
		want journal.Phase
	}{
		"the download ends":        {OnResult(in(journal.Download).Journal, Result{}), journal.Staged},
		"another binding's order":  {write(journal.Staged, "b"), journal.Staged},
		"an order after the write": {write(journal.Provisioned, "a"), journal.Provisioned},
		"a new agent":              {start(journal.Reinstall, "boot"), journal.Staged},
		"a new boot":               {start(journal.Staged, "next"), journal.Download},
	} {
		if tc.got.Job.Phase != tc.want {
			t.Errorf("%s: got %s, want %s", name, tc.got.Job.Phase, tc.want)
		}
	}
}

func TestIgnitionIsNeverAppliedInPlace(t *testing.T) {
	s := OnOrder(in(journal.Free), lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: "a"}, Format: lease.Ignition}, Fresh{Job: "job"})
	if s.Job.Phase != journal.Refused {
		t.Errorf("got %+v", s.Job)
	}
}

func TestAHostThatWasNotWrittenIsNotCleaned(t *testing.T) {
	declined := in(journal.Reinstall)
	declined.Journal = OnResult(declined.Journal, Result{Failure: "busy"})
	if r, _ := Report(declined); r.State != lease.ProvisioningFailed || !r.Untouched {
		t.Errorf("a declined reinstall reports %+v", r)
	}
	for _, f := range []Facts{in(journal.Download), in(journal.Staged), declined} {
		if s := OnOrder(f, deprovision("a"), Fresh{Job: "next"}); s.Job != (journal.Job{}) || s.Deprovisioned != "a" {
			t.Errorf("from %s: got %+v", f.Journal.Job.Phase, s)
		}
	}
	if s := OnOrder(in(journal.FirstBoot), deprovision("a"), Fresh{Job: "next"}); !s.Job.Phase.Cleaning() {
		t.Errorf("the new system is not cleaned: %+v", s.Job)
	}
}

func TestNoOrderDisturbsTheWrite(t *testing.T) {
	cycle := lease.PowerOrder{OneShot: lease.OneShot{Request: "r", Expires: now.Add(time.Minute)}, Action: lease.ActionCycle}
	for _, o := range []lease.Order{deprovision("a"), clean("r", "a", time.Minute), cycle} {
		if f := in(journal.Reinstall); !OnOrder(f, o, Fresh{Now: now, Job: "next"}).Equal(f.Journal) {
			t.Errorf("%s changed a journal that is being carried", o.Verb())
		}
	}
	s := OnOrder(in(journal.Download), cycle, Fresh{Now: now})
	if last := s.Requests[len(s.Requests)-1]; s.Power != (journal.Power{}) || last.Outcome != lease.Refused {
		t.Errorf("a power cycle during the download: %+v", s)
	}
}

func TestAnImagedHostTakesOnlyImages(t *testing.T) {
	f := in(journal.Free)
	f.Imaged, f.Room = true, lease.Room{DiskBytes: 1, MemoryBytes: 1}
	tenancy := lease.Tenancy{Binding: "a"}
	for want, o := range map[journal.Phase]lease.Order{
		journal.Refused:     lease.ProvisionOrder{Tenancy: tenancy, Format: lease.CloudConfig},
		journal.Download:    lease.ProvisionOrder{Tenancy: tenancy, Format: lease.CloudConfig, Image: image},
		journal.Provisioned: lease.AdoptOrder{Tenancy: tenancy},
	} {
		if s := OnOrder(f, o, Fresh{Job: "job"}); s.Job.Phase != want {
			t.Errorf("%s: got %s, want %s", o.Verb(), s.Job.Phase, want)
		}
	}
	if r, claim := Report(f); claim == nil || !claim.ImageOnly || !strings.Contains(r.Message, "only Machines with an image") {
		t.Errorf("it says %q, and claims %+v", r.Message, claim)
	}
	f.Room = lease.Room{}
	for want, noRoom := range map[string]error{"image.disk is not set": nil, "it is read-only": errors.New("it is read-only")} {
		f.NoRoom = noRoom
		if r, claim := Report(f); claim != nil || !strings.Contains(r.Message, want) {
			t.Errorf("with no room it says %q, and claims %+v", r.Message, claim)
		}
	}
}
