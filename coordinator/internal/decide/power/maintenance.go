package power

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Maintenance is how far the lifecycle has come with one.
type Maintenance struct {
	// Holds says that only an operator may change the power: somebody may have their hands in the server.
	Holds bool
	// Undrained says why the host may not be shut down yet.
	Undrained *binding.Condition
	// Ending says that the host is back, and the hold about to go.
	Ending bool
}

// holdRemediation ends a remediation that is under way. A request that the maintenance
// itself caused is recorded as answered, or it would restart the host that has just come back.
func (f *Facts) holdRemediation() (binding.Step, bool) {
	if !f.Maintenance.Ending {
		return binding.Step{Action: binding.SetRemediation}, f.Host.Spec.Remediation != nil
	}
	if f.Remediation == nil || f.asked() != nil || !f.remediable() {
		return binding.Step{}, false
	}
	return f.moveRemediation(v1alpha1.Remediation{Source: f.Remediation.ID, BindingID: f.BindingID(), ID: f.NewID}, v1alpha1.RemediationRecovered), true
}

// shutdownRefusal waits for no silent agent, which would shut down a host that somebody has just started.
func (f *Facts) shutdownRefusal() string {
	switch r := f.Agent.Report; {
	case !f.InMaintenance():
		return "The Host is not in maintenance, so nothing drains it. Run " + f.HostCommand("maintain --shutdown --reason TEXT")
	case f.Maintenance.Undrained != nil && f.Maintenance.Undrained.Reason == v1alpha1.ReasonUnmanagedNode:
		return f.Maintenance.Undrained.Message
	case r != nil && !r.Knows(lease.Shutdown):
		return "This host's agent is of an earlier release, and cannot shut it down. Upgrade it; or once the host is drained, run " + f.HostCommand("power off")
	case r == nil && f.Etcd == nil && !f.BrieflyAway && !f.FencersBrieflyAway && !f.off():
		return "The agent is silent, so the host may be down already. If it is not, press its power button, or run " + f.HostCommand("power off")
	}
	return ""
}

// awaitsDrain says that a request to shut down may not go to the agent yet.
func (f *Facts) awaitsDrain(req *v1alpha1.Request) bool {
	return req.Action == v1alpha1.ActionShutdown && f.Maintenance.Undrained != nil
}
