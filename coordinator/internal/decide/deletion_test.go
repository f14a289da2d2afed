package decide

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func TestDeletingAHost(t *testing.T) {
	dead := func(f *Facts) { silent(f); deadNode(f); lost(f) }
	restored := func(f *Facts) { f.Host.UID = "another" }
	hooked := func(f *Facts) { f.Machine.PreDrainHooks = []string{"hook"} }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"orders nothing":                              {given(hostDeleted), ""},
		"a sign of life is recorded":                  {given(hostDeleted, heard), "SetDeletionMode"},
		"and outlasts a later outage":                 {given(held, dead), ""},
		"its Machine is still provisioned":            {given(held, unstarted), "provision"},
		"and released as any other":                   {given(held, deleted), "DrainNode"},
		"with state at stake too":                     {given(held, releasing, dead, stateful), "StatefulWorkload"},
		"then the Host goes":                          {given(held, releasing, cleaned, noNode, noMachine), "RemoveHostFinalizer"},
		"but not with a Machine that is only missing": {given(held, noMachine), "MachineMissing"},

		"a dead host's Machine fails":           {given(hostDeleted, dead), "Fail HostDeleted"},
		"its Node goes, with no order to clean": {given(hostDeleted, dead, failedMachine), "RemoveNode"},
		"and then the Host":                     {given(hostDeleted, dead, failedMachine, noNode), "RemoveHostFinalizer"},
		"even if it never got past Reserved":    {given(hostDeleted, reserved, silent, lost, opened("r", 0)), "Fail HostDeleted"},
		"not on a cache's word":                 {given(hostDeleted, dead, cached(binding.NodePods)), "Read"},
		"not with state at stake":               {given(hostDeleted, dead, stateful), ""},
		"not with a Ready kubelet":              {given(hostDeleted, silent, lost), ""},
		"not with the Node out of sight":        {given(hostDeleted, dead, clusterDown, waived), ""},
		"nor while a fencer may still act":      {given(hostDeleted, dead, failedMachine, noNode, opened("r", 0)), "FencingOpen"},

		"retiring drains":                                  {given(retired, failedMachine), "DrainNode"},
		"after the hooks":                                  {given(retired, failedMachine, hooked), "HookPresent"},
		"and waits for the cleaning":                       {given(retired, releasing, dead, noNode, noMachine), "HostSilent"},
		"also for one that failed":                         {given(retired, releasing, cleaningFailed(true), noNode, noMachine), "CleaningFailed"},
		"a cleaning is recorded before the key is revoked": {given(retired, releasing, cleaned, noNode, noMachine), "Free"},
		"so that the agent is not needed again":            {given(retired, func(f *Facts) { f.Host.Spec.Binding = nil }, silent, noNode, noMachine), "RemoveHostFinalizer"},
		"force waits for no agent":                         {given(forced, failedMachine, hooked, silent, stateful), "Releasing"},
		"but drains a host that answers":                   {given(forced, failedMachine), "DrainNode"},
		"and is taken back once that is heard":             {given(forced, failedMachine, heard), "SetDeletionMode"},
		"a sign of life counts under a paused Machine":     {given(hostDeleted, heard, func(f *Facts) { f.Machine.Paused = true }), "SetDeletionMode"},
		"force vouches for the fencers":                    {given(forced, releasing, silent, noNode, noMachine, opened("r", 0)), "RemoveHostFinalizer"},
		"a restored order is none":                         {given(retired, restored), ""},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnUninstallSkipsTheDrainOfADeadHost(t *testing.T) {
	uninstalling := func(f *Facts) { f.MachinesUninstalling = true }
	for _, origin := range []binding.Origin{binding.Native, binding.Reinitialized, binding.RestoredOrphan} {
		if got := brief(next(given(from(origin), uninstalling, ownerDeleting, noHost, silent, deadNode, lost))); got != "SkipDrain" {
			t.Errorf("origin %d: got %q", origin, got)
		}
	}
}

func TestRestoredOwners(t *testing.T) {
	core := func(f *Facts) { f.Machine.OwnerFinalized = true }
	guarded := func(f *Facts) { f.Machine.Guarded = true }
	gap := func(f *Facts) { f.MissingOwner = "MachineSet s" }
	later := func(f *Facts) { f.Agent.Report.Binding, f.Agent.Report.Deprovisioned = "later", "b" }
	oldReport := func(f *Facts) { f.Agent.Report.Binding = "earlier" }
	oldNode := func(f *Facts) { f.Node.ProviderID = binding.ProviderID("h", "earlier", nil) }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"a gap keeps a Machine marked":                         {given(from(binding.Restored), gap), ""},
		"which takes a look":                                   {given(from(binding.Restored), cached(binding.MachineScope)), "Read"},
		"a gap that comes later orders nothing":                {given(from(binding.Reinitialized), gap, deleted), "RemoveMachineFinalizer"},
		"core is held":                                         {given(from(binding.Reinitialized), gap, core, ownerDeleting), "GuardOwner"},
		"and then left out":                                    {given(from(binding.Reinitialized), gap, core, ownerDeleting, guarded), "RemoveOwnerFinalizer"},
		"but not if the chain is whole":                        {given(from(binding.Reinitialized), core, ownerDeleting), "Draining"},
		"a Node that a later kubelet took over is not drained": {given(later, deleted), "Releasing"},
		"nor removed":                                          {given(releasing, cleaned, later), "RemoveMachineFinalizer"},
		"a stale Machine is guarded at once":                   {given(core, later), "GuardOwner"},
		"also by its Node alone":                               {given(core, noHost, foreignNode, silent), "GuardOwner"},
		"and core is left out of its deletion":                 {given(core, later, guarded, ownerDeleting), "RemoveOwnerFinalizer"},
		"which still ends the binding":                         {given(from(binding.Reinitialized), gap, later, noNode, deleted), "Releasing"},

		"an old report skips no drain":              {given(oldReport, deleted), "BindingDisputed"},
		"unless the operator does":                  {given(oldReport, deleted, func(f *Facts) { f.Machine.SkipDrain = true }), "Releasing"},
		"nor any of core's hooks":                   {given(oldReport, core, guarded, ownerDeleting), "BindingDisputed"},
		"nor does a silent agent":                   {given(silent, core, guarded, ownerDeleting), "AgentSilent"},
		"the true report ends the guard":            {given(core, guarded, ownerDeleting), "UnguardOwner"},
		"another journal's word counts for nothing": {given(later, otherJournal, deleted), "DrainNode"},
		"an old Node supplants no Machine":          {given(core, oldNode), ""},
		"nor is its host cleaned with no drain":     {given(oldNode, deleted), "BindingDisputed"},
		"nor for the garbage collector":             {given(oldNode, deleted, from(binding.RestoredOrphan)), "RemoveMachineFinalizer"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestCleanKeepingData(t *testing.T) {
	keeps := func(f *Facts) { f.Agent.Report.KeptFor = "workers" }
	knows := func(f *Facts) { f.Agent.Report.Verbs = []lease.Verb{lease.CleanKeeping} }
	ask := asked(v1alpha1.ActionCleanKeepingData, 0)
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"it is a verb of its own":             {given(releasing, cleaningFailed(true), keeps, knows, ask), "cleanKeeping"},
		"which an older agent is not sent":    {given(releasing, cleaningFailed(true), keeps, ask), "CleanKeepingDataRefused"},
		"data of no pool would reach anybody": {given(releasing, cleaningFailed(true), knows, ask), "CleanKeepingDataRefused"},
		"it is refused under a Machine":       {given(keeps, knows, ask), "CleanKeepingDataRefused"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
