package cleaning_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

func TestWhichBaselineACleaningUses(t *testing.T) {
	s := setUp(t, "")
	c := s.config
	folder := filepath.Join(c.Root, "var/lib/cni")
	write := func(name string) error { return os.WriteFile(filepath.Join(folder, name), nil, 0o600) }
	begin := func(phase journal.Phase) error {
		return s.Cleaner.BeforeProvisioning(t.Context(), journal.Job{Binding: "a", Phase: phase})
	}
	// The last call is a restarted agent's.
	if err := cmp.Or(os.MkdirAll(folder, 0o755), begin(journal.ProvisionHook), write("hook"),
		begin(journal.Bootstrap), write("tenant"), begin(journal.Bootstrap)); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		job          journal.Job
		hook, tenant bool // whether that file goes
	}{
		"a release":                     {journal.Job{Binding: "a"}, false, true},
		"an order after a quarantine":   {journal.Job{Binding: "a", Request: "r"}, false, true},
		"a release before any step":     {journal.Job{Binding: "b"}, false, false},
		"an order for somebody's files": {journal.Job{Request: "r"}, false, true},
	} {
		plan, err := cleaning.Plan(t.Context(), c, tc.job)
		if err != nil || slices.Contains(plan, "remove /var/lib/cni/hook") != tc.hook || slices.Contains(plan, "remove /var/lib/cni/tenant") != tc.tenant {
			t.Errorf("%s: got %q, %v", name, plan, err)
		}
	}
}
