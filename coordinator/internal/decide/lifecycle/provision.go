package lifecycle

import (
	"cmp"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// nextBound brings a bound host up, and then leaves it alone.
func nextBound(f *Facts) binding.Step {
	m := f.Tenant()
	switch {
	case m == nil && f.Stale(binding.MachineObject):
		return f.Read(binding.MachineObject)
	case f.Leaving():
		return nextLeaving(f)
	case m == nil:
		return binding.WaitFor(f.machineMissing())
	case m.Host == "": // restored from a backup that is older than the commit
		return binding.Step{Action: binding.CommitMachine}
	case m.Failure != nil:
		return binding.Step{}
	case f.Reports(lease.ProvisioningFailed):
		return fail(v1alpha1.ReasonProvisioningFailed, "Provisioning host %s failed; delete this Machine to release it. For the whole output, run %s. The cause: %s",
			f.Key.Name, f.logsCommand("", m.Ref.Namespace), binding.Quote(f.Report().Message))
	case f.Cleaned() && f.Stale(binding.HostObject):
		return f.Read(binding.HostObject)
	case f.Cleaned():
		return fail(v1alpha1.ReasonHostLost, "Host %s has already been cleaned of this Machine, as after a restore from an old backup", f.Key.Name)
	case f.Provisioned():
		return nextProvisioned(f, m)
	}
	return nextProvisioning(f, m)
}

func nextProvisioning(f *Facts, m *binding.Machine) binding.Step {
	working := binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning, "Host %s is applying the bootstrap data", f.Key.Name)
	if f.adopted() != nil {
		working.Message = "Waiting for the agent of host " + f.Key.Name + " to record the adoption"
	}
	r := f.Report()
	if why := f.Obstacle(); why != "" {
		return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning, "The agent on host %s is held up: %s", f.Key.Name, binding.Quote(why)))
	}
	if m.Image != nil {
		working.Message = "Host " + f.Key.Name + " is installing the image"
	}
	if f.Reports(lease.Provisioning) {
		if m.Image != nil {
			working.Message += ": " + binding.Quote(r.Message)
		}
		if m.Image == nil && r.Staged {
			return fail(v1alpha1.ReasonInvalidConfiguration, "image: it was removed while host %s downloaded it. Nothing was written; delete this Machine", f.Key.Name)
		}
		if r.Staged {
			return f.Send(lease.WriteImageOrder{Binding: r.Binding}, binding.MachineObject|binding.HostObject, working)
		}
		return binding.WaitFor(working)
	}
	if f.reinstalling() && f.Etcd == nil && f.Power.Away {
		return binding.WaitFor(f.reinstallWait())
	}
	if r == nil || r.Binding != "" || r.State != lease.Idle && r.State != lease.InUse {
		c := cmp.Or(f.Quarantine(), f.Disconnected(), working)
		return binding.WaitFor(&binding.Condition{Type: v1alpha1.Provisioned, Reason: c.Reason, Message: c.Message})
	}
	if step, ok := needsBootstrap(m); ok && f.adopted() == nil {
		return step
	}
	if step, ok := f.guardHandover(m); ok && f.adopted() == nil {
		return step
	}
	// The Machine or the agent may have changed since the match.
	if r.State == lease.Idle && f.adopted() == nil && m.Image.UnreadableBy(f.Agent.Claim) {
		return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning,
			"The agent on host %s does not offer to fetch a checksum file. Upgrade it, see that it can take an image, or give image.checksum as digits", f.Key.Name))
	}
	// OpenShift approves a kubelet's certificate by the Machine's addresses. MayHaveOrdered rests on this too.
	if !m.HasAddresses {
		return binding.Step{Action: binding.UpdateMachineStatus, Wait: working}
	}
	tenancy := lease.Tenancy{
		Binding: lease.BindingID(f.BindingID()), Machine: m.Known().Name, Namespace: f.Binding().Machine.Namespace, ProviderID: f.ProviderID(),
		KubernetesVersion: m.KubernetesVersion, Pool: m.Pool.Stored(f.Key.Namespace), HostReuse: m.HostReuse,
	}
	if f.adopted() != nil {
		return f.Send(lease.AdoptOrder{Tenancy: tenancy}, binding.MachineObject|binding.HostObject, working)
	}
	o := lease.ProvisionOrder{Tenancy: tenancy, Format: m.Bootstrap.Format, Bootstrap: m.Bootstrap.Data, Variables: f.Host.Spec.Variables}
	if err := lease.CheckVariables(o.Variables); err != nil {
		return fail(v1alpha1.ReasonInvalidConfiguration, "spec.variables of Host %s %v, and delete this Machine", f.Host.Name, err)
	}
	if m.Image != nil {
		if o.Image = m.Image.Image; o.Verb() != lease.Reinstall {
			return fail(v1alpha1.ReasonInvalidConfiguration, "image.url is empty; give one, and delete this Machine")
		}
	}
	return f.Send(o, binding.MachineObject|binding.HostObject, working)
}

// needsBootstrap stops a Machine that cannot be provisioned as it stands.
func needsBootstrap(m *binding.Machine) (binding.Step, bool) {
	if invalid := cmp.Or(m.Invalid, m.Bootstrap.Invalid); invalid != "" {
		return fail(v1alpha1.ReasonInvalidConfiguration, "%s", invalid), true
	}
	if m.Bootstrap.Format == lease.Ignition && m.Image == nil {
		return fail(v1alpha1.ReasonInvalidConfiguration, "image: the bootstrap data in Secret %s is for Ignition, which runs only at an image's first boot. "+
			"Give the Machine an image, or other data, and delete this one", m.Secret), true
	}
	if m.Misplaced != "" && m.Host == "" {
		return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonMisplaced, "%s", m.Misplaced)), true
	}
	if m.Bootstrap.Missing != "" {
		return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonBootstrapDataMissing, "%s", m.Bootstrap.Missing)), true
	}
	return binding.Step{}, false
}

func nextProvisioned(f *Facts, m *binding.Machine) binding.Step {
	if m.ProviderID != f.ProviderID() {
		return binding.Step{Action: binding.SetProviderID}
	}
	if f.canSetProviderID() {
		if f.Stale(f.confirmNode()) {
			return f.Read(f.confirmNode())
		}
		return binding.Step{Action: binding.SetNodeProviderID}
	}
	if f.Node != nil && f.Node.ProviderID == m.ProviderID && !f.Node.Deleting {
		if missing := f.missingLabels(m); missing != nil {
			return binding.Step{Action: binding.LabelNode, Labels: missing}
		}
	}
	return binding.Step{}
}
