//go:build simulation && mutants

package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	bindingDir    = "coordinator/internal/binding/"
	lifecycleDir  = "coordinator/internal/decide/lifecycle/"
	powerDir      = "coordinator/internal/decide/power/"
	schedulingDir = "coordinator/internal/decide/scheduling/"
	loopDir       = "coordinator/internal/reconcile/"
)

// edit names text that a product file has exactly once, and replaces the «condition» in it.
type edit struct{ file, text, instead string }

var anyNamespaceCounts = edit{loopDir + "grants.go", "return «!slices.Contains(namespaces, m.Ref.Namespace)»", "false"}

// mutants take the rules of docs/architecture.md out of the product, part by part.
var mutants = []struct {
	name   string
	breaks Promise
	edits  []edit
}{
	{"rule 1: a reservation ends on a cache's word", OneToOne, []edit{{lifecycleDir + "bind.go", "if «f.Stale(binding.MachineObject)» {", "false"}}},
	{"rule 1: a missing Machine releases a Bound Host", OnlyAnOrder, []edit{{lifecycleDir + "provision.go", "case «f.Leaving()»:", "f.Leaving() || m == nil"}}},
	{"rule 1: a Host is freed without the report", CleanBeforeReuse, []edit{
		{lifecycleDir + "release.go", "case «!f.Cleaned()»:", "false"},
		{lifecycleDir + "release.go", "if «m == nil && !f.Cleaned()» &&", "false"}}},
	{"promise 3: a deleted Host is an order", OnlyAnOrder, []edit{{lifecycleDir + "cleaning.go", "if «f.Retiring()» {", "f.HostDeleting()"}}},
	{"rule 2: an order rests on caches", RecordFirst, []edit{{bindingDir + "step.go", "case «f.Stale(justifiedBy)»:", "false"}}},
	{"rule 2: the agent ignores the nonce", RecordFirst, []edit{{"lease/seal.go", "k == nil || «sealed.Nonce != k.nonce»", "false"}}},
	{"rule 3: a name is enough", OneToOne, []edit{{bindingDir + "machine.go", "return «m.Ref == ref»", "m.Ref.Key == ref.Key"}}},
	{"rule 4: any journal will do", CleanBeforeReuse, []edit{{bindingDir + "host.go", "«string(r.Journal) != f.Host.Spec.JournalID»", "false"}}},
	{"rule 5: any providerID will do", OnlyAnOrder, []edit{{lifecycleDir + "node.go",
		`case f.Node.ProviderID != "" && «f.Node.ProviderID == f.ProviderID()»:`, "f.Leaving() || f.Node.ProviderID == f.ProviderID()"}}},
	{"rule 5: the Host is not read again", OnlyAnOrder, []edit{{lifecycleDir + "node.go", "if «f.Node != nil» && (binding.HostOf(", "false"}}},
	{"rule 6: no second look for the Node", CleanBeforeReuse, []edit{{lifecycleDir + "release.go", "if «f.Stale(binding.NodeObject)» {", "false"}}},
	{"rule 7: a Machine may still name the host", CleanBeforeReuse, []edit{{lifecycleDir + "bind.go", "if «len(f.OtherMachines) > 0» {", "false"}}},
	{"rule 7: a Node may still name the host", CleanBeforeReuse, []edit{{lifecycleDir + "bind.go", `if «n != nil» && (n.ProviderID == "" ||`, "false"}}},
	{"rule 12: the agent trusts what it wrote", EtcdIsDisposable, []edit{{"lease/rewind.go", "return «revision >= b.revision» &&", "true"},
		{"lease/rewind.go", "«stored[reportSlot] == b.written.report && stored[claimSlot] == b.written.claim»", "true"},
		{"lease/rewind.go", "return «stored[name] != b.inbox[name]»", "false"}}},
	{"rule 12: the coordinator trusts its watch", EtcdIsDisposable, []edit{
		{"lease/rewind.go", "if «past != p.last.value» {", "false"},
		{"lease/rewind.go", "if «echoed && p.replaced != p.lastSeen» {", "false"},
		{"lease/rewind.go", `if «p.value != ""» {`, "false"}}},
	{"rule 12: the coordinator does not look its last probe up", EtcdIsDisposable, []edit{{"lease/rewind.go", "if «past != p.last.value» {", "false"}}},

	{"rule 8: a host is reused with an attempt open", OnlyAnOrder, []edit{{powerDir + "attempt.go", "if «len(open) == 0» {", "true"}}},
	{"rule 8: an attempt is closed without its fencer's word", OnlyAnOrder, []edit{{powerDir + "operation.go", "case «a.Action == v1alpha1.ActionPowerOn» &&", "true"}}},
	{"rule 8: an attempt is closed while it runs", OnlyAnOrder, []edit{{powerDir + "operation.go", "case «answer.Outcome == lease.Running»:", "false"}}},
	{"rule 8: a Host goes with an attempt open", OnlyAnOrder, []edit{{lifecycleDir + "host_deletion.go", "«len(s.Open) > 0»", "false"}}},
	{"promise 6: an unconfirmed power-off counts", FencedMeansSeen, []edit{{powerDir + "attempt.go", "f.recent(a) && «a.State == v1alpha1.RequestDone»", "true"}}},
	{"promise 6: a fencer that is not allowed is believed", FencedMeansSeen, []edit{{loopDir + "fencers.go", "by.Allowed = «mayFence(own)»", "true"}}},
	{"promise 6: another server's BMC is believed", FencedMeansSeen, []edit{{powerDir + "identity.go", "case «uuidDiffers»,", "false"}}},
	{"promise 6: silence means off", FencedMeansSeen, []edit{{powerDir + "fencer.go", "«f.reading() == lease.PowerIsOff»", "f.reading() != lease.PowerIsOn"}}},

	{"install: a second key gets leave", OnlyAnOrder, []edit{
		{powerDir + "install_call.go", "case «i.Server != nil» && (", "false"},
		{powerDir + "install_call.go", "case «!i.Running()»:", "false"},
		{powerDir + "install_call.go", "case «written && c.Step == lease.InstallWriting && !i.Reached(v1alpha1.InstallRebooting)»:", "written"}}},
	{"install: an attempt is closed with the medium in", OnlyAnOrder, []edit{{powerDir + "install_medium.go", "case «answered && answer.Outcome == lease.Failed && ordered»:", "called"}}},
	{"images: a staged image is written for a deleted Machine", OnlyAnOrder, []edit{{lifecycleDir + "provision.go", "case «f.Leaving()»:", "f.Leaving() && (m == nil || !f.Reports(lease.Provisioning))"}}},
	{"reuse: kept data goes to any pool", CleanBeforeReuse, []edit{
		{schedulingDir + "demand.go", "&& «o.keptFor != d.pool»:", "false"},
		{"agent/internal/decide/order.go", "&& «s.KeptFor != t.Pool»:", "false"}}},
	{"reuse: an old claim wins another pool's Machine", OnlyAnOrder, []edit{{schedulingDir + "availability.go", "case «f.ReportPredatesRelease()»:", "false"}}},
	{"a new Host believes any claim", OnlyAnOrder, []edit{{bindingDir + "released.go", "!noted && «!r.Knows(lease.Challenge)»", "true"}}},
	{"adoption: a half-made one has a claim on the Node", OnlyAnOrder, []edit{
		{lifecycleDir + "hostless.go", `case «m.Adopted != nil» && m.ProviderID == ""`, "false"},
		{lifecycleDir + "node.go", "«f.adopted() != nil && f.neverStarted()»", "false"}}},
	{"the loop: a retired Host's key stays", SpeaksForItself, []edit{{loopDir + "act.go", "if «step.Revoke» {", "false"}}},
	{"the loop: a freed Host does not wake its Machine", DeletionEnds, []edit{{loopDir + "events.go", "if «before.Spec.Binding != nil» {", "false"}}},
	{"the loop: a clock that runs out wakes nobody", DeletionEnds, []edit{{loopDir + "clock.go", "s.ticked = true; «s.over()»", "false"}}},
	{"the scheduler wakes no host", DeletionEnds, []edit{{schedulingDir + "availability.go", "case «req == nil» && started == nil", "false"}}},
	{"the loop: the scheduler panics", SpeaksForItself, []edit{{loopDir + "scheduler.go", "case «f.Host == nil»:", `f.Host.Name == ""`}}},

	{"teams: a host needs no grant", OnlyWhatWasGranted, []edit{{schedulingDir + "demand.go", "case «!d.grants.Offered(d.namespace, o.host)»:", "false"}}},
	{"teams: a reserved host goes to anybody", OnlyWhatWasGranted, []edit{{bindingDir + "grant.go", "if «slices.ContainsFunc(others, reserves)» {", "false"}}},
	{"teams: a reservation needs no confirmation", OnlyWhatWasGranted, []edit{{schedulingDir + "match.go", "a.Provisional = «o.holder != d.namespace» &&", "false"}}},
	{"teams: a confirmation does not wait for the watch", OnlyWhatWasGranted, []edit{{loopDir + "grants.go", "«bindingOf(p.io.Hosts.Watched(h.Name)).ID != h.Spec.Binding.ID»", "false"}}},
	{"teams: the scheduler hands over in place", OnlyWhatWasGranted, []edit{{schedulingDir + "demand.go", "case «!d.image && d.handsOver(o)» &&", "false"}}},
	{"teams: the last tenant's grant is not asked", OnlyWhatWasGranted, []edit{{schedulingDir + "demand.go", "«!d.grants.InPlace(o.lastTenant, o.host)»", "false"}}},
	{"teams: the order hands over in place", OnlyWhatWasGranted, []edit{{lifecycleDir + "teams.go", `if «m.Image == nil» && last != ""`, "false"}}},
	{"teams: the Host forgets the last tenant", OnlyWhatWasGranted, []edit{{bindingDir + "grant.go", "if «t == nil» {", "true"}}},
	{"teams: the journal forgets the last tenant", OnlyWhatWasGranted, []edit{{"agent/internal/decide/order.go", "} else if «!job.Phase.Staging()» {", "false"}}},
	{"teams: a pool has no namespace", OnlyWhatWasGranted, []edit{{bindingDir + "pool.go", "if «p.Namespace != hostNamespace» &&", "false"}}},
	{"teams: a copy restores a binding", OnlyWhatWasGranted, []edit{{lifecycleDir + "bind.go", "&& «f.mayRestore(m)» {", "true"}, anyNamespaceCounts}},
	{"teams: the last tenant's copy restores it during a download", OnlyWhatWasGranted, []edit{{"agent/internal/decide/report.go", "if «job.Phase.Staging()» {", "job.Phase == journal.Reinstall"}}},
	{"teams: any namespace can name a host", OnlyWhatWasGranted, []edit{anyNamespaceCounts}},
	{"teams: a fencer goes to a team", OnlyWhatWasGranted, []edit{
		{schedulingDir + "demand.go", "case «team» && (o.host.Spec.Fencer", "false"},
		{lifecycleDir + "teams.go", "if «m.Ref.Namespace != f.Key.Namespace» && (claim == nil", "false"}}},
}

var verdict = regexp.MustCompile(`schedule (\d+): promise .+, is broken: .{1,200}`)

func TestMutants(t *testing.T) {
	program := filepath.Join(t.TempDir(), "mutants")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", program, "-tags=simulation", "-vet=off", "-overlay="+overlay(t)).CombinedOutput(); err != nil {
		t.Fatalf("build the mutants: %v\n%s", err, out)
	}
	for i, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), program, "-test.run=TestSchedules", "-schedules=200000", "-promise="+string(m.breaks))
			run.Env = append(os.Environ(), "MUTANT="+strconv.Itoa(i))
			out, _ := run.CombinedOutput() // it is meant to fail
			found := verdict.FindStringSubmatch(string(out))
			if found == nil {
				t.Fatalf("promise %s, was not reported broken:\n%s", m.breaks, out)
			}
			t.Log(found[0])
			seed, _ := strconv.ParseUint(found[1], 10, 64) // only digits match
			w := New()
			defer w.Close()
			if breach := w.Run(seed); breach != nil {
				t.Errorf("that schedule fails with the rule too: %v", breach)
			}
		})
	}
}

// overlay returns a file for go's -overlay flag, so the checkout is never changed.
// All mutants go into one build, and $MUTANT turns one on.
func overlay(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(content string) string {
		file := filepath.Join(t.TempDir(), "file")
		must(os.WriteFile(file, []byte(content), 0o600))
		return file
	}
	type insertion struct {
		at   int
		text string
	}
	sources, insertions := map[string]string{}, map[string][]insertion{}
	for i, m := range mutants {
		for _, e := range m.edits {
			file, err := filepath.Abs(filepath.Join("../..", e.file))
			must(err)
			source, err := os.ReadFile(file)
			must(err)
			before, rest, _ := strings.Cut(e.text, "«")
			condition, after, _ := strings.Cut(rest, "»")
			if n := strings.Count(string(source), before+condition+after); n != 1 {
				t.Fatalf("mutant %q no longer applies: %s has %q %d times, not once; write the mutant anew", m.name, e.file, e.text, n)
			}
			at := strings.Index(string(source), before+condition+after) + len(before)
			sources[file], insertions[file] = string(source), append(insertions[file],
				insertion{at, fmt.Sprintf(`(mutant == "%d" && (%s) || mutant != "%[1]d" && (`, i, e.instead)}, insertion{at + len(condition), "))"})
		}
	}
	replace := map[string]string{}
	for file, source := range sources {
		for _, in := range slices.SortedStableFunc(slices.Values(insertions[file]), func(a, b insertion) int { return cmp.Compare(b.at, a.at) }) {
			source = source[:in.at] + in.text + source[in.at:]
		}
		dir := filepath.Dir(file)
		replace[file] = write(source)
		replace[filepath.Join(dir, "mutant.go")] = write("package " + filepath.Base(dir) + `; import "os"; var mutant = os.Getenv("MUTANT")`)
	}
	content, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(err)
	return write(string(content))
}
