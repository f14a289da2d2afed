package status

import (
	"cmp"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// progress returns the conditions that a Host and its Machine share.
func (f *Facts) progress(wait *binding.Condition) []binding.Condition {
	var out []binding.Condition
	m := f.Tenant()
	switch {
	case m != nil && m.Failure != nil:
		out = append(out, *m.Failure)
	case wait != nil && wait.Type == v1alpha1.Provisioned:
		return []binding.Condition{*wait}
	case f.Provisioned():
		out = append(out, binding.Condition{Type: v1alpha1.Provisioned, True: true, Reason: v1alpha1.ReasonProvisioned})
	}
	for _, c := range []*binding.Condition{f.NodeLink(), f.specProblem()} {
		if c != nil {
			out = append(out, *c)
		}
	}
	switch {
	case f.Paused() && (f.Leaving() || f.DeletedAloneWait() != nil):
		out = append(out, *f.PauseWait(v1alpha1.Released))
	case wait != nil && wait.Type == v1alpha1.Released:
		out = append(out, *wait)
	}
	return out
}

func (f *Facts) agentCondition() binding.Condition {
	return *cmp.Or(f.Powering.Absence(), &binding.Condition{Type: v1alpha1.AgentConnected, True: true, Reason: v1alpha1.ReasonConnected})
}

func (f *Facts) available() *binding.Condition {
	var limits []string
	if pool := f.keptFor(); pool != "" {
		limits = append(limits, "Kept for "+binding.Quote(string(pool)))
	}
	switch claim := f.Agent.Claim; {
	case claim == nil:
	case claim.ImageOnly:
		limits = append(limits, "Takes only Machines with an image, since its system has an earlier one's users and secrets")
	case claim.NoImage != "":
		limits = append(limits, "Takes no image: "+binding.Quote(claim.NoImage))
	}
	return &binding.Condition{Type: v1alpha1.Available, True: true, Reason: v1alpha1.ReasonAvailable, Message: strings.Join(limits, ". ")}
}

// kept is nil unless a free host holds a pool's data.
func (f *Facts) kept() *binding.Condition {
	pool := f.keptFor()
	if pool == "" || f.Binding() != nil {
		return nil
	}
	return &binding.Condition{Type: v1alpha1.DataKept, True: true, Reason: v1alpha1.ReasonKeptForPool, Message: "The host keeps the data of " + binding.Quote(string(pool)) +
		", and joins no other pool. To wipe that and free it for any, run " + f.HostCommand("clean")}
}

// specProblem is nil unless a running Machine's spec was edited to something invalid.
func (f *Facts) specProblem() *binding.Condition {
	m := f.Tenant()
	if m == nil || m.Invalid == "" || m.Failure != nil || !m.Provisioned() {
		return nil
	}
	problem, _, _ := strings.Cut(m.Invalid, ". Mend it")
	return binding.False(v1alpha1.SpecValid, v1alpha1.ReasonInvalidConfiguration, "%s. The Machine runs on. Until that is mended, its release keeps the host's data, as with hostReuse", problem)
}

var bmcReasons = map[lease.BMCState]v1alpha1.Reason{
	lease.BMCReady: v1alpha1.ReasonBMCReady, lease.BMCAbsent: v1alpha1.ReasonNoBMC, lease.BMCUnauthorized: v1alpha1.ReasonBMCUnauthorized,
	lease.BMCUnproven: v1alpha1.ReasonBMCUnproven, lease.BMCForeign: v1alpha1.ReasonForeignBMC,
}

// bmcCondition is nil while no agent has anything to say of its BMC.
func (f *Facts) bmcCondition() *binding.Condition {
	r := f.Agent.Report
	if r == nil || r.BMC.State == "" {
		return nil
	}
	return &binding.Condition{
		Type: v1alpha1.BMCReady, True: r.BMC.State == lease.BMCReady,
		Reason: cmp.Or(bmcReasons[r.BMC.State], v1alpha1.ReasonBMCFailing), Message: binding.Quote(r.BMC.Problem),
	}
}
