//go:build install

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const module = "github.com/hostlease/hostlease"

func TestInstalledProgramsRunTheMainJob(t *testing.T) {
	bin, commit := goInstall(t)
	l := lab.Start(t, lab.ProgramsIn(bin), lab.LeaderElection)
	wantExit(t, l, 0, []string{"version"}, commit)
	hosts := []*lab.Host{l.AddHost("a"), l.AddHost("b")}

	pool := l.CreatePool("workers", 2)
	for _, m := range l.WaitSize(pool, 2) {
		wantOneIdentity(t, l, m, l.WaitRunning(m))
	}
	pool.Scale(0)
	l.WaitSize(pool, 0)
	for _, h := range hosts {
		l.WaitFree(h)
		l.WantRan(h, lab.DeprovisionHook, 1)
		wantContains(t, h.Agent.Log(), commit)
	}
}

// goInstall commits the working tree to a new repository, and installs both
// programs from its URL. The dependencies come from the module cache, since
// the tests have no network.
func goInstall(t *testing.T) (bin, commit string) {
	t.Helper()
	checkout, err := tools.Checkout()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	bin, repository := filepath.Join(dir, "bin"), filepath.Join(dir, "hostlease.git")
	env := append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0", "GOWORK=off", "GOPROXY=off", "GOSUMDB=off", "GONOPROXY="+module,
		"GIT_CONFIG_GLOBAL="+filepath.Join(dir, "gitconfig"), "GIT_ALLOW_PROTOCOL=file")
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	git := func(args ...string) string {
		t.Helper()
		return run("git", append([]string{"--git-dir=" + repository, "--work-tree=" + checkout}, args...)...)
	}
	run("git", "config", "--global", "url.file://"+repository+".insteadOf", "https://"+module)
	run("git", "init", "--bare", repository)
	git("add", "--all")
	git("-c", "user.name=lab", "-c", "user.email=lab@example.invalid", "commit", "--message=The working tree")
	commit = git("rev-parse", "--short=12", "HEAD")

	// The module cache is the user's, so that no dependency is compiled again.
	cache := run("go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		for _, pattern := range []string{module + "@*" + commit, "cache/download/" + module + "/@v/*" + commit + ".*"} {
			ours, _ := filepath.Glob(filepath.Join(cache, pattern)) // fails only on a bad pattern
			for _, path := range ours {
				if err := os.RemoveAll(path); err != nil {
					t.Error(err)
				}
			}
		}
	})
	run("go", "install", "-modcacherw", module+"/agent/cmd/hostlease-agent@"+commit, module+"/coordinator/cmd/hostlease-coordinator@"+commit)
	return bin, commit
}
