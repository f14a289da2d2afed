package decide

import "testing"

// After a restore from an old backup the host may work for a later binding.
func TestBareNodeOfAnotherBindingIsSpared(t *testing.T) {
	later := func(f *Facts) { bareNode(f); f.Agent.Report.Binding, f.Agent.Report.Deprovisioned = "later", "b" }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"not labelled":          {given(later), "Fail HostLost"},
		"nor two tenants later": {given(later, func(f *Facts) { f.Agent.Report.Deprovisioned = "c" }), ""},
		"not drained":           {given(later, deleted), "Releasing"},
		"not deleted":           {given(releasing, cleaned, later), "RemoveMachineFinalizer"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestMachineWithoutHostHasAWayOut(t *testing.T) {
	nextTenant := func(f *Facts) { foreignNode(f); f.Node.Ready = true }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"the next tenant's kubelet is not its own":   {given(noHost, nextTenant, lost), "Fail HostLost"},
		"nor does that one hold Cluster API's drain": {given(noHost, nextTenant, ownerDeleting, lost), "SkipDrain"},
		"nor do its volumes":                         {given(noHost, nextTenant, ownerDeleting, lost, stateful), "SkipDrain"},
		"a kubelet with a providerID of its own may be its own": {
			given(noHost, lost, func(f *Facts) { f.Node.ProviderID = "other://h" }), "HostMissing"},
		"state at stake is named while Cluster API drains": {given(noHost, deadNode, ownerDeleting, lost, stateful), "StatefulWorkload"},
		"and not before the clock has run out":             {given(noHost, deadNode, ownerDeleting, stateful), "Draining"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
