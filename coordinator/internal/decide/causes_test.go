package decide

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

const newUUID = "11111111-2222-4333-8444-555555555555"

func refusedFor(causes ...lease.Cause) edit {
	return func(f *Facts) {
		for _, cause := range causes {
			f.Admission.Refusals = append(f.Admission.Refusals, lease.Knock{Cause: cause})
		}
	}
}

func TestAgentConnectedNamesTheCause(t *testing.T) {
	asks := func(f *Facts) {
		f.Admission.Boards = []v1alpha1.PendingBoard{{Identity: v1alpha1.Identity{UUID: newUUID}}}
	}
	newBMC := func(f *Facts) { f.Fencers[0].Target.Server.UUID = newUUID }
	secondFencer := func(f *Facts) { f.Fencers = append(f.Fencers, given(withFencer).Fencers...) }
	for name, tc := range map[string]struct {
		edits  []edit
		reason v1alpha1.Reason
		phrase string
		boards int
	}{
		"a dead server":                       {[]edit{silent, fencerGone}, v1alpha1.ReasonDisconnected, "since 2030-01-01T00:00:00Z. No fencer", 0},
		"one that is off":                     {[]edit{silent, readsOff}, v1alpha1.ReasonDisconnected, "host power on", 0},
		"a claim hides no proven cause":       {[]edit{silent, refusedFor(lease.GateUntrusted, lease.KeyRevoked)}, v1alpha1.ReasonKeyRevoked, "enroll h", 0},
		"nor what the BMC says":               {[]edit{silent, readsOff, refusedFor(lease.KeyOfOtherCA)}, v1alpha1.ReasonForeignCertificate, "it is off", 0},
		"a later gate's cause is skipped":     {[]edit{silent, refusedFor("later")}, v1alpha1.ReasonDisconnected, "", 0},
		"nothing marks a connected host":      {[]edit{asks, newBMC, refusedFor(lease.KeyOfOtherCA)}, v1alpha1.ReasonConnected, "", 0},
		"an agent on a new board":             {[]edit{silent, asks}, v1alpha1.ReasonNewMainboard, "runs nothing", 1},
		"is one board with its BMC":           {[]edit{silent, asks, newBMC}, v1alpha1.ReasonNewMainboard, "runs nothing", 1},
		"a BMC alone":                         {[]edit{silent, newBMC, readsOff}, v1alpha1.ReasonNewMainboard, newUUID, 1},
		"but only through an allowed fencer":  {[]edit{silent, newBMC, impostor}, v1alpha1.ReasonDisconnected, "", 0},
		"and not while another shows the old": {[]edit{silent, newBMC, secondFencer}, v1alpha1.ReasonDisconnected, "", 0},
	} {
		f := given(append([]edit{withFencer}, tc.edits...)...)
		shown := status.OfHost(f.ForStatus(), nil)
		f.Host.Status, f.Now = shown, now.Add(time.Hour)
		c := f.Shown(v1alpha1.AgentConnected)
		if c.Reason != tc.reason || !strings.Contains(c.Message, tc.phrase) || len(shown.PendingBoards) != tc.boards ||
			(shown.Phase == v1alpha1.PhasePending) != (tc.boards > 0) || tc.boards > 0 && shown.Power == v1alpha1.PowerOff {
			t.Errorf("%s: got %+v", name, shown)
		}
		if later := status.OfHost(f.ForStatus(), nil); !reflect.DeepEqual(later.Conditions, shown.Conditions) {
			t.Errorf("%s: time alone changed %+v to %+v", name, shown.Conditions, later.Conditions)
		}
	}
}

func TestAWrongFenceEntryIsNoNewMainboard(t *testing.T) {
	f := given(withFencer, func(f *Facts) { f.Fencers[0].Target.Server.UUID = newUUID })
	later := func(changes ...edit) v1alpha1.HostStatus {
		for _, change := range changes {
			change(&f)
		}
		f.Now = f.Now.Add(time.Hour)
		f.Host.Status = hostStatus(f, nil)
		return f.Host.Status
	}
	later()
	for range 2 {
		if s := later(silent); s.Phase == v1alpha1.PhasePending || len(s.PendingBoards) > 0 || strings.Contains(f.Shown(v1alpha1.Fenceable).Message, "approve") {
			t.Errorf("a reboot gave %+v", s)
		}
	}
	if s := later(func(f *Facts) { f.Fencers[0].Target.Server.UUID = "third" }); s.Phase != v1alpha1.PhasePending {
		t.Errorf("a board that the entry shows only since gave %+v", s)
	}
}
