package lifecycle

import (
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// assumedErase stands in for an estimate that was lost with its Host. It is that of a spinning disk of 4 TB.
const assumedErase = 8 * time.Hour

// EraseAllowance is added to the reinstall's timeout.
func (f *Facts) EraseAllowance() time.Duration {
	b := f.Binding()
	if b == nil {
		return 0
	}
	return binding.EraseAllowance(b.EraseSeconds)
}

// reinstalling says that the host may be writing its disk, which no agent reports.
func (f *Facts) reinstalling() bool {
	m := f.Tenant()
	return m != nil && m.Image != nil && m.MayHaveOrdered() && !m.Provisioned() && m.Failure == nil && !f.Forced()
}

// MayBeWriting spares a host a power cut, which could leave it without a system.
// ReinstallTimeout is --reinstall-timeout plus EraseAllowance.
func (f *Facts) MayBeWriting() bool { return f.reinstalling() && !f.ReinstallHung && !f.ClockRanOut() }

// ReinstallProgress changes whenever a reinstall shows that it has moved on. It is "" if there is none.
func (f *Facts) ReinstallProgress() string {
	switch r := f.Agent.Report; {
	case f.Host == nil || !f.reinstalling():
		return ""
	case r == nil:
		return f.BindingID()
	default:
		return f.BindingID() + ": " + r.Message
	}
}

// SilenceLimit is how long the lost clock runs for this binding.
func (f *Facts) SilenceLimit() time.Duration {
	if f.reinstalling() {
		return f.LostTimeout + f.ReinstallTimeout
	}
	return f.LostTimeout
}

func (f *Facts) reinstallWait() *binding.Condition {
	if f.ReinstallHung {
		wayOut := "restart it there"
		if f.Power.Fenceable {
			wayOut = "run " + f.HostCommand("power cycle")
		}
		return binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning,
			"Host %s has been silent for over %s since it began to install the image. Look at its console, since erasing a large disk can take longer. If it hangs, delete this Machine, or %s. %s", f.Key.Name, f.ReinstallTimeout, wayOut, f.rescueAdvice())
	}
	return binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning,
		"Host %s is silent, as it is while it writes the image and restarts. If that lasts over %s, look at its console", f.Key.Name, f.ReinstallTimeout)
}
