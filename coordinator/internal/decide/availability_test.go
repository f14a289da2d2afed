package decide

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

func TestAnUncleanableHostTakesNoMachine(t *testing.T) {
	const why = "/var/lib/kubelet is a link to /; use a bind mount"
	m := waitingFor("m", 0)
	m.Pool = binding.PoolOf("pool", "ns")
	host := claiming("h", 1, func(f *Facts) {
		f.Host.Spec.LastKnown = &v1alpha1.LastKnown{Offer: f.ForScheduling().Offer()}
		f.Agent.Claim, f.Agent.Report.Uncleanable, f.Agent.Report.KeptFor = nil, why, "pool"
	})
	if c := meta.FindStatusCondition(hostStatus(host, nil).Conditions, string(v1alpha1.Available)); c.Reason != "Uncleanable" || !strings.Contains(c.Message, why) {
		t.Errorf("the Host says %+v", c)
	}
	if offer := status.LastKnown(host.ForStatus()).Offer; offer != nil {
		t.Errorf("once it is off, it would be woken for %+v", offer)
	}
	if wins, waits := matchAnew([]*binding.Machine{m}, []Facts{host}); len(wins) > 0 || !strings.Contains(waits[m.Ref].Message, "1 Uncleanable") {
		t.Errorf("got %v, and the reason %q", wins, waits[m.Ref].Message)
	}
}

func TestLeftoversAreShownAndBlockNothing(t *testing.T) {
	left := []string{"hostPath /srv/data", "and 3 more"}
	f := claiming("h", 1, func(f *Facts) { f.Agent.Report.Leftovers = left })
	if f.Host.Status = hostStatus(f, nil); f.Host.Status.Phase != v1alpha1.PhaseAvailable || !slices.Equal(f.Host.Status.Leftovers, left) {
		t.Errorf("got %+v", f.Host.Status)
	}
	f.Agent.Report.Leftovers = nil
	if got := hostStatus(f, nil).Leftovers; got != nil {
		t.Errorf("after the agent dropped them: %q", got)
	}
}

func TestAClaimFromBeforeTheDataWasKeptWinsNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		since     func(*Facts)
		available bool
	}{
		"the report of the release counts":              {func(*Facts) {}, true},
		"one from an old snapshot waits":                {func(f *Facts) { f.Agent.Report.KeptFor, f.Agent.Report.Deprovisioned = "", "" }, false},
		"a later wipe frees the host":                   {func(f *Facts) { f.Agent.Report.KeptFor = ""; f.NoteRelease(f.Host) }, true},
		"nor does one from between two cleanings count": {func(f *Facts) { f.Agent.Report.KeptFor = "" }, false},
		"a restored Host holds nothing up":              {func(f *Facts) { f.Host.UID, f.Agent.Report.Deprovisioned = "another", "later" }, true},
		"nor does an answer that lacks the data":        {func(f *Facts) { f.Agent.Report.KeptFor, f.Agent.Report.Deprovisioned = "", ""; proven(f) }, false},
	} {
		f := claiming("h", 1, func(f *Facts) {
			f.Agent.Report.KeptFor, f.Agent.Report.Deprovisioned = "pool", "b"
			f.NoteRelease(f.Host)
			tc.since(f)
		})
		if c := f.ForScheduling().Unavailable(); (c == nil) != tc.available {
			t.Errorf("%s: got %+v", name, c)
		}
	}
}

func recordsTenant(f *Facts) { f.Agent.Claim.RecordsTenant, f.Agent.Report.Verbs = true, lease.Verbs() }
func proven(f *Facts)        { f.Agent.Report.Answered = f.Challenge() }

func TestAClaimMustShowThatItIsCurrent(t *testing.T) {
	remade := func(f *Facts) { f.Host.UID = "another" }
	released := func(f *Facts) { f.Agent.Report.Deprovisioned = "b"; f.NoteRelease(f.Host) }
	rewound := func(f *Facts) { f.Agent.Report.Deprovisioned = "a" }
	releasedSince := func(f *Facts) {
		old := *f.Agent.Report
		released(f)
		*f.Agent.Report = old
	}
	for name, tc := range map[string]struct {
		history []edit
		current bool
	}{
		"a new Host asks its agent":           {nil, false},
		"and believes the answer":             {[]edit{proven}, true},
		"but not the answer to the last Host": {[]edit{proven, remade}, false},
		"nor one from before a release":       {[]edit{proven, releasedSince}, false},
		"the report of the release is enough": {[]edit{released}, true},
		"but not for a restored Host":         {[]edit{released, remade}, false},
		"an older report is asked about":      {[]edit{released, rewound}, false},
		"so that no operator is needed":       {[]edit{released, rewound, proven}, true},
		"an older agent cannot be asked":      {[]edit{func(f *Facts) { f.Agent.Report.Verbs = nil }}, true},
	} {
		f := claiming("h", 1, append([]edit{recordsTenant}, tc.history...)...)
		if c := f.ForScheduling().Unavailable(); (c == nil) != tc.current {
			t.Errorf("%s: got %+v", name, c)
		}
		if _, asked := next(f).Order.(lease.ChallengeOrder); asked == tc.current {
			t.Errorf("%s: got step %+v", name, next(f))
		}
		if f.Fresh = 0; next(f).Order != nil {
			t.Errorf("%s: an order rests on a cached Host", name)
		}
	}
}

func TestStaleCachesRestoreNoReleasedBinding(t *testing.T) {
	f := given(func(f *Facts) {
		f.Host.Spec.Binding, f.OtherMachines, f.Machine = nil, []*binding.Machine{f.Machine}, nil
	})
	if got := brief(next(f)); got != "Bound" {
		t.Errorf("a Host that was made anew: got %q", got)
	}
	release := given(cleaned)
	if release.NoteRelease(f.Host); brief(next(f)) != "" {
		t.Errorf("the Host that released it: got %q", brief(next(f)))
	}
}

func TestKeptDataCountsAgainstALimitWhileTheClaimIsOld(t *testing.T) {
	m := ofTeam("a", "m", 0)
	kept := claiming("kept", 1, recordsTenant, func(f *Facts) {
		f.Host.Spec.LastKnown = &v1alpha1.LastKnown{KeptFor: string(m.Pool.Stored("ns"))}
	})
	if wins, _ := schedulerOf(grantsOf(grant("a", 1)), kept, shared("h", 2)).Match([]*binding.Machine{m}); len(wins) > 0 {
		t.Errorf("got %s, which Confirm would deny", hostsOf(wins))
	}
}

func TestAnOldReportOfAnotherTenantFailsNoMachine(t *testing.T) {
	f, release := given(unstarted, after("b"), func(f *Facts) { f.Agent.Claim = &lease.Claim{RecordsTenant: true} }), given(cleaned)
	if got := brief(next(f)); got != "Fail InvalidConfiguration" {
		t.Errorf("with no later release: got %q", got)
	}
	if release.NoteRelease(f.Host); brief(next(f)) != "Provisioning" {
		t.Errorf("with one: got %q", brief(next(f)))
	}
}
