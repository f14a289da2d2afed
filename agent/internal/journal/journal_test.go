package journal

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hostlease/hostlease/lease"
)

// fixture is a journal as hosts have it on disk. Never change it.
const fixture File = "testdata/v1.json"

var fixtureState = State{
	ID: "J",
	Job: Job{
		ID: "K", Phase: CleaningFailed, Binding: "b2", Machine: "m", ProviderID: "hostlease://h/b2", KubernetesVersion: "v1.34.3",
		Request: "r1", RequestBinding: "b3", FailedTries: 3, Failure: "busy", Stopped: true,
	},
	Deprovisioned: "b1", Finished: []lease.BindingID{"b0", "b1"},
	Requests: []lease.RequestResult{{ID: "r1", Outcome: lease.Failed, Message: "busy"}},
}

func TestVersion1Opens(t *testing.T) {
	got, err := fixture.Load()
	if diff := cmp.Diff(fixtureState, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got)\n%s", err, diff)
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
		`{"version":3,"sha256":[]}`:              "version 3, newer",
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

// An agent that could misread a journal must refuse it, and no other.
func TestVersionRisesOnlyWithNeed(t *testing.T) {
	for want, states := range map[string][]State{
		`{"version":1,`: {fixtureState},
		`{"version":2,`: {{ID: "J", KeptFor: "MachineSet a"}, {ID: "J", Job: Job{ID: "K", Phase: Provisioned, Adopted: true}}},
	} {
		for _, s := range states {
			data, _ := Encode(s)
			if got, err := decode(data); err != nil || !got.Equal(s) || !strings.HasPrefix(string(data), want) {
				t.Errorf("%s: got %+v, %v; want it to start with %s", data, got, err, want)
			}
		}
	}
}
