package cleaning_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/journal"
)

func (s *rig) put(t *testing.T, name, text string) {
	t.Helper()
	must(t, cmp.Or(os.MkdirAll(filepath.Dir(s.at(name)), 0o755), os.WriteFile(s.at(name), []byte(text), 0o640)))
}

func TestTheOperatorsKubernetesFilesOutlastATenant(t *testing.T) {
	const dir = "etc/kubernetes/"
	operators := map[string]string{
		"audit.yaml": "policy", "pki/oidc.crt": "ca", "encryption.yaml": "", "gone/file": "text", "swapped": "text",
		"large": strings.Repeat("x", 2<<20),
	}
	s, job := provisioned(t, map[string]string{"outside": "theirs"}), journal.Job{Binding: "b", Phase: journal.ProvisionHook}
	for name, text := range operators {
		s.put(t, dir+name, text)
	}
	must(t, cmp.Or(os.Chmod(s.at(dir+"gone"), 0o700), os.Symlink("audit.yaml", s.at(dir+"link")), s.Cleaner.BeforeProvisioning(t.Context(), job)))
	s.put(t, dir+"token-from-the-hook", "secret")
	job.Phase = journal.Bootstrap
	must(t, s.Cleaner.BeforeProvisioning(t.Context(), job))
	for _, name := range []string{"kubelet.conf", "pki/etcd/ca.key", "pki/sa.pub", "encryption.yaml"} {
		s.put(t, dir+name, "secret")
	}
	must(t, cmp.Or(os.RemoveAll(s.at(dir+"gone")), os.Remove(s.at(dir+"link")), os.Remove(s.at(dir+"swapped")),
		os.Symlink("../../outside", s.at(dir+"swapped"))))

	for _, job := range []journal.Job{job, job, {Request: "r"}} {
		s.mustClean(t, job)
		for name, want := range operators {
			if got, err := os.ReadFile(s.at(dir + name)); err != nil || string(got) != want {
				t.Fatalf("%s holds %.20q (%v)", name, got, err)
			}
		}
		for _, name := range []string{"kubelet.conf", "pki/etcd", "pki/sa.pub", "token-from-the-hook"} {
			if s.has(dir + name) {
				t.Errorf("%s is left", name)
			}
		}
	}
	folder, err := os.Stat(s.at(dir + "gone"))
	must(t, err)
	target, _ := os.Readlink(s.at(dir + "link"))
	if outside, _ := os.ReadFile(s.at("outside")); folder.Mode().Perm() != 0o700 || target != "audit.yaml" || string(outside) != "theirs" {
		t.Errorf("the folder has mode %v, the link leads to %q, and the file outside holds %q", folder.Mode(), target, outside)
	}
}

func TestNoKubernetesFileIsSparedInDoubt(t *testing.T) {
	for name, baseline := range map[string]string{
		"the baseline is lost":   "",
		"it notes no such files": `{"version":1,"binding":"a","phase":"Bootstrap","host":{"known":true}}`,
	} {
		s := provisioned(t, map[string]string{"etc/kubernetes/kubelet.conf": "", "etc/kubernetes/pki/etcd/ca.key": ""})
		if must(t, os.Remove(s.baselineFile())); baseline != "" {
			must(t, os.WriteFile(s.baselineFile(), []byte(baseline), 0o600))
		}
		if s.mustClean(t, release); s.has("etc/kubernetes") {
			t.Errorf("%s: /etc/kubernetes is left", name)
		}
	}
}
