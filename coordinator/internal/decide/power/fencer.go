package power

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func instance(by *binding.Fencer) string {
	if r := by.Agent.Report.Fencer; r != nil {
		return r.Instance
	}
	return ""
}

func (f *Facts) fencer(name string) *binding.Fencer {
	if i := slices.IndexFunc(f.Fencers, func(by binding.Fencer) bool { return by.Name == name }); i >= 0 {
		return &f.Fencers[i]
	}
	return nil
}

// server is what the host last said of itself, under its pinned journal. One that never has is known by spec.serial.
func (f *Facts) server() lease.Server {
	if r := f.Report(); r != nil {
		return r.Server
	}
	return cmp.Or(serverOf(f.Recorded().Identity), lease.Server{Serial: f.Host.Spec.Serial})
}

func (f *Facts) knownBySerialAlone() bool {
	return f.Report() == nil && serverOf(f.Recorded().Identity) == lease.Server{}
}

// unusable says why a fencer cannot power this host, or returns nil.
func (f *Facts) unusable(by binding.Fencer) *binding.Condition {
	because := func(reason v1alpha1.Reason, cause, remedy string) *binding.Condition {
		return binding.False(v1alpha1.Fenceable, reason, "Fencer %s: %s. %s", by.Name, binding.Quote(cause), remedyFor(by, reason, remedy))
	}
	const doctor = "Run 'hostlease-agent doctor' there"
	switch t := by.Target; {
	case t == nil || t.State == "":
		return binding.False(v1alpha1.Fenceable, v1alpha1.ReasonNoFencer, "No connected agent has this host on its fence list")
	case !by.Allowed:
		return because(v1alpha1.ReasonFencerNotAllowed, "it lists this host, but its Host lacks spec.fencer, so it is not believed",
			"If it is meant to be a fencer, run "+f.EnableCommand(by.Name, "fencer"))
	case t.State == lease.BMCUnauthorized:
		return because(v1alpha1.ReasonBMCUnauthorized, t.Problem, "Mend the username or the password file of its entry")
	case t.State != lease.BMCReady:
		return because(v1alpha1.ReasonBMCFailing, t.Problem, doctor)
	case by.Agent.Report.Blocked != "" || by.Agent.Problem != nil:
		return because(v1alpha1.ReasonBMCFailing, "it can take no order", doctor)
	}
	switch compareServers(by.Target.Server, f.server()) {
	case incomparable:
		return because(v1alpha1.ReasonBMCUnproven, "the BMC and this host have reported no UUID or serial number to compare",
			"This host's agent must have run once, as root; for an empty server, set spec.serial")
	case otherServer:
		remedy := "Correct the entry's address, or else the number in which it differs from status.identity"
		if f.knownBySerialAlone() {
			remedy = "Correct the entry's address, or else spec.serial"
		} else if f.mayBeNewBoard(by) {
			remedy = "If the mainboard was replaced, run " + f.HostCommand("approve") + "; if not, correct the entry's address"
		}
		return because(v1alpha1.ReasonForeignBMC, "the BMC in its entry is another server's ("+binding.DescribeIdentity(identityOf(by.Target.Server))+"), and is not used", remedy)
	}
	return nil
}

func (f *Facts) usableFencers() []binding.Fencer {
	return slices.DeleteFunc(slices.Clone(f.Fencers), func(by binding.Fencer) bool { return f.unusable(by) != nil })
}

// Fenceable is the Host's condition of that name.
func (f *Facts) Fenceable() binding.Condition {
	var names []string
	for _, by := range f.usableFencers() {
		names = append(names, by.Name)
	}
	if len(names) > 0 {
		return binding.Condition{Type: v1alpha1.Fenceable, True: true, Reason: v1alpha1.ReasonBMCReady, Message: "Through " + strings.Join(names[:min(len(names), 4)], ", ") + f.entryRemark()}
	}
	if c := f.entryTrouble(); c != nil {
		return *c
	}
	// Any agent can list any host, and must not hide a real fencer's trouble.
	for _, allowed := range []bool{true, false} {
		for _, by := range f.Fencers {
			if c := f.unusable(by); by.Allowed == allowed && c.Reason != v1alpha1.ReasonNoFencer {
				return *c
			}
		}
	}
	return *f.unusable(binding.Fencer{})
}

// FencersAway says that the Host had a fencer and has none, which may be brief.
func (f *Facts) FencersAway() bool {
	before := f.Shown(v1alpha1.Fenceable)
	return before != nil && before.Reason != v1alpha1.ReasonNoFencer && f.Fenceable().Reason == v1alpha1.ReasonNoFencer
}

// reading is the power state that a fencer last read. The one that acted last knows best.
func (f *Facts) reading() (p lease.Power) {
	for _, by := range f.usableFencers() {
		if last := f.fencing().Last; last != nil && last.Fencer == by.Name {
			return by.Target.Power
		}
		p = cmp.Or(p, by.Target.Power)
	}
	return p
}

// off says that a BMC said so, and no agent says otherwise.
func (f *Facts) off() bool {
	return f.Host != nil && f.Agent.Report == nil && f.reading() == lease.PowerIsOff
}

// nextFencer takes them in turns, and passes over those that owe an answer.
func (f *Facts) nextFencer() *binding.Fencer {
	s := f.fencing()
	free := slices.DeleteFunc(f.usableFencers(), func(by binding.Fencer) bool {
		return slices.ContainsFunc(s.Open, func(a v1alpha1.Attempt) bool { return a.Fencer == by.Name })
	})
	if len(free) == 0 {
		return nil
	}
	failed := slices.IndexFunc(free, func(by binding.Fencer) bool {
		return s.Last != nil && s.Last.Fencer == by.Name && s.Last.State != v1alpha1.RequestDone
	})
	return &free[(failed+1)%len(free)]
}
