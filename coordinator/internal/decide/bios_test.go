package decide

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func TestOnlyAnAvailableHostAppliesBIOSSettings(t *testing.T) {
	const none, compare, apply, reboot = "", "compare", "stage", "reboot"
	staged := func(f *Facts) { f.Agent.Report.BIOS.Staged = true }
	spec := func(text string) func(*Facts) {
		return func(f *Facts) {
			if f.Host.Spec.BIOS = nil; json.Unmarshal([]byte(text), &f.Host.Spec.BIOS) != nil {
				t.Fatal(text)
			}
		}
	}
	state := func(s lease.BIOSState) func(*Facts) { return func(f *Facts) { f.Agent.Report.BIOS.State = s } }
	fencing := &lease.Fencer{Targets: []lease.Target{{Attempt: lease.RequestResult{Outcome: lease.Running}}}}
	for name, tc := range map[string]struct {
		edit   func(*Facts)
		order  string
		reason v1alpha1.Reason
	}{
		"a difference is applied":           {func(*Facts) {}, apply, v1alpha1.ReasonBIOSDiffers},
		"quotes make no other settings":     {spec(`{"A": "7", "B": "true"}`), apply, v1alpha1.ReasonBIOSDiffers},
		"new settings are compared first":   {spec(`{"A": 8}`), compare, v1alpha1.ReasonBIOSChecking},
		"the agent hears of their removal":  {spec(`{}`), compare, ""},
		"a password is never sent":          {spec(`{"SetupPassword": "hunter2"}`), none, v1alpha1.ReasonBIOSInvalid},
		"nor is a list":                     {spec(`{"A": ["hunter2"]}`), none, v1alpha1.ReasonBIOSInvalid},
		"what holds needs no order":         {state(lease.BIOSApplied), none, ""},
		"what did not stick gets none":      {state(lease.BIOSNotApplied), none, v1alpha1.ReasonBIOSNotApplied},
		"an old agent gets none":            {func(f *Facts) { f.Agent.Report.Verbs = nil }, none, v1alpha1.ReasonBIOSUnsupported},
		"a cordoned host is left alone":     {func(f *Facts) { f.Host.Spec.Cordoned = true }, none, v1alpha1.ReasonCordoned},
		"so is one that makes no claim":     {func(f *Facts) { f.Agent.Claim = nil }, none, v1alpha1.ReasonNotClaiming},
		"and one with somebody's Node":      {func(f *Facts) { f.Agent.Report.State = lease.InUse }, none, v1alpha1.ReasonInUse},
		"the reboot is an order of its own": {staged, reboot, v1alpha1.ReasonBIOSDiffers},
		"which a cordon stops":              {func(f *Facts) { staged(f); f.Host.Spec.Cordoned = true }, none, v1alpha1.ReasonCordoned},
		"and a maintenance":                 {func(f *Facts) { staged(f); f.Host.Spec.Maintenance = &v1alpha1.Maintenance{} }, none, v1alpha1.ReasonMaintenance},
		"also while it is in the inbox":     {func(f *Facts) { f.Agent.Order, f.Host.Spec.Cordoned = lease.BIOSOrder{Step: lease.BIOSReboot}, true }, compare, v1alpha1.ReasonCordoned},
		"a restored Host gives no order":    {func(f *Facts) { f.Host.UID = "another" }, none, v1alpha1.ReasonBIOSNotOrdered},
		"nor one whose turn it is not":      {func(f *Facts) { f.Host.Spec.BIOSOrder.State, f.BIOSTurn.Applying = v1alpha1.BIOSOrdered, "other" }, none, v1alpha1.ReasonBIOSDiffers},
		"a fencer ends its attempt first":   {func(f *Facts) { f.Agent.Report.Fencer = fencing }, none, v1alpha1.ReasonBIOSDiffers},
	} {
		f := differing(v1alpha1.BIOSApplying, tc.edit)
		settleBIOSOrder(t, &f)
		if f.Fresh = 0; f.Next().Order != nil {
			t.Errorf("%s: an order went by the cache", name)
		}
		f.Fresh = binding.RequestEvidence
		order := none
		if o, ok := f.Next().Order.(lease.BIOSOrder); ok {
			order = cmp.Or(string(o.Step), compare)
		}
		var why binding.Condition
		if c := f.ForScheduling().Unavailable(); c != nil {
			why = *c
		}
		if order != tc.order || why.Reason != tc.reason || strings.Contains(why.Message, "hunter2") {
			t.Errorf("%s: got order %q and %+v, want %q and %s", name, order, why, tc.order, tc.reason)
		}
	}
}

func TestAPoolWaitsOnlyForBIOSSettingsThatCanStillHold(t *testing.T) {
	for state, waits := range map[lease.BIOSState]bool{lease.BIOSDiffers: true, lease.BIOSApplying: true, lease.BIOSNotApplied: false, lease.BIOSInvalid: false} {
		m := waitingFor("m", 0)
		m.Pool = binding.PoolOf("pool", "ns")
		kept := claiming("kept", 1, func(f *Facts) {
			recordsTenant(f)
			f.Host.Spec.BIOS = v1alpha1.BIOSSettings{"A": {Raw: []byte("7")}}
			f.Agent.Report.KeptFor, f.Agent.Report.BIOS = "pool", lease.BIOS{Digest: lease.BIOSSettings{"A": "7"}.Digest(), State: state}
			if state == lease.BIOSApplying {
				f.Host.Status, f.Host.Spec.BIOSOrder = hostStatus(*f, nil), &v1alpha1.BIOSOrder{State: v1alpha1.BIOSApplying}
				f.Agent = lease.Agent{} // it reboots
			}
		})
		if wins, _ := matchAnew([]*binding.Machine{m}, []Facts{kept, claiming("other", 2)}); (len(wins) == 0) != waits {
			t.Errorf("%s: got %v", state, wins)
		}
	}
}
