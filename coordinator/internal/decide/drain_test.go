package decide

import (
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func TestDrainUnderClusterAPI(t *testing.T) {
	owned := func(f *Facts) { f.Machine.Owner, f.Machine.DeletedAt = "owner", now.Add(-time.Hour) }
	drainedByCore := func(f *Facts) { f.Machine.Drain.DrainedNode = "h" }
	excluded := func(f *Facts) { f.Machine.SkipDrain = true }
	volumes := func(f *Facts) { f.Machine.Drain.Detach.Wanted = true }
	hook := func(f *Facts) { f.Machine.PreDrainHooks = []string{"quorum"} }
	timeout := func(d time.Duration) edit { return func(f *Facts) { f.Machine.Drain.Evict.Timeout = d } }
	hostWent := func(f *Facts) { f.Machine.Failure = &binding.Condition{Reason: v1alpha1.ReasonHostDeleted} }
	lives := func(f *Facts) { f.Machine.OwnerDeleting = false }
	for name, tc := range map[string]struct {
		edits       []edit
		want, names string
	}{
		"core keeps its drain while we are cut off": {[]edit{clusterDown, waived}, "ClusterUnreachable", "exclude-node-draining"},
		"also if the agent is silent":               {[]edit{clusterDown, waived, silent, lost}, "ClusterUnreachable", "make sure that the host is off"},
		"but not once the host was given up":        {[]edit{clusterDown, waived, noHost, hostWent}, "SkipDrain", ""},

		"a retired host's hooks need the Machine deleted": {[]edit{lives, retired, hostWent, hook}, "HookPresent", "delete machine.cluster.x-k8s.io owner"},
		"and guard one that may come back":                {[]edit{lives, retired, hostWent, hook, silent, deadNode, lost}, "HookPresent", ""},

		"we drain unless core has":           {[]edit{deleted}, "DrainNode", ""},
		"and then do not":                    {[]edit{deleted, drainedByCore}, "Releasing", ""},
		"unless that was another Node":       {[]edit{deleted, drainedByCore, onHost("h.example.com", "")}, "DrainNode", ""},
		"volumes have their own annotation":  {[]edit{deleted, excluded, volumes}, "DrainNode", ""},
		"and hooks outlast both":             {[]edit{deleted, excluded, hook}, "HookPresent", "quorum"},
		"a live host waits for its cluster":  {[]edit{deleted, clusterDown, waived}, "ClusterUnreachable", "annotate --overwrite machine.cluster.x-k8s.io owner "},
		"not if core has drained it":         {[]edit{deleted, clusterDown, drainedByCore, volumes}, "Releasing", ""},
		"nor if an operator says so":         {[]edit{deleted, clusterDown, excluded}, "Releasing", ""},
		"nor past the Machine's timeout":     {[]edit{deleted, clusterDown, waived, timeout(time.Minute)}, "Releasing", ""},
		"but until then":                     {[]edit{deleted, clusterDown, waived, timeout(2 * time.Hour)}, "ClusterUnreachable", ""},
		"nor if its bootstrap has never run": {[]edit{deleted, unstarted, clusterDown, waived, func(f *Facts) { f.Machine.HasAddresses = false }}, "Releasing", ""},
	} {
		step := next(given(append([]edit{owned, ownerDeleting}, tc.edits...)...))
		if got := brief(step); got != tc.want || tc.names != "" && !strings.Contains(step.Wait.Message, tc.names) {
			t.Errorf("%s: got %q and %+v, want %q and %q", name, got, step.Wait, tc.want, tc.names)
		}
	}
}
