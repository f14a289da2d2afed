package lifecycle

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Deleting a Host orders nothing: a prune looks just the same.

// Unheard says that a bound Host is deleted, and its server has given no sign of life since.
func (f *Facts) Unheard() bool {
	return f.HostDeleting() && f.DeletionMode() == "" && f.Binding() != nil && !f.Leaving()
}

// Listening says that the caller must listen for a sign of life, and set Heard.
// One also takes back an operator's word that the server is off, or a later outage would pass for that.
func (f *Facts) Listening() bool {
	doubted := f.Forced() && f.Binding() != nil && !f.vouchedFor() && !f.Cleaned() && !f.Reports(lease.CleaningFailed)
	return (f.Unheard() || doubted) && !f.HostPaused()
}

// recordHeard goes on while the Machine is paused, since it changes nothing but the Host.
func recordHeard(f *Facts) (binding.Step, bool) {
	switch silenceExpected := (f.InMaintenance() || f.Resuming()) && !f.Forced(); {
	case !f.Heard && !silenceExpected || !f.Listening():
		return binding.Step{}, false
	case f.Forced():
		return binding.Step{Action: binding.SetDeletionMode, Mode: v1alpha1.DeletionRetire, Event: &binding.Event{Warning: true, Reason: "NotOff",
			Message: "Host " + f.Key.Name + " was retired by force, but it is running. It is drained and cleaned as without --force"}}, true
	}
	return binding.Step{Action: binding.SetDeletionMode, Mode: v1alpha1.DeletionWait, Event: &binding.Event{Warning: true, Reason: string(v1alpha1.ReasonMachineInUse), Message: f.inUseWait().Message}}, true
}

// nextDeletion lets a dead server's Host go. That skips
// the stage Releasing, which would clean the server if it came back.
func nextDeletion(f *Facts) (binding.Step, bool) {
	switch m := f.Tenant(); {
	case !f.Unheard():
		return binding.Step{}, false
	case f.Stage() == v1alpha1.StageReserved && (m == nil || m.Host == ""): // that ends or is committed by itself
		return binding.Step{}, false
	case !f.ClockRanOut() && !f.Power.SeenOff:
		return binding.Step{}, false
	case f.Stale(f.confirmLost()):
		return f.Read(f.confirmLost()), true
	case !f.GivenUp():
		return binding.Step{}, false
	case f.Stateful != "" && f.RunsNode() && !f.Lost: // the taint detaches no volume without the Node
		return binding.Step{}, true
	case m != nil && m.Failure == nil:
		return f.failHostDeleted(), true
	}
	if step, ok := removeNode(f); ok {
		return step, true
	}
	return f.releaseHost(), true
}

func (f *Facts) failHostDeleted() binding.Step {
	return fail(v1alpha1.ReasonHostDeleted, "Host %s was deleted. A Machine never gets a second host, so delete this one", f.Key.Name)
}

// releaseHost waits for the fencers: a Host that is made anew would not know of their orders.
func (f *Facts) releaseHost() binding.Step {
	if s := f.Host.Spec.Fencing; s != nil && len(s.Open) > 0 && !f.Forced() {
		return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonFencingOpen,
			"Fencer %s has yet to close an order to power this host. Bring its agent back; or make sure that it is stopped, and run %s",
			s.Open[0].Fencer, f.ForceCommand()))
	}
	switch erases := f.eraseID() != ""; {
	// An erase or a revoked key silences the agent. With its report, a bound host would lose
	// the proof that it is clean, and could be fenced.
	case f.Binding() != nil && f.Cleaned() && (erases || f.Retiring()):
		return binding.Step{Action: binding.SetBinding, Tenant: f.tenantAfterRelease()}
	case f.Binding() == nil && erases:
		return nextErase(f)
	}
	return binding.Step{Action: binding.RemoveHostFinalizer, Revoke: f.Retiring(), Event: f.unfenced()}
}

// DeletionWithoutMachines is for a deleted Host whose Machine cannot be read, for the
// given cause. Only an operator's word lets it go.
func (f *Facts) DeletionWithoutMachines(cause error) binding.Step {
	if f.vouchedFor() && !f.Paused() {
		return f.releaseHost()
	}
	return binding.WaitFor(binding.False(v1alpha1.Released, v1alpha1.ReasonClusterUnreachable,
		"The Host's Machine is out of sight: %v. Mend that; or make sure that the host is off and run %s", cause, f.ForceCommand()))
}

// DeletionWait is for the Host alone. On a Machine, a health check could act on it.
func (f *Facts) DeletionWait() *binding.Condition {
	switch {
	case !f.HostDeleting() || f.Binding() == nil || f.Leaving():
		return nil
	case !f.Unheard():
		return f.inUseWait()
	case f.Paused():
		c := f.PauseWait(v1alpha1.Released)
		c.Message += ". To take the deletion back, run " + f.HostCommand("keep")
		return c
	case f.Etcd != nil:
		return f.EtcdDown(v1alpha1.Released)
	case f.Power.SeenOff:
		return binding.False(v1alpha1.Released, v1alpha1.ReasonDraining, "The host is off. Waiting for up to %s for Kubernetes to move its Pods and volumes", f.LostTimeout)
	case f.NodesDown == nil && (!f.AgentSilent() || !f.KubeletSilent()):
		return binding.False(v1alpha1.Released, v1alpha1.ReasonHostSilent,
			"Listening for the agent and the kubelet. If either is alive, nothing changes. To take the deletion back, run %s; if the host is dead, make sure that the host is off and run %s",
			f.HostCommand("keep"), f.ForceCommand())
	}
	c := cmp.Or(f.silenceWait(), binding.False(v1alpha1.Released, v1alpha1.ReasonFencingOpen, "Waiting for a fencer's word on the host's power"))
	c.Type = v1alpha1.Released
	c.Message += ". To take the deletion back, run " + f.HostCommand("keep")
	return c
}

func (f *Facts) inUseWait() *binding.Condition {
	goes := "The Host goes when its Machine is deleted: run "
	if m := f.Tenant(); m != nil {
		goes += m.DeleteCommand()
	} else {
		goes = "Machine " + f.Binding().Machine.Name + " is missing, but its workload may run. To drain and clean the host, run " + f.HostCommand("retire")
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonMachineInUse,
		"Host %s is deleted but in use, so nothing changes on it. To take the deletion back, run %s. %s", f.Key.Name, f.HostCommand("keep"), goes)
}

// DeletedAloneWait is for a HostleaseMachine that is deleted while its Machine lives.
func (f *Facts) DeletedAloneWait() *binding.Condition {
	m := f.Tenant()
	if m == nil || !m.DeletedAlone {
		return nil
	}
	return binding.False(v1alpha1.Released, v1alpha1.ReasonMachineInUse,
		"HostleaseMachine %s is deleted but its Machine lives, so nothing changes on host %s. It goes with the Machine: run %s", m.Ref.Name, f.Key.Name, m.DeleteCommand())
}

// Terminating says that an object waits with our finalizer, and no watch would
// tell of an uninstall that comes later.
func (f *Facts) Terminating() bool { return f.HostDeleting() || f.DeletedAloneWait() != nil }

// Stranded says that a deleted Host may run a workload, and has no Machine to tell of its cluster.
func (f *Facts) Stranded() bool {
	return f.HostDeleting() && f.Stage() == v1alpha1.StageBound && f.Machine == nil
}
