package binding

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// WantedBIOS returns spec.bios as text. No error quotes a value.
func (f *HostFacts) WantedBIOS() (lease.BIOSSettings, error) {
	given := f.Host.Spec.BIOS
	if len(given) == 0 {
		return nil, nil
	}
	wanted := lease.BIOSSettings{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		raw := given[name].Raw
		if len(raw) == 0 || raw[0] == '{' || raw[0] == '[' {
			return nil, fmt.Errorf("the value of %.80q must be a string, a number or a boolean", name)
		}
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number or a boolean stays as it is
		wanted[name] = text
	}
	return wanted, wanted.Check()
}

// BIOSCondition is nil without spec.bios.
func (f *HostFacts) BIOSCondition() *Condition {
	const applied = v1alpha1.BIOSApplied
	if len(f.Host.Spec.BIOS) == 0 {
		return nil
	}
	wanted, err := f.WantedBIOS()
	r, shown := f.Report(), f.Shown(applied)
	switch {
	case err != nil:
		return False(applied, v1alpha1.ReasonBIOSInvalid, "Mend spec.bios: %s", Quote(err.Error()))
	case r == nil && shown != nil && shown.Reason == v1alpha1.ReasonBIOSApplying:
		return shown
	case r != nil && !r.Knows(lease.SetBIOS):
		return False(applied, v1alpha1.ReasonBIOSUnsupported, "This host's agent is too old for spec.bios. Upgrade it, or remove spec.bios")
	case r == nil, r.BIOS.Digest != wanted.Digest(), r.BIOS.State == lease.BIOSChecking:
		return False(applied, v1alpha1.ReasonBIOSChecking, "Waiting for the agent to compare spec.bios with the BIOS")
	}
	switch said := Quote(r.BIOS.Message); r.BIOS.State {
	case lease.BIOSApplied:
		return &Condition{Type: applied, True: true, Reason: v1alpha1.ReasonBIOSApplied}
	case lease.BIOSDiffers:
		return False(applied, v1alpha1.ReasonBIOSDiffers, "%s. That is applied, with one reboot, once the host is free and otherwise available", said)
	case lease.BIOSApplying:
		return False(applied, v1alpha1.ReasonBIOSApplying, "The host stages spec.bios and reboots once. If it does not come back, look at its console")
	case lease.BIOSNotApplied:
		return False(applied, v1alpha1.ReasonBIOSNotApplied,
			"%s. The host is not rebooted again for these settings. Change spec.bios; or stage them with 'hostlease-agent bios set', and run %s", said, f.HostCommand("power cycle"))
	case lease.BIOSInvalid:
		return False(applied, v1alpha1.ReasonBIOSInvalid, "Mend spec.bios: %s", said)
	case lease.BIOSUnsupported:
		return False(applied, v1alpha1.ReasonBIOSUnsupported, "The agent cannot apply spec.bios: %s. Or remove spec.bios", said)
	default:
		return False(applied, v1alpha1.ReasonBIOSFailing, "The agent keeps trying: %s", said)
	}
}

// BIOSWait is why spec.bios keeps a free host from a Machine, or nil.
func (f *HostFacts) BIOSWait() *Condition {
	c := f.BIOSCondition()
	if c == nil || c.True {
		return nil
	}
	c.Type = v1alpha1.Available
	return c
}
