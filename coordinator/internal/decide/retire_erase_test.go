package decide

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func TestRetiringWithAnErase(t *testing.T) {
	erase := func(f *Facts) { f.Host.Spec.Deletion.EraseID = "e" }
	free := func(f *Facts) {
		cleaned(f)
		f.Host.Spec.Binding, f.Machine, f.Node, f.Agent.Report.Verbs = nil, nil, nil, lease.Verbs()
	}
	says := func(id lease.RequestID, o lease.Outcome) edit {
		return func(f *Facts) { f.Agent.Report.Request = &lease.RequestResult{ID: id, Outcome: o} }
	}
	begun := func(f *Facts) {
		f.Host.Status.Conditions = []metav1.Condition{{Type: string(v1alpha1.Released), Reason: string(v1alpha1.ReasonErasingSystem)}}
	}
	ordered := func(edits ...edit) Facts { return given(append([]edit{retired, erase, free}, edits...)...) }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"the drain comes first":              {given(retired, erase, failedMachine), "DrainNode"},
		"then the cleaning":                  {given(retired, erase, releasing), "deprovision"},
		"and the binding's end":              {given(retired, erase, releasing, cleaned, noNode, noMachine), "Free"},
		"then the data disks":                {ordered(), "erase e-disks"},
		"not on a cache's word":              {ordered(cached(binding.HostObject)), "Read"},
		"not under a Ready Node":             {ordered(bareNode), "MachineInUse"},
		"which take their time":              {ordered(says("e-disks", lease.Running)), "Erasing"},
		"and must succeed":                   {ordered(says("e-disks", lease.Failed)), "EraseFailed"},
		"then the system":                    {ordered(says("e-disks", lease.Done)), "erase e-system"},
		"not after an earlier order's disks": {ordered(says("old-disks", lease.Done)), "erase e-disks"},
		"the Host stays while it can fail":   {ordered(says("e-system", lease.Running), begun), "ErasingSystem"},
		"and shows a failure":                {ordered(says("e-system", lease.Failed), begun), "EraseFailed"},
		"it goes with the agent":             {ordered(begun, silent), "RemoveHostFinalizer"},
		"but for no other silence":           {ordered(silent), "HostSilent"},
		"an older agent":                     {ordered(func(f *Facts) { f.Agent.Report.Verbs = nil }), "EraseFailed"},
		"another journal":                    {ordered(otherJournal), "HostSilent"},
		"a command that was cut short":       {given(held, erase, free), "Deleting"},
		"force erases nothing":               {given(forced, erase, free), "RemoveHostFinalizer"},
		"nor does a restored copy":           {ordered(func(f *Facts) { f.Host.UID = "another" }), "RemoveHostFinalizer"},
		"a long cleaning says why":           {given(releasing, func(f *Facts) { f.Agent.Report.State, f.Agent.Report.Erasure.Running = lease.Deprovisioning, true }), "Erasing"},
	} {
		step := next(tc.facts)
		got := brief(step)
		if o, ok := step.Order.(lease.EraseOrder); ok {
			if got += " " + string(o.Request); o.System != (o.Request == "e-system") {
				t.Errorf("%s: the order is %+v", name, o)
			}
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	if f := ordered(silent); !strings.Contains(f.ForceCommand(), "--force --abandon-erase") {
		t.Errorf("the way out is %s, which is refused", f.ForceCommand())
	}
}
