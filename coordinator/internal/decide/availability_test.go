package decide

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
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
