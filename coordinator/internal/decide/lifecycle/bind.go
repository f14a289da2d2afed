package lifecycle

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// nextUnbound gives a Host that was recreated its binding back, when a Machine
// and the agent's journal both vouch for it. A free host has to show that its claim is current.
func nextUnbound(f *Facts) binding.Step {
	if f.HostDeleting() {
		return f.releaseHost()
	}
	if id := f.Challenge(); id != "" && f.Report().Knows(lease.Challenge) && f.Etcd == nil && f.Host.Spec.Request == nil {
		return f.Send(lease.ChallengeOrder{Request: id}, binding.HostObject, nil)
	}
	r := f.Report()
	if r == nil || r.State != lease.Provisioning && r.State != lease.Provisioned || f.Released(r.Binding) {
		return binding.Step{}
	}
	for _, m := range f.OtherMachines {
		if m.BindingID == string(r.Binding) && m.Failure == nil && m.Ref.ID != "" && !m.Paused && f.mayRestore(m) {
			b := &v1alpha1.Binding{ID: m.BindingID, Stage: v1alpha1.StageBound, Machine: m.Ref.Stored(f.Key.Namespace), Cluster: m.Cluster, Node: m.Adopted}
			b.KeepFor = string(nextPool(m, f.HoldsDataOf()).Stored(f.Key.Namespace))
			if m.Image != nil && r.State == lease.Provisioning {
				b.EraseSeconds = int64(assumedErase.Seconds())
			}
			return binding.Step{
				Action:  binding.SetBinding,
				Binding: b,
				Event:   &binding.Event{Reason: "BindingRestored", Message: "The agent and Machine " + m.Ref.Name + " agree on binding " + m.BindingID},
			}
		}
	}
	return binding.Step{}
}

// nextReserved finishes or abandons a half-made binding. Nothing has been
// ordered yet, so this is the only stage that a missing Machine ends.
func nextReserved(f *Facts) binding.Step {
	m := f.Tenant()
	if m == nil || m.Host == "" && (f.Retiring() || m.Deleting) {
		if f.Stale(binding.MachineObject) {
			return f.Read(binding.MachineObject)
		}
		return binding.Step{Action: binding.SetBinding}
	}
	if f.Binding().Provisional {
		return nextProvisional(f)
	}
	if m.Host == "" {
		return binding.Step{Action: binding.CommitMachine}
	}
	if f.Leaving() {
		return nextLeaving(f)
	}
	if c := cmp.Or(f.StillNamed(), f.clusterWait(), f.Power.Open); c != nil {
		c.Type = v1alpha1.Provisioned
		return binding.WaitFor(c)
	}
	if f.CommitUnseen {
		return binding.Step{}
	}
	// A Host that was made anew has had no second look for its last tenant's Node.
	if f.Stale(binding.NodeObject) {
		return f.Read(binding.NodeObject)
	}
	return f.advance(v1alpha1.StageBound)
}

// StillNamed keeps a host from a new tenant while an old one could still act on
// its name: Cluster API deletes Nodes by name alone.
func (f *Facts) StillNamed() *binding.Condition {
	if len(f.OtherMachines) > 0 {
		other := f.OtherMachines[0].Ref
		return binding.False(v1alpha1.Available, v1alpha1.ReasonMachineExists,
			"Machine %s still names host %s. If it is no longer wanted, run %s", other.Name, f.Key.Name, f.OtherMachines[0].DeleteCommand())
	}
	n := f.NodeElsewhere
	if f.Node != nil && !f.OwnsNode() {
		n = f.Node
	}
	if n != nil && (n.ProviderID == "" || n.ProviderID != f.ProviderID()) {
		return binding.False(v1alpha1.Available, v1alpha1.ReasonNodeExists,
			"Node %s still names host %s. If it is no longer wanted, run %s", n.Name, f.Key.Name, n.Command("delete"))
	}
	if f.UnlistedCluster != "" {
		return binding.False(v1alpha1.Available, v1alpha1.ReasonClusterUnreachable,
			"Waiting for the first listing of the Nodes of Cluster %s, since one may name host %s", f.UnlistedCluster, f.Key.Name)
	}
	return nil
}
