package supervise

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

func script(t *testing.T, text string) (Runs, Program) {
	t.Helper()
	dir, runs := t.TempDir(), Runs(t.TempDir())
	p := Program{Path: filepath.Join(dir, "script"), Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}
	if err := os.WriteFile(p.Path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := runs.EndAll(context.Background(), ""); err != nil {
			t.Error(err)
		}
	})
	return runs, p
}

// survivors counts the processes that work in the program's folder.
func survivors(t *testing.T, p Program) (n int) {
	t.Helper()
	all, err := procfs.AllProcs()
	if err != nil {
		t.Fatal(err)
	}
	for _, proc := range all {
		if cwd, _ := proc.Cwd(); cwd == p.Dir {
			if name, _ := proc.Comm(); name == "sleep" || name == "script" {
				n++
			}
		}
	}
	return n
}

func TestFailuresSayWhatHappened(t *testing.T) {
	for text, want := range map[string]string{
		"#!/bin/sh\nexit 3":                      "failed with exit status 3, and printed nothing",
		"#!/bin/sh\nprintf 'a\\0\\377b'; kill 0": "was killed by SIGTERM; its output ends:\na?b",
		"#!/bin/sh\r\nexit 0\r\n":                "not CRLF",
	} {
		runs, p := script(t, text)
		if err := runs.Run(t.Context(), "r", p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestARunWithAResultDoesNotStartAgain(t *testing.T) {
	runs, p := script(t, "#!/bin/sh\nmkdir once")
	p.Repeatable = true
	if err := errors.Join(runs.Run(t.Context(), "r", p), runs.Run(t.Context(), "r", p)); err != nil {
		t.Error(err)
	}
}

func TestEndAllOutrunsATreeThatForks(t *testing.T) {
	runs, p := script(t, "#!/bin/sh\nfor i in 1 2 3; do (for j in $(seq 50); do (setsid sleep 600 &); done; sleep 600) & done")
	if err := runs.Run(t.Context(), "r", p); err != nil || survivors(t, p) == 0 {
		t.Fatalf("the tree did not start: %v", err)
	}
	if err := runs.EndAll(t.Context(), ""); err != nil || survivors(t, p) > 0 {
		t.Errorf("%d processes are left: %v", survivors(t, p), err)
	}
}

func TestEndAllFindsWhatAKilledSupervisorLeft(t *testing.T) {
	const orphan = "#!/bin/sh\nkill -9 $PPID; exec sleep 600"
	runs, p := script(t, orphan)
	otherRuns, other := script(t, orphan)
	for runs, p := range map[Runs]Program{runs: p, otherRuns: other} {
		if err := runs.Run(t.Context(), "r", p); !errors.Is(err, ErrCutShort) {
			t.Fatalf("got %v, want it cut short", err)
		}
	}
	if err := runs.EndAll(t.Context(), ""); err != nil || survivors(t, p) != 0 || survivors(t, other) != 1 {
		t.Errorf("%d of ours and %d of another agent's are left: %v", survivors(t, p), survivors(t, other), err)
	}
}

func TestAShutdownCutsAProgramShort(t *testing.T) {
	// The trap gives the supervisor the time to take in its own signal.
	runs, p := script(t, "#!/bin/sh\nmkdir once || exit 0\ntrap 'sleep 0.2; exit 1' TERM\nkill $PPID $$")
	p.Repeatable = true
	if err := runs.Run(t.Context(), "r", p); err != nil {
		t.Errorf("it was not repeated: %v", err)
	}
}

func TestAResultThatCannotBeStoredIsNotLost(t *testing.T) {
	// Nothing can be renamed over a folder, as on a disk that has turned read-only.
	const blockResult = "#!/bin/sh\nmkdir \"$HOSTLEASE_RUN/" + resultFile + "\"\n"
	runs, p := script(t, blockResult)
	if err := runs.Run(t.Context(), "r", p); err != nil {
		t.Errorf("a program that succeeded %v", err)
	}
	runs, p = script(t, blockResult+"exit 3")
	if err := runs.Run(t.Context(), "r", p); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v, want its exit status", err)
	}
}
