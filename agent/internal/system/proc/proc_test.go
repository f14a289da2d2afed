package proc

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestMentioning(t *testing.T) {
	const mark = "PROC_TEST_MARK=1"
	for name, tc := range map[string]struct {
		env             []string
		listed, skipped bool
	}{
		"the text is found":                 {env: []string{"A=b", mark}, listed: true},
		"so it is behind a long variable":   {env: []string{"A=" + strings.Repeat("b", 100_000), mark}, listed: true},
		"another process is not read again": {env: []string{"A=b"}, skipped: true},
		"one that shows nothing is":         {env: []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "cat")
			cmd.Env = tc.env
			in, _ := cmd.StdinPipe()
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = cmd.Wait() })
			_, _ = in.Write([]byte{0})
			if _, err := out.Read(make([]byte, 1)); err != nil { // its environment is set once it answers
				t.Fatal(err)
			}
			others := map[int]bool{}
			found, err := Mentioning(others, mark)
			listed := slices.ContainsFunc(found, func(p Process) bool { return p.PID == cmd.Process.Pid })
			if skipped := others[cmd.Process.Pid]; err != nil || listed != tc.listed || skipped != tc.skipped {
				t.Errorf("listed: %t, skipped from now on: %t (%v); want %t and %t", listed, skipped, err, tc.listed, tc.skipped)
			}
		})
	}
}
