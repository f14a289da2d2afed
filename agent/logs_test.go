package agent_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

// wantLog compares the latest log, which it spells as "step: output failure|".
func (r *rig) wantLog(want string) {
	r.Helper()
	logs, err := r.mirror.Logs(r.Context(), hostName, lease.LogQuery{})
	r.must(err)
	got := ""
	for _, s := range logs[len(logs)-1].Steps {
		got += fmt.Sprintf("%s: %s%s|", s.Name, s.Output, s.Failure)
	}
	if got != want {
		r.Errorf("the log is %q, want %q", got, want)
	}
}

func TestLogsOutlastARestartAndTheCleaningButNotOnDisk(t *testing.T) {
	r := newRig(t)
	r.hooks("echo before", "echo after")
	r.start()
	r.provision("a", "echo print$((1+1)); exit 7")
	r.awaitState(lease.ProvisioningFailed)
	const failed = "provision hook: before\n|bootstrap: print2\nthe bootstrap script failed with exit status 7|"
	r.wantLog(failed)

	r.halt()
	if got := r.start(); got.Report.Logs.Unstored == "" {
		t.Error("the new agent does not ask for its failure to be stored")
	}
	r.wantLog(failed)

	r.release("a") // though nobody stores the log
	r.wantLog(failed + "deprovision hook: after\n|cleaning: |")
	r.must(filepath.WalkDir(r.path("state"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), "print2") {
				t.Errorf("%s still has the tenant's output", path)
			}
		}
		return nil
	}))
}
