package lifecycle

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// nextWithoutHost serves a Machine that waits for a Host, or has lost its own.
func nextWithoutHost(f *Facts) binding.Step {
	m := f.Machine
	switch {
	case m == nil, m.Deleting && !m.Finalized, !f.Leaving() && m.Failure != nil:
		return binding.Step{}
	case m.Host != "" && f.Stale(binding.HostObject):
		return f.Read(binding.HostObject)
	case m.Deleting && f.BindingID() == "":
		return releaseMachine(f, m)
	case m.Guarded && m.OwnerDeleting && f.disputeWait() != nil:
		return binding.WaitFor(f.disputeWait())
	case m.OwnerDeleting && !m.Deleting:
		return awaitOwnerDrain(f, m)
	case f.CopyOf != "":
		return fail(v1alpha1.ReasonInvalidConfiguration,
			"metadata.annotations: this Machine carries the binding of %s. Delete it, and make copies without the hostlease.io annotations", f.CopyOf)
	case m.Host == "" && hadHost(m):
		return fail(v1alpha1.ReasonInvalidConfiguration,
			"metadata.annotations: this Machine has had a host, but its hostlease.io annotations are gone, as after 'kubectl replace'. "+
				"A Machine never gets a second host, so delete this one; its Host then says how to release the server")
	case m.Host == "":
		return nextWaiting(f, m)
	case m.Adopted != nil && m.ProviderID == "" && !m.MayHaveOrdered():
		return nextHalfAdopted(f, m)
	case m.Deleting:
		return nextOrphanLeaving(f, m)
	}
	return nextOrphan(f)
}

func nextWaiting(f *Facts, m *binding.Machine) binding.Step {
	if step, ok := needsBootstrap(m); ok {
		return step
	}
	return binding.WaitFor(f.NoHost)
}

// nextHalfAdopted has no claim on the Node yet.
func nextHalfAdopted(f *Facts, m *binding.Machine) binding.Step {
	if m.Deleting {
		return releaseMachine(f, m)
	}
	return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonHostMissing,
		"The adoption is not complete. Repeat 'hostlease-coordinator adopt %s --namespace %s' with the flags that it had, or delete this Machine, which touches no Node",
		f.Key.Name, f.Key.Namespace))
}

// nextOrphan leaves a running Node alone: its Host may be on its way back from a
// backup.
func nextOrphan(f *Facts) binding.Step {
	if f.ClockRanOut() {
		if f.Stale(binding.HostScope | binding.NodeObject) {
			return f.Read(binding.HostScope | binding.NodeObject)
		}
		if !f.HostsUninstalling {
			return fail(v1alpha1.ReasonHostLost,
				"Host %s is missing and its kubelet was silent for %s. A Machine never gets a second host, so delete this one", f.Key.Name, f.LostTimeout)
		}
	}
	c := binding.False(v1alpha1.Provisioned, v1alpha1.ReasonHostMissing,
		"Host %s is missing, or has no record of this Machine. Restore it; or create it anew while its agent runs, and approve its key", f.Key.Name)
	if f.Machine.HealthChecks.Ours() {
		c.Message += ". Until then its maintenance holds the health checks off; to give the server up, run " + f.Machine.DeleteCommand()
	}
	return binding.WaitFor(c)
}

// hostMovedOn says that the host has gone on to another binding, so that its Node
// tells nothing of this Machine, which came back from a backup.
func (f *Facts) hostMovedOn() bool {
	return f.Host == nil && f.Node != nil && binding.HostOf(f.Node.ProviderID) != "" && !f.OwnsNode()
}

// Waiting says that the Machine lacks nothing but a host.
func Waiting(m *binding.Machine) bool {
	_, stopped := needsBootstrap(m)
	return m.Host == "" && !hadHost(m) && !m.Deleting && !m.OwnerDeleting && !m.Paused && m.Unread == binding.Unread{} && m.Failure == nil && !stopped
}

// hadHost finds the traces of a binding whose annotations were edited away.
func hadHost(m *binding.Machine) bool {
	return binding.HostOf(m.ProviderID) != "" || m.LinkedNode != nil || m.HasAddresses || m.Adopted != nil
}
