package lifecycle

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Quarantine says why the host stays untouched until an operator cleans it.
func (f *Facts) Quarantine() *binding.Condition {
	r := f.Agent.Report
	if r == nil || f.CleanRunning() {
		return nil
	}
	because := func(reason v1alpha1.Reason, cause string) *binding.Condition {
		if pool := f.dataToKeep(); pool != "" {
			return binding.False(v1alpha1.Available, reason, "%s. Once the cause is mended, run %s. Without --keep-data, that also wipes the data that it keeps for %s",
				cause, f.KeepDataCommand(), binding.Quote(string(pool)))
		}
		return binding.False(v1alpha1.Available, reason, "%s. Once nothing on the host is needed and the cause is mended, run %s", cause, f.HostCommand("clean"))
	}
	switch {
	case r.State == lease.JournalDamaged:
		return because(v1alpha1.ReasonJournalDamaged, "The agent cannot read its journal: "+binding.Quote(r.Message))
	case r.State == lease.CleaningFailed:
		return because(v1alpha1.ReasonCleaningFailed, "Cleaning host "+f.Key.Name+" failed: "+binding.Quote(r.Message))
	case f.Host.Spec.JournalID != "" && f.Report() == nil:
		return because(v1alpha1.ReasonJournalChanged, "The agent has another journal than before, so it has lost its state or runs on another server")
	case r.Binding != "" && string(r.Binding) != f.BindingID() && r.State != lease.Deprovisioning:
		cause := "The host works for binding " + binding.Quote(string(r.Binding)) + ", which its Host does not have"
		if f.Adoptable() {
			cause += ". To keep its Node, restore its Machine or run " + f.AdoptCommand()
		}
		return because(v1alpha1.ReasonUnknownBinding, cause)
	case f.heldBack() != "":
		return because(v1alpha1.ReasonRepeatedFailures, f.heldBack())
	}
	return nil
}

// Adoptable says that the host runs for a binding that Kubernetes has forgotten.
func (f *Facts) Adoptable() bool {
	r := f.Report()
	return r != nil && r.State == lease.Provisioned && f.Binding() == nil
}
