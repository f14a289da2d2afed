package cleaning_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/cleaning"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

// shellHelpers write files that hold a secret, a file with a text, and a link.
const shellHelpers = `#!/bin/sh -e
put() { for file; do mkdir -p "${file%/*}"; echo secret >"$file"; done; }
say() { put "$1"; printf "$2" >"$1"; }
link() { mkdir -p "${2%/*}"; ln -sfnr "$1" "$2"; }
`

func (s *rig) shell(t *testing.T, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", shellHelpers+script)
	cmd.Dir = s.config.Root
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// setUp is a test root on which the operator has run a script.
func setUp(t *testing.T, script string, keep ...string) *rig {
	t.Helper()
	c := &config.Config{Root: t.TempDir(), StateDir: t.TempDir(), Clean: config.Clean{KeepPaths: keep}}
	s := newRig(t, c)
	t.Cleanup(func() { must(t, s.Runner.EndAll(context.Background(), "")) })
	s.shell(t, script)
	return s
}

func (s *rig) bootstrap(t *testing.T, script string) {
	t.Helper()
	must(t, s.StoreBootstrap(lease.ProvisionOrder{Bootstrap: []byte(shellHelpers + script)}))
	if got := s.Run(t.Context(), journal.Job{ID: "p", Binding: release.Binding, Phase: journal.Bootstrap}); got.Failure != "" {
		t.Fatal(got.Failure)
	}
}

// contents has each file with its text, and each link with its target.
func (s *rig) contents(t *testing.T) (lines []string) {
	t.Helper()
	must(t, filepath.WalkDir(s.config.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := os.ReadFile(path)
			if target, err := os.Readlink(path); err == nil {
				text = []byte(target)
			}
			lines = append(lines, path[len(s.config.Root):]+" "+strings.TrimSpace(string(text)))
		}
		return err
	}))
	slices.Sort(lines)
	return lines
}

func (s *rig) wantContents(t *testing.T, want []string) {
	t.Helper()
	if got := s.contents(t); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the host has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const k3sUnit = `say etc/systemd/system/k3s.service "ExecStart=/usr/local/bin/k3s \\\\\n\tserver \\\\\n\t'--data-dir' \\\\\n\t'/data/k3s'\n"`

// nodes has what each kind of node writes, and what an operator may have put there for it.
var nodes = map[string]struct{ operator, node string }{
	"k3s": {
		"say etc/rancher/k3s/registries.yaml mirrors; say var/lib/rancher/k3s/agent/images/airgap.tar images",
		`put etc/rancher/k3s/k3s.yaml etc/rancher/k3s/registries.yaml etc/rancher/node/password etc/systemd/system/k3s.service.env
		put var/lib/rancher/k3s/server/db/state.db var/lib/rancher/k3s/agent/containerd/meta.db var/lib/rancher/k3s/storage/pvc/data run/k3s/containerd/x`,
	},
	"k3s with --data-dir": {"put data/k3s/operators", k3sUnit + "; put data/k3s/server/token data/k3s/agent/containerd/meta.db"},
	"RKE2": {
		"say etc/rancher/rke2/config.yaml profile",
		"put etc/rancher/rke2/config.yaml.d/50.yaml var/lib/rancher/rke2/agent/kubelet.kubeconfig var/lib/rancher/agent/rancher2_connection_info.json",
	},
	"RKE2 with data-dir": {"", "say etc/rancher/rke2/config.yaml 'data-dir: \"/data/rke2\"\\r\\n'; put data/rke2/agent/client.key"},
	"k0s": {
		"say var/lib/k0s/images/bundle images",
		"put var/lib/k0s/kubelet.conf var/lib/k0s/kubelet/pods/1/token etc/k0s/join-token etc/systemd/system/k0sworker.service run/k0s/x",
	},
	"MicroK8s": {"", `put var/snap/microk8s/7394/credentials/kubelet.config var/snap/microk8s/common/var/lib/kubelet/pods/1/token
		link var/snap/microk8s/7394 var/snap/microk8s/current; link var/snap/microk8s/common/var/lib/kubelet var/lib/kubelet`},
	"Canonical Kubernetes": {"", "put var/snap/k8s/common/var/lib/k8sd/state/cluster.key var/snap/k8s/common/args/kubelet etc/kubernetes/kubelet.conf"},
	"a kubelet with --root-dir": {
		"put data/operators data/old/pods/theirs",
		`say var/lib/kubelet/kubeadm-flags.env '# --root-dir=/data/old\nARGS="--root-dir=/data"'
		put etc/kubernetes/kubelet.conf data/pods/1/token data/cpu_manager_state`,
	},
	"a link to a disk of the kubelet's": {
		"mkdir -p data/kubelet; put data/other; link data/kubelet var/lib/kubelet; say var/lib/kubelet/config.json registries",
		"put var/lib/kubelet/pki/kubelet-client-current.pem var/lib/kubelet/pods/1/token var/lib/kubelet/anything",
	},
	"a link to a disk that others use": {
		"put data/database/table data/pki/operators.key; link data var/lib/kubelet",
		"put var/lib/kubelet/pki/kubelet-client-current.pem var/lib/kubelet/pods/1/token",
	},
	"links of all kinds": {
		`say data/k/audit.yaml policy; say data/cni/50.conflist operators; mkdir data/etcd data/logs data/k3s
		link data/k etc/kubernetes; link data/etcd var/lib/etcd; link data/logs var/log/pods; link data/cni etc/cni/net.d; link data/k3s var/lib/rancher/k3s`,
		`put etc/kubernetes/admin.conf etc/kubernetes/audit.yaml var/lib/etcd/member/wal var/log/pods/a_b_0123456789/0.log
		put etc/cni/net.d/calico-kubeconfig etc/cni/net.d/50.conflist var/lib/rancher/k3s/server/token`,
	},
	"a link that the bootstrap makes": {"put mnt/operators", "link mnt var/lib/kubelet; put var/lib/kubelet/kubeconfig var/lib/kubelet/pods/1/token"},
}

func TestATenantOfAnyLayoutLeavesTheHostAsItWas(t *testing.T) {
	for name, tc := range nodes {
		t.Run(name, func(t *testing.T) {
			s := setUp(t, tc.operator)
			before := s.contents(t)
			for range 2 {
				if seen := s.host.Evidence(); seen != nil {
					t.Fatalf("without a node, the host holds %q", seen)
				}
				s.bootstrap(t, tc.node)
				bound := s.contents(t)
				if _, err := cleaning.Plan(t.Context(), s.config, release); err != nil || s.host.Evidence() == nil {
					t.Errorf("the dry run gave %v, and the evidence is %q", err, s.host.Evidence())
				}
				s.wantContents(t, bound)
				s.mustClean(t, release)
				s.wantContents(t, before)
				must(t, os.Remove(s.baselineFile())) // as if the next binding had another ID
			}
		})
	}
}

func TestANodeOfAnyLayoutThatWasThereIsTakenOff(t *testing.T) {
	for name, tc := range nodes {
		t.Run(name, func(t *testing.T) {
			s := setUp(t, tc.operator+"\n"+tc.node)
			s.mustClean(t, journal.Job{Binding: "adopted", Adopted: true})
			for _, line := range s.contents(t) {
				if strings.Contains(line, "token ") || s.host.Evidence() != nil {
					t.Errorf("%s is left, and the evidence is %q", line, s.host.Evidence())
				}
			}
			if err := s.host.CheckLayout(false, false); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestADistributionThatIsOnlyInstalledStaysTheOperators(t *testing.T) {
	s := setUp(t, "say etc/rancher/k3s/registries.yaml old")
	s.bootstrap(t, "put etc/kubernetes/kubelet.conf")
	s.shell(t, "say etc/rancher/k3s/registries.yaml new; say var/lib/k0s/bin/kubelet program")
	s.mustClean(t, release)
	s.wantContents(t, []string{"/etc/rancher/k3s/registries.yaml new", "/var/lib/k0s/bin/kubelet program"})
}

func TestLocalVolumesStayForThePoolAlone(t *testing.T) {
	s := setUp(t, "")
	s.bootstrap(t, "put var/lib/rancher/k3s/server/token var/lib/rancher/k3s/storage/pvc/data")
	s.mustClean(t, journal.Job{Binding: release.Binding, KeepDisks: true})
	s.wantContents(t, []string{"/var/lib/rancher/k3s/storage/pvc/data secret"})
	s.mustClean(t, journal.Job{Request: "r"})
	s.wantContents(t, nil)
}

func TestWhatTheBootstrapMadeGoesOrIsListed(t *testing.T) {
	const units = "etc/systemd/system/"
	s := setUp(t, "say "+units+"old.service old; say etc/fstab old; put root/.kube/operators; mkdir -p usr/local/bin opt", "/usr/local/bin/kept")
	before := s.contents(t)
	s.bootstrap(t, `put `+units+`vpn.service `+units+`old.service.d/proxy.conf `+units+`ssh.service.d/port.conf
		link `+units+`vpn.service `+units+`multi-user.target.wants/vpn.service
		put usr/local/bin/vpn usr/local/bin/kept root/.kube/config home/ubuntu/.kube/config opt/vpn/key etc/fstab`)
	s.shell(t, "say "+units+"later.service later; say "+units+"old.service.d/later.conf later; say usr/local/bin/later later")

	plan, err := cleaning.Plan(t.Context(), s.config, release)
	for _, line := range []string{"remove /" + units + "vpn.service", "leave /opt/vpn, which the bootstrap made"} {
		if err != nil || !slices.Contains(plan, line) {
			t.Errorf("the dry run gave %v, and lacks %q:\n%s", err, line, strings.Join(plan, "\n"))
		}
	}
	s.mustClean(t, release)
	s.wantContents(t, slices.Concat(before[1:], []string{
		"/etc/fstab secret", "/opt/vpn/key secret", "/usr/local/bin/kept secret", "/usr/local/bin/later later",
		"/" + units + "later.service later", "/" + units + "old.service.d/later.conf later", "/" + units + "ssh.service.d/port.conf secret",
	}))
	s.wantLeftovers(t, "/"+units+"old.service.d", "/"+units+"ssh.service.d", "/opt/vpn", "/etc/fstab")

	s.shell(t, "rm -r "+units+"*.d")
	s.mustClean(t, journal.Job{Request: "r"})
	s.wantLeftovers(t, "/opt/vpn", "/etc/fstab")
}

func (s *rig) wantLeftovers(t *testing.T, paths ...string) {
	t.Helper()
	if got := s.Cleaner.Leftovers(); !slices.EqualFunc(got, paths, func(line, path string) bool { return strings.HasPrefix(line, path+",") }) {
		t.Errorf("the leftovers are %q, want %q", got, paths)
	}
}

func TestABootstrapThatIsCancelledLosesItsUnitsToo(t *testing.T) {
	s := setUp(t, "mkfifo started")
	must(t, s.StoreBootstrap(lease.ProvisionOrder{Bootstrap: []byte(shellHelpers + "put etc/systemd/system/vpn.service; echo >started; sleep 600")}))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(s.at("started")) // the test fails below
		cancel()
	}()
	s.Run(ctx, journal.Job{ID: "p", Binding: release.Binding, Phase: journal.Bootstrap})
	if s.mustClean(t, release); s.has("etc/systemd/system/vpn.service") {
		t.Error("the unit is left")
	}
}

func TestImmutableFoldersAndFilesGo(t *testing.T) {
	s := setUp(t, "", "/var/lib/kubelet/locked/kept")
	s.bootstrap(t, "put var/lib/kubelet/pods/1/mount/file var/lib/kubelet/locked/kept var/lib/kubelet/locked/log")
	t.Cleanup(func() { _ = exec.Command("chattr", "-R", "-ia", s.config.Root).Run() }) // or the folder's removal fails
	lock := exec.Command("sh", "-ec", "chattr +i pods/1/mount/file pods/1/mount locked; chattr +a locked/log")
	lock.Dir = s.at("var/lib/kubelet")
	testneed.Met(t, "root, chattr, and a file system with attributes", lock.Run())
	s.mustClean(t, release)
	s.wantContents(t, []string{"/var/lib/kubelet/locked/kept secret"})
	if os.Remove(s.at("var/lib/kubelet/locked/kept")) == nil {
		t.Error("the folder that stays is no longer immutable")
	}
}

func TestABootstrapWhoseRunWasRemovedDoesNotRunAgain(t *testing.T) {
	s := setUp(t, "")
	s.bootstrap(t, "echo once >>ran")
	must(t, os.RemoveAll(string(s.Runner.Runs)))
	if got := s.Run(t.Context(), journal.Job{ID: "p", Binding: release.Binding, Phase: journal.Bootstrap}); !strings.Contains(got.Failure, "is lost") {
		t.Errorf("got %+v", got)
	}
	s.wantContents(t, []string{"/ran once"})
}
