// Package decide joins the coordinator's four deciders: lifecycle, power, scheduling
// and status. Each goes from its own facts to a step or a status, with no I/O, no clock
// and no knowledge of any one Machine API.
//
// Facts come from caches. Where a stale one could break a promise, the next step
// is to read it again, and the loop then asks anew.
package decide

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
)

// Facts is all that the loop has observed of one Host or Machine.
type Facts struct {
	lifecycle.Facts
	power.Peers
	// OtherHost is [power.OtherHostOf], while an install is asked for or runs.
	OtherHost string
}

// Next returns the next step.
func (f *Facts) Next() binding.Step {
	p := f.ForPower()
	if step, ok := f.keepBIOSOrder(); ok { // before a new Host is given its journal
		return step
	}
	if step, ok := f.First(); ok {
		return step
	}
	if step, ok := p.Next(); ok {
		return step
	}
	step := f.Facts.Next()
	if step.Action == binding.Wait {
		return f.nextForBIOS(step)
	}
	return step
}

// ForPower also gives the lifecycle the host's power.
func (f *Facts) ForPower() *power.Facts {
	p := &power.Facts{HostFacts: &f.HostFacts, Peers: f.Peers, Workload: power.Workload{
		Machine: f.Tenant(), Leaving: f.Leaving(), DeletionMeant: f.DeletionMeant(), Awaits: f.Awaits(), Unheard: f.Unheard(), Paused: f.Paused(),
		Lost: f.ClockRanOut(), MayBeWriting: f.MayBeWriting(), ReinstallTimeout: f.ReinstallTimeout,
		Node: f.Node, RunsNode: f.RunsNode(), KubeletSilent: f.KubeletSilent(), NodesDown: f.NodesDown, Stateful: f.Stateful,
	}}
	if f.InstallRequested() || f.Installation().Running() {
		p.Rescue = power.Rescue{InUse: cmp.Or(f.InstallRefusal(), f.OtherHost), Unlisted: f.UnlistedCluster != "", Keeps: f.KeptByInstall()}
	}
	f.Power = p.State()
	p.Maintenance = f.Maintenance()
	return p
}

// ForScheduling takes a Host that is missing too.
func (f *Facts) ForScheduling() *scheduling.Facts { return f.ForStatus().Scheduling }

// ForStatus has the facts of all the others.
func (f *Facts) ForStatus() *status.Facts {
	p := f.ForPower()
	s := &scheduling.Facts{HostFacts: &f.HostFacts, Power: f.Power, Machine: p.Machine, Leaving: p.Leaving}
	if f.Host != nil {
		s.KeptFor, s.Quarantine = f.KeptFor(), f.Quarantine()
	}
	if f.Host != nil && f.Binding() == nil {
		s.StillNamed, s.FormerDeleting = f.StillNamed(), len(f.OtherMachines) > 0 && f.OtherMachines[0].Deleting
		if f.HostPaused() {
			s.PauseWait = f.PauseWait(v1alpha1.Available)
		}
	}
	return &status.Facts{Facts: &f.Facts, Powering: p, Scheduling: s}
}
