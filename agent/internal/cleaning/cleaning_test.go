package cleaning_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/steps"
)

var release = journal.Job{ID: "j", Binding: "a", Phase: journal.Removal}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*steps.Steps
	config *config.Config
	host   cleanup.Host
}

func newRig(t *testing.T, c *config.Config) *rig {
	t.Helper()
	h, err := cleanup.New(c.Root, c.Clean.KeepPaths)
	must(t, err)
	s, err := steps.New(c, h)
	must(t, err)
	return &rig{s, c, h}
}

func (s *rig) baselineFile() string { return filepath.Join(s.config.StateDir, "baseline.json") }

// provisioned is a test root to which the tenant has added files.
func provisioned(t *testing.T, files map[string]string, keep ...string) *rig {
	t.Helper()
	c := &config.Config{Root: t.TempDir(), StateDir: t.TempDir(), Clean: config.Clean{KeepPaths: keep}}
	s := newRig(t, c)
	must(t, s.Cleaner.BeforeProvisioning(t.Context(), journal.Job{Binding: release.Binding, Phase: journal.Bootstrap}))
	for name, text := range files {
		must(t, cmp.Or(os.MkdirAll(filepath.Dir(s.at(name)), 0o755), os.WriteFile(s.at(name), []byte(text), 0o600)))
	}
	return s
}

func (s *rig) at(path string) string { return filepath.Join(s.config.Root, path) }

func (s *rig) has(path string) bool {
	_, err := os.Lstat(s.at(path))
	return err == nil
}

func TestPodsAreClearedBeforeTheHook(t *testing.T) {
	s := provisioned(t, nil)
	s.config.Hooks.Deprovision = s.at("missing")
	t.Cleanup(func() { must(t, s.Runner.EndAll(context.Background(), "")) })
	var bounded, early bool
	*s.Cleaner.ClearPods() = func(ctx context.Context, _ cleanup.Host) error {
		runs, _ := os.ReadDir(string(s.Runner.Runs))
		_, bounded = ctx.Deadline()
		early = len(runs) == 0
		return errors.New("a volume is busy")
	}
	result := s.Cleaner.DeprovisionHook(t.Context(), release)
	if !early || !bounded || !strings.HasPrefix(result.Failure, "the deprovision hook") {
		t.Errorf("cleared first: %t, with a deadline: %t; then got %+v, want the hook tried", early, bounded, result)
	}
}

func TestANetworkFaultLeavesNoCredentials(t *testing.T) {
	s := provisioned(t, map[string]string{
		"etc/kubernetes/admin.conf": "server: https://192.0.2.9:6443", "etc/cni/net.d/10.conf": `{"bridge": "pods0"}`,
	})
	tree, err := rootfs.Open(s.config.System())
	must(t, err)
	defer tree.Close()
	record, err := undo.For(s.config).Record(tree)
	must(t, err)
	must(t, cmp.Or(record.File("token"), record.Save(), os.WriteFile(s.at("token"), nil, 0o600)))

	working := *s.Cleaner.ClearNetwork()
	*s.Cleaner.ClearNetwork() = func(context.Context, cleanup.Host) error { return errors.New("iptables is locked") }
	for range 2 {
		if got := s.Cleaner.Removal(t.Context(), release); got.Failure != "iptables is locked" || s.has("token") || s.has("etc/kubernetes") {
			t.Errorf("got %+v; token is left: %t, admin.conf: %t", got, s.has("token"), s.has("etc/kubernetes"))
		}
	}
	notes := filepath.Join(s.config.StateDir, "clues.json")
	if text, _ := os.ReadFile(notes); !strings.Contains(string(text), "192.0.2.9") || !strings.Contains(string(text), "pods0") {
		t.Errorf("a retry knows only %q", text)
	}
	*s.Cleaner.ClearNetwork() = working
	got := s.Cleaner.Removal(t.Context(), release)
	if _, err := os.Stat(notes); got.Failure != "" || err == nil {
		t.Errorf("got %+v, and for the notes %v; want success, and none for the next tenant", got, err)
	}
}

func etcdPod(flags, mountPath string) string {
	return "spec: {containers: [{command: [etcd, " + flags + "], volumeMounts: [{name: d, mountPath: " + mountPath + "}]}], " +
		"volumes: [{name: d, hostPath: {path: /data/etcd}}]}"
}

func TestEtcdDataElsewhereFailsTheCleaning(t *testing.T) {
	const manifest, data = "etc/kubernetes/manifests/etcd.yaml", "data/etcd/member/wal"
	for name, tc := range map[string]struct {
		pod         string
		keep        []string
		hook, fails bool
	}{
		"as kubeadm writes it":        {pod: etcdPod("--data-dir=/data/etcd", "/data/etcd"), fails: true},
		"mounted at the usual path":   {pod: etcdPod("--data-dir, /var/lib/etcd", "/var/lib/etcd"), fails: true},
		"a hook removes the manifest": {pod: etcdPod("--data-dir=/data/etcd", "/data/etcd"), hook: true, fails: true},
		"kept":                        {pod: etcdPod("--data-dir=/data/etcd", "/data/etcd"), keep: []string{"/data"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := provisioned(t, map[string]string{manifest: tc.pod, data: "", "data/etcd/lost+found/1": ""}, tc.keep...)
			if _, err := cleaning.Plan(t.Context(), s.config, release); (err != nil) != tc.fails {
				t.Errorf("the dry run gave %v", err)
			}
			if tc.hook {
				s.Cleaner.DeprovisionHook(t.Context(), release)
				must(t, os.Remove(s.at(manifest)))
			}
			for try := range 2 {
				got := s.Cleaner.Removal(t.Context(), release).Failure
				if (got != "") != tc.fails || tc.fails && !strings.Contains(got, "/data/etcd") || !s.has(data) || s.has(manifest) {
					t.Errorf("try %d: got %q; the data is there: %t, the manifest: %t", try, got, s.has(data), s.has(manifest))
				}
			}
			must(t, os.RemoveAll(s.at("data/etcd/member")))
			if got := s.Cleaner.Removal(t.Context(), release); got.Failure != "" {
				t.Errorf("once it is empty, got %+v", got)
			}
		})
	}
}

func TestAnOldBaselineOnlySpares(t *testing.T) {
	const edited, added, podman = "etc/cni/net.d/podman.conf", "etc/cni/net.d/later.conf", "var/lib/cni/podman"
	s := provisioned(t, map[string]string{edited: "old", podman: ""})
	must(t, s.Cleaner.BeforeProvisioning(t.Context(), journal.Job{Binding: "released", Phase: journal.Bootstrap}))
	must(t, cmp.Or(os.WriteFile(s.at(edited), []byte("new"), 0o600), os.WriteFile(s.at(added), nil, 0o600)))
	got := s.Cleaner.Removal(t.Context(), journal.Job{Request: "r"})
	if text, _ := os.ReadFile(s.at(edited)); got.Failure != "" || string(text) != "new" || !s.has(added) || !s.has(podman) {
		t.Errorf("got %+v; the config holds %q; the later one is there: %t, podman's state: %t", got, text, s.has(added), s.has(podman))
	}
}
