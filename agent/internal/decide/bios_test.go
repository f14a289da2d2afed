package decide

import (
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func TestBIOSSettingsHaveOneReboot(t *testing.T) {
	now := Fresh{Now: time.Unix(1000, 0), Job: "job", BootID: "boot"}
	order := lease.BIOSOrder{OneShot: lease.OneShot{Request: "r", Expires: now.Now}, Settings: lease.BIOSSettings{"A": "1"}, Step: lease.BIOSStage}
	rebooted := func(f *Facts) { f.Journal = OnStart(OnBIOSReboot(*f, now), "next boot") }
	held := func(f *Facts) {
		f.Journal = OnBIOSFound(Facts{Journal: f.Journal, BIOS: BIOSFacts{Found: lease.BIOS{State: lease.BIOSApplied}}})
	}
	bound := func(f *Facts) {
		f.Journal = OnOrder(*f, lease.AdoptOrder{Tenancy: lease.Tenancy{Binding: "b"}}, now)
	}
	ordered := func(o lease.BIOSOrder) func(*Facts) { return func(f *Facts) { f.Journal = OnOrder(*f, o, now) } }
	type past = []func(*Facts)
	for name, tc := range map[string]struct {
		past           past
		state          lease.BIOSState
		stages, claims bool
	}{
		"a difference is staged":             {nil, lease.BIOSDiffers, true, true},
		"not before it is read":              {past{func(f *Facts) { f.BIOS.Found = lease.BIOS{} }}, lease.BIOSChecking, false, false},
		"nor under a tenant":                 {past{bound}, lease.BIOSDiffers, false, false},
		"nor under a foreign Node":           {past{func(f *Facts) { f.Evidence = []string{"kubelet.conf"} }}, lease.BIOSDiffers, false, false},
		"nor soon after a failure":           {past{func(f *Facts) { f.BIOS.Failure = "busy" }}, lease.BIOSFailing, false, false},
		"the reboot takes the claim back":    {past{func(f *Facts) { f.Journal = OnBIOSReboot(*f, now) }}, lease.BIOSApplying, false, false},
		"the same order gets no second one":  {past{rebooted, ordered(order)}, lease.BIOSNotApplied, false, false},
		"a free host's drift is no order":    {past{held}, lease.BIOSNotApplied, false, false},
		"settings that come anew get one":    {past{rebooted, ordered(lease.BIOSOrder{}), ordered(order)}, lease.BIOSDiffers, true, true},
		"and so does what a tenant has left": {past{held, bound, held, func(f *Facts) { f.Journal.Job = journal.Job{} }}, lease.BIOSDiffers, true, true},
		"without settings nothing is held":   {past{rebooted, ordered(lease.BIOSOrder{})}, "", false, true},
	} {
		f := Facts{Journal: journal.State{ID: "j"}, BIOS: BIOSFacts{Found: lease.BIOS{State: lease.BIOSDiffers}}}
		for _, happen := range append(past{ordered(order)}, tc.past...) {
			happen(&f)
		}
		stages, _ := MayApplyBIOS(f, order, now.Now)
		if r, bid := Report(f); r.BIOS.State != tc.state || stages != tc.stages || (bid != nil) != tc.claims {
			t.Errorf("%s: got state %q, stages %t, claim %v", name, r.BIOS.State, stages, bid)
		}
		reboot := order
		reboot.Step = lease.BIOSReboot
		for _, f.BIOS.Staged = range []bool{true, false} {
			if reboots, _ := MayApplyBIOS(f, reboot, now.Now); reboots != (tc.stages && f.BIOS.Staged) {
				t.Errorf("%s: staged %t, reboots %t", name, f.BIOS.Staged, reboots)
			}
		}
		if late, refusal := MayApplyBIOS(f, order, now.Now.Add(time.Second)); late || (refusal != "") != tc.stages {
			t.Errorf("%s: a lapsed order: %t, %q", name, late, refusal)
		}
	}
}
