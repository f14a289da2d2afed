package journal

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hostlease/hostlease/lease"
)

// The journals in testdata are as hosts have them on disk. Never change them.
const fixture File = "testdata/v1.json"

var fixtureState = State{
	ID: "J",
	Job: Job{
		ID: "K", Phase: CleaningFailed, Binding: "b2", Machine: "m", ProviderID: "hostlease://h/b2", KubernetesVersion: "v1.34.3",
		Request: "r1", RequestBinding: "b3", FailedTries: 3, Failure: "busy", Stopped: true,
	},
	Deprovisioned: "b1", Finished: []lease.BindingID{"b0", "b1"},
	Requests:   []lease.RequestResult{{ID: "r1", Outcome: lease.Failed, Message: "busy"}},
	LastTenant: &lease.Tenant{},
}

// keptState is in testdata/v2.json, and has the fields that came with that version.
var keptState = State{
	ID: "J",
	Job: Job{
		ID: "K", Phase: Reboot, Binding: "b", Format: lease.CloudConfig, Adopted: true, KeepDisks: true, BootID: "boot",
	},
	KeptFor: "MachineSet storage", Power: Power{Request: "r", Verb: lease.PowerCycle, BootID: "boot"},
	Timings: []lease.Timing{{Step: "removal", Duration: time.Second}}, StepStarted: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	LastTenant: &lease.Tenant{},
}

// teamState is in testdata/v3.json.
var teamState = State{
	ID: "J", Job: Job{ID: "K", Phase: Staged, Binding: "b", Tenant: lease.Tenant{Namespace: "team-b"}},
	LastTenant: &lease.Tenant{Namespace: "team-a"},
}

func TestReleasedJournalsOpen(t *testing.T) {
	for file, want := range map[File]State{fixture: fixtureState, "testdata/v2.json": keptState, "testdata/v3.json": teamState} {
		got, err := file.Load()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got)\n%s", file, err, diff)
		}
	}
}

func TestAnOlderJournalsTenantIsTheHostsOwnNamespace(t *testing.T) {
	for state, want := range map[string]*lease.Tenant{
		`{"id":"J"}`: nil,
		`{"id":"J","job":{"id":"K","phase":"removal"}}`:                   nil,
		`{"id":"J","finished":["a"]}`:                                     {},
		`{"id":"J","job":{"id":"K","phase":"provisioned","binding":"a"}}`: {},
	} {
		for _, released := range []int{1, 2} {
			got, err := decode(fmt.Appendf(nil, `{"version":%d,"sha256":%q,"state":%s}`, released, checksum([]byte(state)), state))
			if err != nil || !cmp.Equal(got.LastTenant, want) {
				t.Errorf("version %d, %s: got %v, %v; want %v", released, state, got.LastTenant, err, want)
			}
		}
	}
}

func TestABindingThatNeverStartedLeavesNoTenant(t *testing.T) {
	f := In(t.TempDir())
	if err := f.Save(State{ID: "J", Deprovisioned: "a", Finished: []lease.BindingID{"a"}}); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Load(); err != nil || got.LastTenant != nil {
		t.Errorf("got %v, %v", got.LastTenant, err)
	}
}

func TestWhatIsSavedLoads(t *testing.T) {
	f := In(t.TempDir())
	if _, err := f.Load(); !errors.Is(err, ErrAbsent) {
		t.Errorf("before the first save: %v", err)
	}
	want := fixtureState
	want.Job.Failure = "<é> & \"more\"\n"
	if err := f.Save(want); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Load(); err != nil || !got.Equal(want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamageIsNeverAnEmptyJournal(t *testing.T) {
	data, err := os.ReadFile(string(fixture))
	if err != nil {
		t.Fatal(err)
	}
	good := strings.TrimSpace(string(data))
	sealed := func(state string) string {
		return fmt.Sprintf(`{"version":1,"sha256":%q,"state":%s}`, checksum([]byte(state)), state)
	}
	causes := map[string]string{
		"":                                       "is empty",
		"{}":                                     "no version",
		"\x00\x00\x00":                           "garbled",
		`{"version":4,"sha256":[]}`:              "version 4, newer",
		strings.Replace(good, "b2", "b9", 1):     "checksum",
		sealed(`{}`):                             "no ID",
		sealed(`{"id":"J","job":{"id":"K"}}`):    "phase",
		sealed(`{"id":"J","job":{"phase":"x"}}`): "phase",
	}
	for n := 1; n < len(good); n++ {
		causes[good[:n]] = "cut short"
	}
	f := In(t.TempDir())
	for content, cause := range causes {
		if err := os.WriteFile(string(f), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := f.Load(); err == nil || errors.Is(err, ErrAbsent) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want damage with the cause %q", content, err, cause)
		}
	}
}

func TestADanglingLinkIsNotAFirstStart(t *testing.T) {
	f := In(t.TempDir())
	if err := os.Symlink("unmounted/journal.json", string(f)); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Load(); err == nil || errors.Is(err, ErrAbsent) {
		t.Errorf("got %v, want damage", err)
	}
}

// An agent must refuse a journal that it could misread, so each carries this agent's version.
func TestEveryJournalIsWrittenInOneVersion(t *testing.T) {
	want := fmt.Sprintf(`{"version":%d,`, version)
	for _, s := range []State{{ID: "J"}, fixtureState, keptState} {
		if data, err := Encode(s); err != nil || !strings.HasPrefix(string(data), want) {
			t.Errorf("got %s, %v; want it to start with %s", data, err, want)
		}
	}
}
