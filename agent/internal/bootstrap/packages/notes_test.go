package packages

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyWhatAnInstallAddedIsRemoved(t *testing.T) {
	before := installed{"own": "installed 1", "rival": "installed 1", "old": "config-files 1", "same": "installed 1"}
	now := installed{
		"own": "installed 2", "rival": "config-files 1", "old": "installed 1", "same": "installed 1",
		"tool": "installed 1", "broken": "half-configured 1", "linux-image-6": "installed 1",
	}
	nothingGoes := record{Staying: []string{"broken", "linux-image-6", "old", "tool"}, Changed: []string{"own", "rival"}}
	for name, tc := range map[string]struct {
		running operation
		want    record
	}{
		"an install": {
			operation{before, "this", true},
			record{Added: []string{"broken", "tool"}, Staying: []string{"linux-image-6", "old"}, Changed: []string{"own"}, Replaced: []string{"rival"}},
		},
		"an upgrade":                 {operation{before, "this", false}, nothingGoes},
		"an install that a boot cut": {operation{before, "earlier", true}, nothingGoes},
	} {
		got := record{Running: &tc.running}
		if got.compare(now, "this"); !cmp.Equal(got, tc.want) {
			t.Errorf("%s: %s", name, cmp.Diff(tc.want, got))
		}
	}
}

func TestNotesThatCannotBeReadFailTheCleaning(t *testing.T) {
	for _, text := range []string{"{", `{"version":2,"added":["a"]}`} {
		n := In(t.TempDir())
		if err := os.WriteFile(string(n), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := n.Remove(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "by hand") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
