package lifecycle

import (
	"cmp"
	"fmt"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Causes is a set of reasons to clean a host.
type Causes uint8

// The causes.
const (
	MachineDeleted Causes = 1 << iota
	// HostRetired is 'host retire'. With --force it cleans only a host that proves to be alive.
	HostRetired
	// Releasing says that another cause was recorded on the Host, which never lapses. Only two steps
	// record it: nextLeaving once the Node is drained, and nextForCleanRequest below.
	Releasing
	CleanRequested
)

// CleaningCauses has every reason for which a host is cleaned. Two guards come
// before it: unmeantDeletion for a deletion, and CleanRefusal for a request.
func (f *Facts) CleaningCauses() (c Causes) {
	if m := f.Tenant(); m != nil && (m.Deleting || m.OwnerDeleting) {
		c |= MachineDeleted
	}
	if f.Retiring() {
		c |= HostRetired
	}
	if f.Stage() == v1alpha1.StageReleasing {
		c |= Releasing
	}
	if f.Host != nil && f.Host.Spec.Request != nil && f.Host.Spec.Request.Action.Cleans() {
		c |= CleanRequested
	}
	return c
}

// Leaving says that somebody has ordered the binding's end.
func (f *Facts) Leaving() bool { return f.CleaningCauses()&^CleanRequested != 0 }

// leavingAnyway is Leaving, whatever becomes of the Machine.
func (f *Facts) leavingAnyway() bool { return f.CleaningCauses()&(HostRetired|Releasing) != 0 }

// DeletionMeant says that the Machine is deleted, and that no uninstall or restore casts doubt on that.
func (f *Facts) DeletionMeant() bool {
	return f.CleaningCauses()&MachineDeleted != 0 && f.Tenant().Finalized && !f.MachinesUninstalling && !f.disowned() && !f.contradicted()
}

// unmeantDeletion tells a deletion that somebody meant from one that came with a
// namespace, a CRD or a restore. The latter orders nothing.
func unmeantDeletion(f *Facts) (binding.Step, bool) {
	if f.HostDeleting() {
		if f.Stale(binding.HostScope | binding.HostObject) {
			return f.Read(binding.HostScope | binding.HostObject), true
		}
		if f.HostsUninstalling {
			return binding.Step{Action: binding.RemoveHostFinalizer}, true
		}
	}
	// Once the Host is Releasing, the order stands.
	if m := f.Tenant(); m != nil && (m.Deleting || m.DeletedAlone || m.OwnerDeleting && m.Origin != binding.Native) && f.Stage() != v1alpha1.StageReleasing {
		if f.Stale(binding.MachineScope | binding.MachineObject) {
			return f.Read(binding.MachineScope | binding.MachineObject), true
		}
		switch {
		case !f.MachinesUninstalling && (!f.disowned() || m.DeletedAlone || f.Retiring()):
		case f.MachinesUninstalling && m.Finalized && !m.Deleting && !m.DeletedAlone: // Cluster API may need a dead host's drain skipped
		case !m.Finalized, !m.Deleting && !m.DeletedAlone:
			return binding.Step{}, true
		case f.MachinesUninstalling:
			return binding.Step{Action: binding.RemoveMachineFinalizer}, true
		default:
			return binding.Step{Action: binding.RemoveMachineFinalizer, Event: &binding.Event{Warning: true, Reason: "RestoredWithoutOwner", Message: "Machine " + m.Ref.Name +
				" was restored, and deleted before all its owners were there by the UIDs that it has. Its host is untouched. Restore it and its owners again without metadata.ownerReferences"}}, true
		}
	}
	return binding.Step{}, false
}

// deprovision is the order for a Host that is Releasing.
func (f *Facts) deprovision(meanwhile *binding.Condition) binding.Step {
	o := lease.DeprovisionOrder{Binding: lease.BindingID(f.BindingID()), KeepFor: f.KeptFor().Stored(f.Key.Namespace), StoreLog: f.neverJoined()}
	return f.Send(o, binding.HostObject, meanwhile)
}

// nextForCleanRequest serves 'host clean'.
func nextForCleanRequest(f *Facts) (binding.Step, bool) {
	if f.CleaningCauses()&CleanRequested == 0 {
		return binding.Step{}, false
	}
	req, s, a := f.Host.Spec.Request, f.CleanStatus(), f.Answer()
	taken := a != nil && a.Outcome != lease.Refused && req.BindingID == f.BindingID()
	switch {
	// Releasing is an order that never lapses, so it waits for the agent to take this one.
	case taken && f.Binding() != nil && f.Stage() != v1alpha1.StageReleasing && f.Tenant() == nil:
		return f.advance(v1alpha1.StageReleasing), true
	case binding.RequestClosed(s.State):
		step := f.Close(s)
		if a != nil && a.Outcome == lease.Done {
			step.Journal, step.Fencing = f.Agent.Report.Journal, f.Power.AfterCleaning
		}
		return step, true
	case s.State == v1alpha1.RequestRunning, !f.CanTakeRequest(), f.UnlistedCluster != "": // a Node there would refuse it
		return binding.Step{}, false
	}
	o := lease.CleanOrder{OneShot: f.OneShot()}
	if req.Action == v1alpha1.ActionCleanKeepingData {
		if o.KeepFor = f.dataToKeep(); o.Verb() != lease.CleanKeeping {
			return binding.Step{}, false // it would wipe
		}
	}
	return f.Send(o, binding.RequestEvidence, f.RequestWait(f.Awaits())), true
}

// CleanStatus returns how the Host's request stands. It is one to clean.
func (f *Facts) CleanStatus() *v1alpha1.RequestStatus {
	return f.RequestStatus(cmp.Or(f.Misdated(), f.CleanRefusal(), f.keepDataRefusal(), f.Misaddressed()))
}

// keepDataRefusal waits for the agent, which knows best what it keeps.
func (f *Facts) keepDataRefusal() string {
	switch r := f.Agent.Report; {
	case r == nil, f.Host.Spec.Request.Action != v1alpha1.ActionCleanKeepingData:
	case f.dataToKeep() == "":
		return "The host keeps no pool's data, and its next Machine could be anybody's. To wipe its clean.wipeDisks too, run " + f.HostCommand("clean")
	case !r.Knows(lease.CleanKeeping):
		return "This host's agent would not spare the data. Upgrade it, and ask again"
	}
	return ""
}

// CleanRefusal says why the host must not be cleaned, or returns "".
func (f *Facts) CleanRefusal() string {
	inUse := func(m *binding.Machine) string {
		return fmt.Sprintf("Host %s is in use by Machine %s. To release it, run %s", f.Key.Name, m.Ref.Name, m.DeleteCommand())
	}
	releasing := f.Stage() == v1alpha1.StageReleasing
	if m := f.Tenant(); m != nil && !releasing {
		return inUse(m)
	}
	for _, m := range f.OtherMachines {
		if m.Failure == nil && !m.Deleting {
			return inUse(m)
		}
	}
	// A released binding's own Node is drained, and may be why cleaning failed.
	n := f.NodeElsewhere
	if f.Node != nil && (!releasing || !f.OwnsNode()) {
		n = f.Node
	}
	if n != nil && n.Ready {
		return fmt.Sprintf("Host %s is in use by Node %s, which is Ready. Drain it and run %s first", f.Key.Name, n.Name, n.Command("delete"))
	}
	if f.NodesDown != nil && !releasing {
		return fmt.Sprintf("Host %s may be in use by a Node: %v. Mend that, or wait until its Cluster is gone; or make sure that the host is off and run %s", f.Key.Name, f.NodesDown, f.ForceCommand())
	}
	return ""
}
