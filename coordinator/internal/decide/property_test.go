package decide

import (
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// randomFacts applies edits in an order that each one can follow.
func randomFacts(random *rand.Rand) Facts {
	f := given()
	for _, choices := range [][]edit{
		{reserved, releasing, unstarted}, {cleaned, cleaningFailed(true), cleaningFailed(false)}, {otherJournal, blocked}, {silent},
		{uncommitted, elsewhere}, {deleted, ownerDeleting}, {failedMachine}, {moved}, {hostDeleted, hostDeleted, held, retired, forced}, {heard}, {requested(0)},
		{func(f *Facts) { f.Machine.PreTerminateHooks = []string{"hook"} }},
		{noNode, clusterDown, bareNode, foreignNode, func(f *Facts) { f.Node = &binding.Node{Name: "h", ProviderID: binding.ProviderID("h", "b", nil)} }},
		{lost}, {waived}, {stateful}, {etcdDown}, {drained},
		{func(f *Facts) { f.HostsUninstalling = true }, func(f *Facts) { f.MachinesUninstalling = true }},
		{noMachine, noHost},
	} {
		if random.IntN(5) < 2 {
			choices[random.IntN(len(choices))](&f)
		}
	}
	f.Fresh = binding.Source(random.IntN(int(allFresh)+1) | random.IntN(int(allFresh)+1))
	return f
}

func TestPromisesHoldForAnyFacts(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	seen := map[string]bool{}
	for range 100_000 {
		f := randomFacts(random)
		step, m := next(f), f.Tenant()
		seen[brief(step)] = true
		broken := func(promise string) {
			t.Fatalf("%s: step %s for %+v\nHost %+v\nMachine %+v", promise, brief(step), f, f.Host, f.Machine)
		}
		mode := f.DeletionMode()
		ordered := f.Stage() == v1alpha1.StageReleasing || m != nil && (m.Deleting || m.OwnerDeleting) || mode == v1alpha1.DeletionRetire || mode == v1alpha1.DeletionForce
		dead := f.HostDeleting() && mode == "" && !f.Heard && f.Lost && f.Stateful == "" && (f.Node == nil || !f.Node.Ready)
		switch verb := verbOf(step); {
		case step.Action == binding.Read && (step.Read == 0 || step.Read&f.Fresh != 0):
			broken("every read makes progress")
		case f.Paused() && step.Action != binding.Wait:
			broken("what is paused is left alone")
		case step.Action == binding.CommitMachine && m.Host != "":
			broken("one to one")
		case step.Action == binding.SendOrder && f.Stale(binding.HostObject):
			broken("an order rests on a fresh Host")
		case verb == lease.Provision && (f.Stage() != v1alpha1.StageBound || m.BindingID != f.BindingID() || f.Leaving()):
			broken("record first")
		case verb == lease.Deprovision && f.Stage() != v1alpha1.StageReleasing:
			broken("only an order destroys")
		case (brief(step) == "Releasing" && f.Host.Spec.Request == nil || step.Action == binding.DrainNode) && !ordered:
			broken("only an order destroys")
		case step.Action == binding.RemoveNode && !ordered && !dead, step.Action == binding.RemoveHostFinalizer && !ordered && !dead && !f.HostsUninstalling:
			broken("a deleted Host whose server may live stays, with its Node")
		case brief(step) == "Free" && f.Stage() != v1alpha1.StageReserved && (!f.Cleaned() || m != nil || f.OwnsNode()):
			broken("clean before reuse")
		case step.Action == binding.RemoveMachineFinalizer && !f.MachinesUninstalling && (f.OwnsNode() || len(m.PreTerminateHooks) > 0):
			broken("the Node and the hooks go before the Machine")
		case step.Action == binding.Wait && step.Wait == nil && f.Leaving() && !f.MachinesUninstalling && !f.Paused():
			broken("deletion ends, or says what it waits for")
		}
		if step.Action == binding.Wait && f.HostDeleting() && !f.MachinesUninstalling && !meta.IsStatusConditionFalse(hostStatus(f, step.Wait).Conditions, string(v1alpha1.Released)) {
			broken("a Host's deletion ends, or says what it waits for")
		}
		if f.Host != nil && hostStatus(f, step.Wait).Phase == v1alpha1.PhaseOff {
			broken("fenced means seen")
		}
	}
	for _, step := range []string{"provision", "deprovision", "clean", "Free", "RemoveNode", "RemoveMachineFinalizer", "RemoveHostFinalizer"} {
		if !seen[step] {
			t.Errorf("no facts led to %s", step)
		}
	}
}
