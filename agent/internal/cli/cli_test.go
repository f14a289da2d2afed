package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/status"
	"github.com/hostlease/hostlease/lease"
)

func TestCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	const base = "name: a\nroot: root\netcd: {endpoints: ['http://etcd.invalid:2379'], insecure: true}\n"
	for name, text := range map[string]string{"up.yaml": "stateDir: .", "down.yaml": "stateDir: none", "typo.yaml": "statedir: ."} {
		if err := os.WriteFile(name, []byte(base+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var board status.Board
	board.Post(status.Status{State: lease.InUse, Message: "first\nsecond"})
	stop, err := board.ServeSocket(".")
	if err != nil {
		t.Fatal(err)
	}
	defer stop()

	for args, want := range map[string]struct {
		exit int
		text string
	}{
		"version":                         {exitDone, "hostlease-agent "},
		"run --help":                      {exitDone, "Examples:"},
		"completion bash":                 {exitDone, "bash completion"},
		"inventory":                       {exitDone, "Memory:"},
		"inventory -o json":               {exitDone, `"cpus":`},
		"status --config up.yaml":         {exitDone, "Message:    first\n            second\n"},
		"status --config up.yaml -o json": {exitDone, `"state": "inUse"`},
		"status --config down.yaml":       {exitFailed, "no agent is running"},
		"run --config typo.yaml":          {exitUsage, `typo.yaml: line 4: unknown key "statedir"`},
		"run --config absent.yaml":        {exitUsage, "absent.yaml: no such file"},
		"inventory -o yaml":               {exitUsage, "use text or json"},
		"version extra":                   {exitUsage, "--help"},
		"stauts":                          {exitUsage, "Did you mean"},
		"completion tcsh":                 {exitUsage, "tcsh"},
	} {
		var stdout, stderr strings.Builder
		exit := Main(t.Context(), strings.Fields(args), &stdout, &stderr)
		said, other := stdout.String(), stderr.String()
		if want.exit != exitDone {
			said, other = other, said
		}
		if exit != want.exit || !strings.Contains(said, want.text) || other != "" {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want %+v", args, exit, &stdout, &stderr, want)
		}
	}
}
