package lifecycle

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// First returns the steps that go before any change of power: what is paused,
// uninstalled or restored, or has no Host, gets no further.
func (f *Facts) First() (binding.Step, bool) {
	if step, ok := recordHeard(f); ok || f.Paused() {
		return step, true
	}
	for _, next := range [...]func(*Facts) (binding.Step, bool){notGranted, shieldNode, unmeantDeletion, initialize, unholdFailed} {
		if step, ok := next(f); ok {
			return step, true
		}
	}
	if f.Host == nil {
		return nextWithoutHost(f), true
	}
	if r := f.Agent.Report; r != nil && r.Journal != "" && f.Host.Spec.JournalID == "" {
		return binding.Step{Action: binding.PinJournal, Journal: r.Journal}, true
	}
	return binding.Step{}, false
}

// Next returns the next step for a Host that First has let pass.
func (f *Facts) Next() binding.Step {
	for _, next := range [...]func(*Facts) (binding.Step, bool){nextForCleanRequest, nextDeletion, nextHold} {
		if step, ok := next(f); ok {
			return step
		}
	}
	switch {
	case f.Power.Evacuation != nil:
		return *f.Power.Evacuation
	case f.Binding() == nil:
		return nextUnbound(f)
	case !f.HostDeleting() && !slices.Contains(f.Host.Finalizers, v1alpha1.HostFinalizer):
		return f.advance(f.Stage())
	case f.Stage() == v1alpha1.StageReserved:
		return nextReserved(f)
	case f.Stage() == v1alpha1.StageBound:
		return drainMeanwhile(f, nextBound(f))
	}
	return nextReleasing(f)
}

func (f *Facts) advance(to v1alpha1.Stage) binding.Step {
	b := *f.Binding()
	b.KeepFor, b.Stage = string(f.keepFor(b).Stored(f.Key.Namespace)), to
	return binding.Step{Action: binding.SetBinding, Binding: &b}
}

func fail(reason v1alpha1.Reason, format string, args ...any) binding.Step {
	c := binding.False(v1alpha1.Provisioned, reason, format, args...)
	return binding.Step{Action: binding.UpdateMachineStatus, Failure: c, Event: &binding.Event{Warning: true, Reason: string(reason), Message: c.Message}}
}
