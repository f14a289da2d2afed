// Package hooks tests the example hooks against stand-ins for package managers.
package hooks

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstallKubelet(t *testing.T) {
	const (
		installs = `[ "$1" != install ] || echo 1.34.3 >installed`
		aptCalls = "apt-get update\napt-get install -y -o DPkg::Lock::Timeout=300 --allow-downgrades --allow-change-held-packages " +
			"kubelet=1.34.3-* kubeadm=1.34.3-*\n"
		dnfCalls = "dnf install -y --setopt=disable_excludes=kubernetes kubelet-1.34.3 kubeadm-1.34.3\n"
	)
	for name, tc := range map[string]struct{ version, had, manager, does, calls, fault string }{
		"apt":                  {"v1.34.3", "1.33.0", "apt-get", installs, aptCalls + "apt-mark hold kubelet kubeadm\n", ""},
		"dnf":                  {"1.34.3", "", "dnf", installs, dnfCalls, ""},
		"already there":        {"v1.34.3", "1.34.3", "apt-get", installs, "", ""},
		"not in a repository":  {"v1.34.3", "", "apt-get", "exit 100", aptCalls, "a repository for Kubernetes 1.34"},
		"another copy on PATH": {"v1.34.3", "1.34.30", "dnf", ":", dnfCalls, "still not 1.34.3"},
		"no version":           {"", "", "dnf", installs, "", "set its spec.version"},
		"a pattern":            {"v1.*", "", "dnf", installs, "", "use a release"},
		"no package manager":   {"v1.34.3", "", "zypper", installs, "", "neither apt-get nor dnf"},
	} {
		t.Run(name, func(t *testing.T) {
			const note = `echo "${0##*/} $*" >>calls; `
			dir := t.TempDir()
			for file, text := range map[string]string{
				"installed": tc.had + "\n",
				"kubelet":   "#!/bin/sh\nread v <installed; echo Kubernetes v$v",
				"kubeadm":   "#!/bin/sh\nread v <installed; echo v$v",
				"apt-mark":  "#!/bin/sh\n" + note,
				tc.manager:  "#!/bin/sh\n" + note + tc.does,
			} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			hook, err := filepath.Abs("install-kubelet")
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), hook)
			// With nothing else on PATH, the machine's package manager is out of reach.
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "HOSTLEASE_KUBERNETES_VERSION=" + tc.version}
			output, err := cmd.CombinedOutput()
			if (err != nil) != (tc.fault != "") || !strings.Contains(string(output), tc.fault) {
				t.Errorf("got %v and %q, want %q", err, output, tc.fault)
			}
			if calls, _ := os.ReadFile(filepath.Join(dir, "calls")); string(calls) != tc.calls {
				t.Errorf("it ran:\n%swant:\n%s", calls, tc.calls)
			}
		})
	}
}
