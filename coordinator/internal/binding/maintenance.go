package binding

import (
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// ResumeLimit is how long health checks stay off after a maintenance, for a Node that does not come back.
const ResumeLimit = time.Hour

// HoldValue marks another project's annotation as set for a maintenance. One with any other value is a user's, and stays.
const HoldValue = "hostlease-maintenance"

// HealthChecks says whether a Machine's health checks may act on it.
type HealthChecks uint8

// The states.
const (
	ChecksActive HealthChecks = iota
	// ChecksPausing follows the step HoldMachine, until that has taken effect.
	ChecksPausing
	// ChecksHeldLate says that a check has asked for the Machine's deletion before the hold. HoldMachine takes that back.
	ChecksHeldLate
	ChecksHeld
	// ChecksHeldByAnother needs no step of ours, and is not ours to undo.
	ChecksHeldByAnother
)

// Ours says that the step ReleaseMachine has something to undo.
func (c HealthChecks) Ours() bool {
	return c == ChecksPausing || c == ChecksHeldLate || c == ChecksHeld
}

// InMaintenance says that the Host has spec.maintenance.
func (f *HostFacts) InMaintenance() bool { return f.Host != nil && f.Host.Spec.Maintenance != nil }

// MaintenanceWait is the condition Available of a Host in maintenance.
func (f *HostFacts) MaintenanceWait() *Condition {
	return False(v1alpha1.Available, v1alpha1.ReasonMaintenance, "The Host is in maintenance: %s. To end that, run %s", Quote(f.Host.Spec.Maintenance.Reason), f.HostCommand("resume"))
}
