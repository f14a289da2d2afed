// Package status decides what a Host and a Machine show.
package status

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
	"github.com/hostlease/hostlease/lease"
)

// Facts is what the other deciders know. A status decides nothing: it words their conclusions.
type Facts struct {
	*lifecycle.Facts
	Powering   *power.Facts
	Scheduling *scheduling.Facts
	// Step is set while a step lasts long.
	Step *v1alpha1.RunningStep
}

// OfHost returns the Host's status. wait is the last step's.
func OfHost(f *Facts, wait *binding.Condition) v1alpha1.HostStatus {
	s := *f.Host.Status.DeepCopy()
	s.LastRequest, s.PendingKeys = f.lastRequest(), f.Admission.Pending
	if f.BrieflyAway && !f.Leaving() && !f.HostDeleting() && f.Powering.Remediated() == nil && meta.IsStatusConditionTrue(s.Conditions, string(v1alpha1.AgentConnected)) {
		return s
	}
	if f.Powering.FencersBrieflyAway && f.Agent.Report == nil && !f.Leaving() && !f.HostDeleting() && f.Powering.Remediated() == nil && s.Phase == v1alpha1.PhaseOff {
		return s
	}
	unavailable := f.Scheduling.Unavailable()
	s.Phase, s.Step = phase(f, unavailable), f.Step
	s.Power, s.PendingBoards, s.ForeignBoards = f.Powering.Power(), f.Powering.PendingBoards(), f.Powering.ForeignBoards()
	if r := f.Agent.Report; r != nil {
		s.AgentVersion, s.Addresses, s.Inventory = r.AgentVersion, r.Addresses, inventory(r.Inventory)
		if r.Inventory.FirmwarePartial {
			keepFirmware(s.Inventory, f.Host.Status.Inventory)
		}
		if s.GateURLs = nil; r.Gates != nil {
			s.GateURLs = r.Gates.URLs
		}
		if !r.CertificateExpires.IsZero() {
			s.CertificateExpires = new(metav1.NewTime(r.CertificateExpires))
		}
		// A write for each step would cost more than it tells.
		if r.State != lease.Provisioning && r.State != lease.Deprovisioning {
			s.Steps = steps(r.Timings)
		}
		s.BMC = v1alpha1.BMC{Manufacturer: r.BMC.Manufacturer, Model: r.BMC.Model, Serial: r.BMC.Serial, UUID: r.BMC.UUID, Health: r.BMC.Health}
	}
	known := LastKnown(f)
	known.Identity.MachineID = s.Identity.MachineID
	s.Identity, s.KeptFor, s.Offer, s.UnknownBindingID = known.Identity, string(f.keptFor()), f.Scheduling.Offer(), ""
	if r := f.Report(); r != nil {
		s.Identity.MachineID, s.Cleaning, s.Leftovers = r.MachineID, v1alpha1.Cleaning(r.Cleaning), r.Leftovers
		s.Erasure = erasure(r.Erasure)
	}
	if f.Adoptable() {
		s.UnknownBindingID = string(f.Report().Binding)
	}

	if wait != nil && wait.Reason == v1alpha1.ReasonMachineMissing && unavailable.Reason == v1alpha1.ReasonBound {
		unavailable.Message += ", which is gone. It waits for an operator: see the condition Provisioned"
	}
	wanted := []binding.Condition{f.agentCondition(), *cmp.Or(unavailable, f.available()), f.Powering.Fenceable()}
	if before := f.Shown(v1alpha1.Fenceable); f.Powering.FencersBrieflyAway && before != nil {
		wanted[2] = *before
	}
	for _, c := range []*binding.Condition{f.bmcCondition(), f.BIOSCondition(), f.kept(), f.Powering.Remediated(), f.Unreadable(), f.MaintenanceCondition(s.Power)} {
		if c != nil {
			wanted = append(wanted, *c)
		}
	}
	if f.Binding() != nil {
		wanted = append(wanted, f.progress(wait)...)
	} else if wait != nil && wait.Type == v1alpha1.Released {
		wanted = append(wanted, *wait)
	}
	if c := f.DeletionWait(); c != nil && !slices.ContainsFunc(wanted, func(other binding.Condition) bool { return other.Type == c.Type }) {
		wanted = append(wanted, *c)
	}
	s.Conditions = nil
	for _, c := range f.withStep(wanted) {
		next := metav1.Condition{
			Type: string(c.Type), Status: metav1.ConditionFalse, Reason: string(c.Reason), Message: c.Message,
			LastTransitionTime: metav1.NewTime(f.Now),
		}
		if c.True {
			next.Status = metav1.ConditionTrue
		}
		if old := meta.FindStatusCondition(f.Host.Status.Conditions, next.Type); old != nil && old.Status == next.Status {
			next.LastTransitionTime = old.LastTransitionTime
		}
		s.Conditions = append(s.Conditions, next)
	}
	return s
}

func phase(f *Facts, unavailable *binding.Condition) v1alpha1.Phase {
	if f.Installation().Running() {
		return v1alpha1.PhaseInstalling
	}
	if f.Quarantine() != nil {
		return v1alpha1.PhaseQuarantined
	}
	switch m := f.Tenant(); {
	case len(f.Admission.Pending) > 0, f.Powering.BoardAwaitsApproval():
		return v1alpha1.PhasePending
	case f.Power.Off:
		return v1alpha1.PhaseOff
	case f.Stage() == v1alpha1.StageReleasing && f.Agent.Report == nil && (f.GivenUp() || m == nil || !m.Finalized):
		return v1alpha1.PhaseLost
	case f.Stage() == v1alpha1.StageReleasing:
		return v1alpha1.PhaseDeprovisioning
	case f.InMaintenance() || f.Resuming():
		return v1alpha1.PhaseMaintenance
	case f.Binding() != nil && (m != nil && m.Failure != nil && !f.Retiring() || f.Reports(lease.ProvisioningFailed)):
		return v1alpha1.PhaseFailed
	case f.Binding() != nil && f.unreachable():
		return v1alpha1.PhaseUnreachable
	case f.Binding() != nil && f.Provisioned():
		return v1alpha1.PhaseProvisioned
	case f.Binding() != nil:
		return v1alpha1.PhaseProvisioning
	case unavailable == nil:
		return v1alpha1.PhaseAvailable
	}
	switch unavailable.Reason {
	case v1alpha1.ReasonInUse, v1alpha1.ReasonNodeExists, v1alpha1.ReasonMachineExists:
		return v1alpha1.PhaseInUse
	case v1alpha1.ReasonCleaning:
		return v1alpha1.PhaseDeprovisioning
	case v1alpha1.ReasonCordoned, v1alpha1.ReasonPaused, v1alpha1.ReasonRequestPending:
		return v1alpha1.PhaseAvailable
	default:
		return v1alpha1.PhaseEnrolled
	}
}

// unreachable says that nothing shows a bound host to be running.
func (f *Facts) unreachable() bool {
	switch {
	case f.Powering.Power() == v1alpha1.PowerOffUnconfirmed:
		return true
	case f.Etcd != nil: // which says nothing new of the host
		return f.Host.Status.Phase == v1alpha1.PhaseUnreachable
	}
	return f.Agent.Report == nil && (f.ReinstallProgress() == "" || f.ReinstallHung)
}

func steps(timings []lease.Timing) (out []v1alpha1.StepTiming) {
	for _, t := range timings {
		out = append(out, v1alpha1.StepTiming{Name: t.Step, Duration: metav1.Duration{Duration: t.Duration.Round(time.Millisecond)}})
	}
	return out
}

func inventory(in lease.Inventory) *v1alpha1.Inventory {
	bytes := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }
	out := &v1alpha1.Inventory{
		Architecture: in.Architecture, CPUModel: in.CPUModel, CPUs: in.CPUs, Memory: bytes(in.MemoryBytes),
		OS: in.OS, Kernel: in.Kernel, SecureBoot: in.SecureBoot,
		Manufacturer: in.Manufacturer, Model: in.Model, Serial: in.Serial, UUID: in.UUID,
	}
	for _, d := range in.Disks {
		out.Disks = append(out.Disks, v1alpha1.Disk{Name: d.Name, Size: bytes(d.SizeBytes), Model: d.Model, Serial: d.Serial, Rotational: d.Rotational})
	}
	for _, n := range in.NICs {
		out.NICs = append(out.NICs, v1alpha1.NIC(n))
	}
	for _, a := range in.Accelerators {
		out.Accelerators = append(out.Accelerators, v1alpha1.Accelerator(a))
	}
	for _, firmware := range in.Firmware {
		out.Firmware = append(out.Firmware, v1alpha1.Firmware(firmware))
	}
	if in.EphemeralBytes > 0 {
		out.EphemeralStorage = new(bytes(in.EphemeralBytes))
	}
	return out
}

func (f *Facts) lastRequest() *v1alpha1.RequestStatus {
	switch req := f.Host.Spec.Request; {
	case req == nil:
		return f.Host.Status.LastRequest
	case req.Action.Cleans():
		return f.CleanStatus()
	}
	return f.Powering.RequestStatus()
}

// keptFor names the pool whose data the host holds, as a Host stores and shows it.
func (f *Facts) keptFor() lease.Pool { return f.HoldsDataOf().Stored(f.Key.Namespace) }

// LastKnown returns what the host last said of itself, under its pinned journal.
func LastKnown(f *Facts) v1alpha1.LastKnown {
	known := f.Recorded()
	if r := f.Report(); r != nil {
		known.Identity = v1alpha1.Identity{UUID: r.Server.UUID, Serial: r.Server.Serial, BoardSerial: r.Server.BoardSerial}
		known.WipeDisks, known.SecureErase = r.Cleaning.WipeDisks, r.Erasure.Secure
		if f.KeptDataUnproven() {
			known.Offer = nil // which would say that its disks are wiped
			return known
		}
		known.KeptFor = string(f.keptFor())
	}
	// These outlast a binding, which saves writes.
	if f.Binding() == nil {
		known.Offer = f.Scheduling.Offer()
		// Only a release changes the tenant, since this report may be older than the last one.
		known.LastTenant = cmp.Or(known.LastTenant, f.StoredTenant(f.LastTenant()))
	}
	return known
}
