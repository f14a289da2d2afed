package process_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// startOrphan leaves a process of dir running in a session of its own, as a
// bootstrap script does. The pipe that it returns ends when the process does.
func startOrphan(t *testing.T, dir string) io.Reader {
	t.Helper()
	pipe := filepath.Join(dir, "pipe")
	must(t, os.MkdirAll(dir, 0o755))
	must(t, syscall.Mkfifo(pipe, 0o600))
	parent, err := process.Start(process.Spec{
		Name: "parent", Dir: dir, Path: "sh", Args: []string{"-c", "setsid sh -c 'echo; while sleep 60; do :; done' >pipe &"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, process.KillUnder(dir)) })
	output, err := os.Open(pipe)
	must(t, err)
	t.Cleanup(func() { output.Close() })
	_, err = output.Read(make([]byte, 1))
	must(t, err)
	<-parent.Exited()
	return output
}

func TestGuardEndsOrphansOfItsFolderOnly(t *testing.T) {
	reaper, err := tools.Reaper.Path()
	must(t, err)
	base := t.TempDir()
	guarded, neighbour := filepath.Join(base, "lab1"), filepath.Join(base, "lab10")
	startOrphan(t, neighbour)
	guard, err := process.StartGuard(reaper, guarded)
	must(t, err)
	orphan := startOrphan(t, filepath.Join(guarded, "host"))

	must(t, guard.Close())
	_, err = io.ReadAll(orphan)
	must(t, err)
	if left, err := process.Under(neighbour); err != nil || len(left) == 0 {
		t.Errorf("the neighbour's processes are %v, %v; want its orphan", left, err)
	}
}

func TestCrash(t *testing.T) {
	for name, tc := range map[string]struct{ log, want string }{
		"a data race":      {"up\n==================\nWARNING: DATA RACE\nRead at 0x1\n", "Read at 0x1"},
		"a panic":          {"up\npanic: nil map\n\ngoroutine 1\n", "goroutine 1"},
		"a recovered one":  {`level=ERROR msg="Observed a panic" panic="nil map"`, "nil map"},
		"a mere mention":   {"the script said: do not panic: all is well\n", ""},
		"a healthy server": {"up\n", ""},
	} {
		got := process.Log{Text: tc.log}.Crash()
		if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
			t.Errorf("%s: Crash() = %q, want a report with %q", name, got, tc.want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPauseReturnsOnceTheProcessIsFrozen(t *testing.T) {
	p, err := process.Start(process.Spec{Name: "idle", Dir: t.TempDir(), Path: "sleep", Args: []string{"600"}})
	must(t, err)
	defer p.Kill()
	for range 200 {
		p.Pause()
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		must(t, err)
		if !strings.Contains(string(stat), ") T ") {
			t.Fatalf("the process still runs: %s", stat)
		}
		p.Resume()
	}
}
