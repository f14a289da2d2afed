package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/decide"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

// The data is read as a file, as the state under a correct checksum, and as
// damage to a good journal from the given offset on.
func FuzzJournal(f *testing.F) {
	good, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		f.Fatal(err)
	}
	want, err := journal.Decode(good)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good, uint16(0))
	f.Add(make([]byte, 16), uint16(100))
	f.Add([]byte(`{"id":"J","job":{"id":"K","phase":"removal","binding":"b","failedTries":1,"failure":"busy"},"finished":["a"]}`), uint16(11))
	f.Add([]byte(`{"id":"J","power":{"request":"r","verb":"powerOff","bootID":"x"},"requests":[{"id":"r","outcome":"running"}]}`), uint16(92))
	f.Add([]byte(`{"id":"J","timings":[{"step":"s","nanoseconds":1}],"stepStarted":"2030-01-02T03:04:05.6+01:00"}`), uint16(400))
	f.Add([]byte(`{"id":"J","job":{"phase":"removal","failedTries":-1,"failure":"busy"}}`), uint16(0))
	f.Add([]byte(`{"id":"J","stepStarted":"2030-01-02T03:04:05+24:00"}`), uint16(0))
	f.Fuzz(func(t *testing.T, data []byte, offset uint16) {
		refusedOrUsable(t, data)
		state := bytes.TrimSpace(data)
		refusedOrUsable(t, fmt.Appendf(nil, `{"version":1,"sha256":%q,"state":%s}`, journal.Checksum(state), state))

		damaged := slices.Clone(good)
		copy(damaged[int(offset)%len(good):], data)
		if got, err := journal.Decode(damaged); err == nil && !got.Equal(want) {
			t.Errorf("damage went unseen: %q reads as %+v", damaged, got)
		}
	})
}

func refusedOrUsable(t *testing.T, file []byte) {
	t.Helper()
	s, err := journal.Decode(file)
	if errors.Is(err, journal.ErrAbsent) {
		t.Errorf("%q passes for a first start", file)
	}
	if err != nil {
		return
	}
	report, claim := decide.Report(decide.Facts{Journal: s})
	if report.Journal == "" || report.State == "" || claim != nil && s.Job != (journal.Job{}) || decide.Pause(s.Job) < 0 {
		t.Errorf("%+v gives the report %+v and the claim %+v", s, report, claim)
	}
	saved, err := journal.Encode(s)
	if err != nil {
		t.Fatalf("%q was read, and cannot be saved: %v", file, err)
	}
	if again, err := journal.Decode(saved); err != nil || !again.Equal(s) {
		t.Errorf("%+v reads back as %+v, %v", s, again, err)
	}
}
