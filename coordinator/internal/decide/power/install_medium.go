package power

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

var fencerSteps = []lease.InstallStep{lease.InstallBuilding, lease.InstallInserting, lease.InstallBooting}

// installer returns the fencer that is to boot the server, or else why there is none.
func (f *Facts) installer() (*binding.Fencer, string) {
	var able []binding.Fencer
	why := "No fencer can boot the server. " + f.Fenceable().Message + ". To boot it by hand, pass --ticket-out"
	for _, by := range f.usableFencers() {
		switch {
		case !shows(by.Target.Server, f.Host.Spec.Serial):
			why = fmt.Sprintf("The BMC that fencer %s reaches (%s) does not show the serial number %s. Correct spec.serial, or the fencer's entry",
				by.Name, binding.DescribeIdentity(identityOf(by.Target.Server)), binding.Quote(f.Host.Spec.Serial))
		case !by.Agent.Report.Knows(lease.FenceInstall):
			why = fmt.Sprintf("The agent of fencer %s is too old to install a server. Upgrade it", by.Name)
		case by.Target.NoMedia:
			why = fmt.Sprintf("Fencer %s reaches the BMC over IPMI, which has no virtual media. Give it a redfish:// address; or to boot the server by hand, pass --ticket-out", by.Name)
		default:
			able = append(able, by)
		}
	}
	if len(able) == 0 {
		return nil, why
	}
	// They take turns, since a BMC may not reach each of them.
	last := f.fencing().Last
	before := slices.IndexFunc(able, func(by binding.Fencer) bool { return last != nil && last.Fencer == by.Name })
	return &able[(before+1)%len(able)], ""
}

// installAttempt is the open attempt of the Host's installation, or nil.
func (f *Facts) installAttempt() *v1alpha1.Attempt {
	open := f.fencing().Open
	if i := slices.IndexFunc(open, func(a v1alpha1.Attempt) bool { return a.ID == f.Installation().ID }); i >= 0 {
		return &open[i]
	}
	return nil
}

// bootFailure says why the server, which has not called, will not be booted, or returns "".
func (f *Facts) bootFailure() string {
	a := f.installAttempt()
	if a == nil {
		last := cmp.Or(f.fencing().Last, &v1alpha1.Attempt{})
		return fmt.Sprintf("Fencer %s has given up: %s", last.Fencer, cmp.Or(last.Message, "the medium is ejected, and the server has not called"))
	}
	switch by := f.fencer(a.Fencer); {
	case by == nil:
	case instance(by) != a.Instance || by.Target == nil:
		return fmt.Sprintf("Fencer %s has restarted, or no longer lists this host. Ask again", a.Fencer)
	case string(by.Target.Attempt.ID) == a.ID && by.Target.Attempt.Outcome == lease.Unconfirmed:
		return fmt.Sprintf("Fencer %s has given up: %s", a.Fencer, binding.Quote(by.Target.Attempt.Message))
	}
	return ""
}

// followFencer notes the step that the fencer is at.
func followFencer(f *Facts) (binding.Step, bool) {
	a := f.installAttempt()
	if a == nil {
		return binding.Step{}, false
	}
	by := f.fencer(a.Fencer)
	if by == nil || by.Target == nil || string(by.Target.Attempt.ID) != a.ID || !slices.Contains(fencerSteps, by.Target.Step) {
		return binding.Step{}, false
	}
	step := v1alpha1.InstallStepName(by.Target.Step)
	return f.beginInstallStep(step), !f.Installation().Reached(step)
}

// followMedium is follow for an install's attempt, which only the word that the medium is out closes.
func (f *Facts) followMedium(a v1alpha1.Attempt) (binding.Step, bool) {
	i, by := f.Installation(), f.ejector(a)
	ours := i != nil && i.ID == a.ID
	called := ours && i.Reached(v1alpha1.InstallDownloading)
	if by == nil {
		return binding.Step{}, false
	}
	answer, ordered := by.Target.Attempt, by.Name == a.Fencer && instance(by) == a.Instance
	answered := string(answer.ID) == a.ID
	var o lease.Order = lease.EjectOrder{Request: lease.RequestID(a.ID), Target: f.Key.Name}
	switch {
	case answered && answer.Outcome == lease.Failed && ordered:
		return f.closeAttempt(a, v1alpha1.RequestFailed, binding.Quote(answer.Message)), true
	case answered && answer.Outcome == lease.Done && (ordered || f.unusable(*by) == nil):
		if !called && f.mayBootLate(a) {
			return f.awaitLateBoot(a), true
		}
		step := f.closeAttempt(a, v1alpha1.RequestDone, "")
		step.Event.Message = fmt.Sprintf("The BMC of host %s has ejected the medium, through fencer %s", f.Key.Name, by.Name)
		return step, true
	case !ours || !i.Running() || called:
		if answer.Outcome == lease.Running && !answered || !ordered && f.unusable(*by) != nil {
			return binding.Step{}, false
		}
	case unconfirmed(f.Host), !ordered, answered, answer.Outcome == lease.Running, i.Reached(v1alpha1.InstallBuilding), f.unusable(*by) != nil:
		return binding.Step{}, false
	case f.Stale(binding.RequestEvidence):
		return f.Read(binding.RequestEvidence), true
	default:
		o = lease.InstallOrder{Request: lease.RequestID(a.ID), Target: f.Key.Name} // the loop adds the ticket
	}
	switch {
	case by.Agent.FencerBusy(), !by.Agent.Report.Knows(o.Verb()):
		return binding.Step{}, false
	case f.Stale(binding.HostObject):
		return f.Read(binding.HostObject), true
	}
	return binding.Step{Action: binding.OrderFencer, Order: o, Fencer: by}, true
}

// mediumWait is attemptWait for an install's attempt.
func (f *Facts) mediumWait(a v1alpha1.Attempt) *binding.Condition {
	wayOut := f.HostCommand("clean")
	if f.Agent.Report == nil {
		wayOut = f.ForceCommand() + ", and apply the Host again"
	}
	return binding.False(v1alpha1.Available, v1alpha1.ReasonFencingOpen,
		"The install's medium may still be inserted. Bring fencer %s back, or see in its log why it cannot eject; or make sure that it is stopped, eject the medium yourself, and run %s", a.Fencer, wayOut)
}

// ejector is the attempt's own fencer, or one that stands in for it. It is nil if none can eject.
func (f *Facts) ejector(a v1alpha1.Attempt) *binding.Fencer {
	own := f.fencer(a.Fencer)
	if own == nil || own.Target == nil || own.Target.NoMedia {
		return f.standIn(a)
	}
	// The process that has the order gives up first, or it could insert the medium after another's eject.
	answer := own.Target.Attempt
	if gaveUp := string(answer.ID) == a.ID && answer.Outcome == lease.Unconfirmed; f.unusable(*own) != nil && (gaveUp || instance(own) != a.Instance) {
		return cmp.Or(f.standIn(a), own)
	}
	return own
}

func (f *Facts) standIn(a v1alpha1.Attempt) *binding.Fencer {
	for _, by := range f.usableFencers() {
		if by.Name != a.Fencer && !by.Target.NoMedia && by.Agent.Report.Knows(lease.FenceEject) {
			return &by
		}
	}
	return nil
}

// mayBootLate says that the attempt's own fencer has not said that it sends nothing more.
func (f *Facts) mayBootLate(a v1alpha1.Attempt) bool {
	own := f.fencer(a.Fencer)
	return own == nil || own.Target != nil && (string(own.Target.Attempt.ID) != a.ID || own.Target.Attempt.Outcome == lease.Running)
}

// awaitLateBoot is for a medium that another fencer has ejected. The first one may
// only be frozen, and may yet restart the server, so it still owes its word on that.
func (f *Facts) awaitLateBoot(a v1alpha1.Attempt) binding.Step {
	open := slices.Clone(f.fencing().Open)
	open[slices.IndexFunc(open, func(other v1alpha1.Attempt) bool { return other.ID == a.ID })].Action = v1alpha1.ActionPowerCycle
	return setFencing(open, f.fencing().Last)
}
