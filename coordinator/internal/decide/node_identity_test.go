package decide

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func onHost(name, providerID string) edit {
	return func(f *Facts) {
		f.Host.Status.Addresses = []string{"192.0.2.1"}
		if r := f.Agent.Report; r != nil {
			r.Addresses = f.Host.Status.Addresses
		}
		f.Node = &binding.Node{Name: name, ProviderID: providerID, IPs: f.Host.Status.Addresses, Ready: true}
	}
}

func TestNodeUnderAnotherIdentity(t *testing.T) {
	fqdn, rke2, byAddress := onHost("h.example.com", ""), onHost("h", "rke2://h"), onHost("x", "")
	elsewhere := func(f *Facts) { f.Agent.Report.MachineID, f.Node.MachineID = "m", "other" }
	laterTenant := func(f *Facts) { f.Agent.Report.Binding, f.Agent.Report.Deprovisioned = "c", "b" }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
		link  v1alpha1.Reason
	}{
		"an FQDN gets the providerID":         {given(fqdn), "SetNodeProviderID", ""},
		"unless another Node is linked by it": {given(fqdn, linked), "", v1alpha1.ReasonProviderIDMissing},
		"an address alone does not":           {given(byAddress), "", v1alpha1.ReasonProviderIDMissing},
		"but has the Node drained":            {given(deleted, byAddress), "DrainNode", v1alpha1.ReasonProviderIDMissing},
		"and never deleted":                   {given(releasing, cleaned, byAddress), "RemoveMachineFinalizer", v1alpha1.ReasonProviderIDMissing},
		"a foreign providerID is drained":     {given(deleted, rke2), "DrainNode", v1alpha1.ReasonProviderIDForeign},
		"and deleted":                         {given(releasing, cleaned, rke2), "RemoveNode", v1alpha1.ReasonProviderIDForeign},
		"once the Host is read again":         {given(releasing, cleaned, rke2, cached(binding.HostObject)), "Read", v1alpha1.ReasonProviderIDForeign},
		"not if a later tenant has the host":  {given(deleted, rke2, laterTenant), "Releasing", ""},
		"nor if it is another server's":       {given(deleted, rke2, elsewhere), "Releasing", v1alpha1.ReasonNodeMismatch},
		"it keeps the host from a new tenant": {given(reserved, fqdn), "NodeExists", ""},
		"and from being cleaned":              {given(noMachine, fqdn, requested(0)), "CleanRefused", v1alpha1.ReasonProviderIDMissing},
	} {
		var link v1alpha1.Reason
		if c := tc.facts.NodeLink(); c != nil {
			link = c.Reason
		}
		if got := brief(next(tc.facts)); got != tc.want || link != tc.link {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, link, tc.want, tc.link)
		}
	}
}
