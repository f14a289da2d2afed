package lifecycle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// A team is a namespace other than the Hosts' own.

// notGranted leaves a Machine as it is, with no finalizer, while no grant could give it a host.
func notGranted(f *Facts) (binding.Step, bool) {
	m := f.Machine
	if !f.NotGranted || f.Host != nil || m == nil || m.Host != "" || hadHost(m) || m.Deleting {
		return binding.Step{}, false
	}
	return binding.WaitFor(binding.NotGranted(v1alpha1.Provisioned, m.Ref.Namespace, f.Key.Namespace)), true
}

// nextProvisional comes before any commit, so giving the Host back leaves no Machine without one.
func nextProvisional(f *Facts) binding.Step {
	switch f.Confirmation {
	case binding.Confirmed:
		b := *f.Binding()
		b.Provisional = false
		return binding.Step{Action: binding.SetBinding, Binding: &b}
	case binding.Denied:
		return binding.Step{Action: binding.SetBinding}
	}
	return binding.Step{}
}

// guardHandover checks, on the report that the order answers, what the scheduler saw
// in caches. The Machine may also have lost its image since.
func (f *Facts) guardHandover(m *binding.Machine) (binding.Step, bool) {
	last, claim := f.LastTenant(), f.Agent.Claim
	if m.Image == nil && last != "" && last != m.Ref.Namespace && last != f.TenantName(f.Binding().InPlaceAfter) {
		if f.ReportMissesRelease() {
			return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning,
				"The report of host %s is older than its last release. If that lasts, delete this Machine", f.Key.Name)), true
		}
		return fail(v1alpha1.ReasonInvalidConfiguration,
			"image: host %s has served another namespace, and passes on only by a reinstall. Give the Machine an image, and delete this one", f.Key.Name), true
	}
	if m.Ref.Namespace != f.Key.Namespace && (claim == nil || !claim.RecordsTenant || claim.HoldsBMCPasswords || f.Host.Spec.Fencer) {
		return binding.WaitFor(binding.False(v1alpha1.Provisioned, v1alpha1.ReasonProvisioning,
			"Host %s does not offer itself to this namespace now: it makes no claim, or has come to hold BMC passwords. If that lasts, delete this Machine", f.Key.Name)), true
	}
	return binding.Step{}, false
}

// Namespaces are those whose Machines and Nodes count if they name the host. Any team
// can write a host's name, so one counts only while the host may work for it.
func (f *Facts) Namespaces() []string {
	team := binding.MachineOf(f.Host).Namespace
	if r := f.Report(); team == "" && (r == nil || r.State != lease.Idle) {
		team = f.LastTenant()
	}
	if team == "" || team == f.Key.Namespace {
		return []string{f.Key.Namespace}
	}
	return []string{f.Key.Namespace, team}
}

// mayRestore keeps a copy of a binding's annotations from giving its host to another namespace.
func (f *Facts) mayRestore(m *binding.Machine) bool {
	return m.Ref.Namespace == cmp.Or(f.LastTenant(), f.Key.Namespace)
}

// tenantAfterRelease is for the Host, once its binding has ended.
func (f *Facts) tenantAfterRelease() *v1alpha1.Tenant {
	ran, before := binding.MachineOf(f.Host).Namespace, f.LastTenant()
	switch {
	case f.Report().LastTenant != nil:
		ran = before
	// The journal is new, and nothing shows whether the binding ever started.
	case before != "" && before != ran:
		ran = binding.UnknownTenant
	}
	return f.StoredTenant(ran)
}

// machineMissing names the way out for a Host whose Machine went with no order.
func (f *Facts) machineMissing() *binding.Condition {
	ref := binding.MachineOf(f.Host)
	c := binding.False(v1alpha1.Provisioned, v1alpha1.ReasonMachineMissing,
		"Machine %s is gone, but nobody ordered its host released. Restore the Machine, or drain and delete the Node and run %s", ref.Name, f.HostCommand("clean"))
	if ref.Namespace != f.Key.Namespace {
		c.Message += fmt.Sprintf(". If namespace %s is deleted for good, run 'hostlease-coordinator host reclaim --from %[1]s --namespace %s' for all its hosts", ref.Namespace, f.Key.Namespace)
	}
	return c
}

// missingLabels are those that say where the host stands, and that its Node lacks.
func (f *Facts) missingLabels(m *binding.Machine) (missing map[string]string) {
	for key, value := range f.Host.Labels {
		if _, has := f.Node.Labels[key]; !has && (key == m.SpreadBy || strings.HasPrefix(key, "topology.kubernetes.io/")) {
			if missing == nil {
				missing = map[string]string{}
			}
			missing[key] = value
		}
	}
	return missing
}
