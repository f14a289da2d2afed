package binding

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// BIOSTurn is what other Hosts do about their reboots for spec.bios.
type BIOSTurn struct {
	// Applying and Next each name the first other Host in that state, or are empty.
	Applying, Next string
	// Current says that the watch has delivered this Host's last write, and so every earlier one.
	Current bool
}

// BIOSOrderOf is zero if h is nil or has none.
func BIOSOrderOf(h *v1alpha1.Host) (o v1alpha1.BIOSOrder) {
	if h != nil && h.Spec.BIOSOrder != nil {
		o = *h.Spec.BIOSOrder
	}
	return o
}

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
	r, state := f.Report(), BIOSOrderOf(f.Host).State
	switch {
	case err != nil:
		return False(applied, v1alpha1.ReasonBIOSInvalid, "Mend spec.bios: %s", Quote(err.Error()))
	case r == nil && state == v1alpha1.BIOSApplying:
		return f.applyingBIOS()
	case r != nil && !r.Knows(lease.SetBIOS):
		return False(applied, v1alpha1.ReasonBIOSUnsupported, "This host's agent is too old for spec.bios. Upgrade it, or remove spec.bios")
	case r == nil, r.BIOS.Digest != wanted.Digest(), r.BIOS.State == lease.BIOSChecking:
		return False(applied, v1alpha1.ReasonBIOSChecking, "Waiting for the agent to compare spec.bios with the BIOS")
	}
	switch said := Quote(r.BIOS.Message); r.BIOS.State {
	case lease.BIOSApplied:
		return &Condition{Type: applied, True: true, Reason: v1alpha1.ReasonBIOSApplied}
	case lease.BIOSDiffers:
		return f.differingBIOS(said)
	case lease.BIOSApplying:
		return f.applyingBIOS()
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

func (f *HostFacts) applyingBIOS() *Condition {
	return False(v1alpha1.BIOSApplied, v1alpha1.ReasonBIOSApplying,
		"The host stages spec.bios and reboots once, while other hosts wait. If it does not come back, look at its console. To let the others go on, run %s", f.HostCommand("cordon"))
}

func (f *HostFacts) differingBIOS(differences string) *Condition {
	const applied = v1alpha1.BIOSApplied
	switch state := BIOSOrderOf(f.Host).State; {
	case state == v1alpha1.BIOSHeld:
		return False(applied, v1alpha1.ReasonBIOSNotOrdered, `%s. This spec.bios came with a restored or replaced Host, so it is no order. Change it; `+
			`or to apply it with one reboot, run 'kubectl -n %s patch hosts.hostlease.io %s --type merge -p "{\"spec\":{\"biosOrder\":{\"state\":\"Ordered\"}}}"'`,
			differences, f.Key.Namespace, f.Key.Name)
	case state != v1alpha1.BIOSApplying && f.BIOSTurn.Applying != "" && f.Agent.Claim != nil:
		return False(applied, v1alpha1.ReasonBIOSDiffers,
			"%s. Hosts reboot for spec.bios one at a time, and Host %s is not back yet. If that lasts, see its condition BIOSApplied", differences, f.BIOSTurn.Applying)
	}
	return False(applied, v1alpha1.ReasonBIOSDiffers, "%s. That is applied, with one reboot, once the host is free and otherwise available", differences)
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
