package binding

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

var (
	powers = map[lease.Power]v1alpha1.Power{
		lease.PowerIsOn: v1alpha1.PowerOn, lease.PowerIsOff: v1alpha1.PowerOff, lease.PowerOffOrdered: v1alpha1.PowerOffUnconfirmed,
	}
	bmcReasons = map[lease.BMCState]v1alpha1.Reason{
		lease.BMCReady: v1alpha1.ReasonBMCReady, lease.BMCAbsent: v1alpha1.ReasonNoBMC, lease.BMCUnauthorized: v1alpha1.ReasonBMCUnauthorized,
		lease.BMCUnproven: v1alpha1.ReasonBMCUnproven, lease.BMCForeign: v1alpha1.ReasonForeignBMC,
	}
)

// power never concludes from silence that a host is off.
func power(f Facts) v1alpha1.Power {
	switch r := f.Agent.Report; {
	case r != nil:
		return cmp.Or(powers[r.BMC.Power], v1alpha1.PowerUnknown)
	// A fencer's "on" may be older than the order.
	case f.Host.Status.Power == v1alpha1.PowerOffUnconfirmed && !f.off():
		return v1alpha1.PowerOffUnconfirmed
	}
	return cmp.Or(powers[f.reading()], v1alpha1.PowerUnknown)
}

// bmcCondition is nil while no agent has anything to say of its BMC.
func (f Facts) bmcCondition() *Condition {
	r := f.Agent.Report
	if r == nil || r.BMC.State == "" {
		return nil
	}
	return &Condition{
		Type: v1alpha1.BMCReady, True: r.BMC.State == lease.BMCReady,
		Reason: cmp.Or(bmcReasons[r.BMC.State], v1alpha1.ReasonBMCFailing), Message: clip(r.BMC.Problem),
	}
}
