package decide

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// differing is a free host that has reported a difference from spec.bios.
func differing(state v1alpha1.BIOSOrderState, edits ...edit) Facts {
	return claiming("h", 1, append([]edit{recordsTenant, proven, func(f *Facts) {
		digest := lease.BIOSSettings{"A": "7", "B": "true"}.Digest()
		f.Host.Spec.BIOS = v1alpha1.BIOSSettings{"A": {Raw: []byte("7")}, "B": {Raw: []byte("true")}}
		f.Host.Spec.BIOSOrder = &v1alpha1.BIOSOrder{State: state, HostUID: f.Host.UID, Digest: digest, Serial: 1}
		f.Agent.Report.BIOS = lease.BIOS{Serial: 1, Digest: digest, State: lease.BIOSDiffers}
		f.BIOSTurn.Current = true
	}}, edits...)...)
}

// settleBIOSOrder takes the steps that write spec.biosOrder. The agent repeats each new serial for the settings that it has.
func settleBIOSOrder(t *testing.T, f *Facts) {
	t.Helper()
	for range 8 {
		step := f.Next()
		if step.Action != binding.SetBIOSOrder {
			if f.Challenge() == "" {
				return
			}
			proven(f)
			continue
		}
		f.Host.Spec.BIOSOrder = step.BIOSOrder
		if r := f.Report(); r != nil && r.BIOS.Digest == step.BIOSOrder.Digest {
			r.BIOS.Serial = step.BIOSOrder.Serial
		}
	}
	t.Fatal("spec.biosOrder keeps changing")
}

func TestOnlyAnEditOrdersABIOSRebootAndOneAtATime(t *testing.T) {
	const held, ordered, next, applying = v1alpha1.BIOSHeld, v1alpha1.BIOSOrdered, v1alpha1.BIOSNext, v1alpha1.BIOSApplying
	edited := func(f *Facts) { f.Host.Spec.BIOS["A"] = f.Host.Spec.BIOS["B"] }
	restored := func(f *Facts) { f.Host.UID = "another" }
	unnoted := func(f *Facts) { f.Host.Spec.BIOSOrder = nil }
	created := func(f *Facts) { unnoted(f); f.Host.Generation = 1 }
	unpinned := func(f *Facts) { f.Host.Spec.JournalID = "" }
	newServer := func(f *Facts) { f.Agent.Report.Answered, f.Agent.Report.BIOS = "", lease.BIOS{} }
	noClaim := func(f *Facts) { f.Agent.Claim = nil }
	reports := func(s lease.BIOSState) edit { return func(f *Facts) { f.Agent.Report.BIOS.State = s } }
	others := func(turn binding.BIOSTurn) edit { return func(f *Facts) { f.BIOSTurn = turn } }
	for name, tc := range map[string]struct {
		from  v1alpha1.BIOSOrderState
		edits []edit
		to    v1alpha1.BIOSOrderState
	}{
		"added settings are an order":              {"", []edit{unnoted}, applying},
		"and so are a new server's":                {"", []edit{created, unpinned, newServer}, ordered},
		"but not a restored Host's":                {ordered, []edit{restored, edited}, held},
		"even if it had the turn":                  {applying, []edit{restored}, held},
		"or was saved before they were seen":       {"", []edit{created}, held},
		"nor those of a Host applied anew":         {"", []edit{created, unpinned}, held},
		"nor those from a snapshot of the cluster": {ordered, []edit{func(f *Facts) { f.Agent.Report.BIOS.Serial++ }}, held},
		"an edit ends the hold":                    {held, []edit{edited}, ordered},
		"and so do values that hold":               {held, []edit{reports(lease.BIOSApplied)}, ordered},
		"a paused Host is left alone":              {ordered, []edit{restored, moved}, ordered},

		"a host waits for another":                 {ordered, []edit{others(binding.BIOSTurn{Applying: "z", Current: true})}, ordered},
		"and for its own watch":                    {ordered, []edit{others(binding.BIOSTurn{})}, next},
		"of two that ask, the first stays in line": {next, []edit{others(binding.BIOSTurn{Next: "z", Current: true})}, next},
		"and the second steps back":                {next, []edit{others(binding.BIOSTurn{Next: "a", Current: true})}, ordered},
		"as does one that came too late":           {next, []edit{others(binding.BIOSTurn{Applying: "z", Current: true})}, ordered},
		"or has lost its agent":                    {next, []edit{silent}, ordered},

		"a rebooting host keeps the turn":        {applying, []edit{noClaim, reports(lease.BIOSApplying)}, applying},
		"also if the BMC shows the values early": {applying, []edit{noClaim, reports(lease.BIOSApplied)}, applying},
		"and for as long as it is away":          {applying, []edit{silent}, applying},
		"whatever values come next":              {applying, []edit{silent, edited}, applying},
		"unless it is cordoned":                  {applying, []edit{silent, func(f *Facts) { f.Host.Spec.Cordoned = true }}, ordered},
		"a host that is back gives it up":        {applying, []edit{reports(lease.BIOSApplied)}, ordered},
		"and so does one with a failing BMC":     {applying, []edit{noClaim, reports(lease.BIOSFailing)}, ordered},
	} {
		f := differing(tc.from, tc.edits...)
		if settleBIOSOrder(t, &f); f.Host.Spec.BIOSOrder.State != tc.to {
			t.Errorf("%s: got %s, want %s", name, f.Host.Spec.BIOSOrder.State, tc.to)
		}
	}
}
