package cleaning_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

func TestWhatIsOlderThanTheTenantStaysBesideItsFiles(t *testing.T) {
	for name, tc := range map[string]struct{ operator, node string }{
		"in a shared --data-dir": {
			"say data/k3s/storage/table mine; say data/k3s/server/notes mine", k3sUnit + "; put data/k3s/server/token data/k3s/storage/pvc/data",
		},
		"in the kubelet's folder": {"say var/lib/kubelet/credential-provider-config.yaml mine", "put var/lib/kubelet/kubeconfig"},
		"in the files of a login": {
			"say root/.kube/config mine; say root/.ssh/authorized_keys mine; mkdir -p home/ops/.ssh",
			"put root/.kube/config home/ops/.ssh/authorized_keys; echo secret >>root/.ssh/authorized_keys",
		},
		"beside Rancher's agent alone": {"", "put var/lib/rancher/agent/rancher2_connection_info.json etc/rancher/agent/config.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			s := setUp(t, tc.operator)
			before := s.contents(t)
			s.bootstrap(t, tc.node)
			s.mustClean(t, release)
			s.wantContents(t, before)
		})
	}
}

func TestOnlyAUnitThatRunsTheDistributionIsItsOwn(t *testing.T) {
	s := setUp(t, `put var/lib/rancher/k3s/server/token etc/systemd/system/k3s-edge.service.env
		say etc/systemd/system/k3s-edge.service 'ExecStart=/usr/local/bin/k3s \\\n    agent\n'
		say etc/systemd/system/k3s-backup.service 'ExecStart=/usr/local/bin/k3s etcd-snapshot save'`)
	s.mustClean(t, journal.Job{Binding: "adopted", Adopted: true})
	s.wantContents(t, []string{"/etc/systemd/system/k3s-backup.service ExecStart=/usr/local/bin/k3s etcd-snapshot save"})
}

func TestALinkInsideAnAreaHidesNoDatastore(t *testing.T) {
	const linked = "mkdir fast; link fast var/lib/rancher/rke2/server/db"
	s := setUp(t, "")
	s.bootstrap(t, linked+"; put var/lib/rancher/rke2/server/db/etcd/wal")
	for range 2 {
		if got := s.Run(t.Context(), journal.Job{ID: "c", Binding: release.Binding, Phase: journal.Removal}); !strings.Contains(got.Failure, "server/db is a symbolic link") {
			t.Fatalf("got %+v", got)
		}
	}
	s.shell(t, "rm -r fast/etcd")
	s.mustClean(t, release)
	if err := setUp(t, linked).host.CheckLayout(false, false); err == nil {
		t.Error("a free host with such a link would take a Machine")
	}
}

func TestAnAdoptedHostLosesItsCNIsCredentials(t *testing.T) {
	s := setUp(t, `put etc/kubernetes/kubelet.conf etc/cni/net.d/calico-kubeconfig; say etc/cni/net.d/87-podman.conflist mine
		say etc/cni/net.d/10-calico.conflist '{"kubeconfig": "/etc/cni/net.d/calico-kubeconfig"}'; say etc/cni/net.d/20-other.conf whose`)
	s.mustClean(t, journal.Job{Binding: "adopted", Adopted: true})
	s.wantContents(t, []string{"/etc/cni/net.d/20-other.conf whose", "/etc/cni/net.d/87-podman.conflist mine"})
	s.wantLeftovers(t, "/etc/cni/net.d/20-other.conf")
}

func TestWhatTheBootstrapChangedOrRemovedIsListedWhileItLasts(t *testing.T) {
	const enabled = "etc/systemd/system/multi-user.target.wants/firewalld.service"
	s := setUp(t, "say etc/motd old; mkdir etc/wireguard; link etc/motd "+enabled)
	s.bootstrap(t, "put etc/motd etc/wireguard/wg0.conf; rm "+enabled)
	for _, job := range []journal.Job{release, {Request: "r"}} {
		s.mustClean(t, job)
		s.wantLeftovers(t, "/etc/wireguard/wg0.conf", "/etc/motd", "/"+enabled)
	}
	s.shell(t, "say etc/motd mended; link etc/motd "+enabled)
	s.wantLeftovers(t, "/etc/wireguard/wg0.conf")
}

func TestTheOperatorsLaterEditsAreNotLost(t *testing.T) {
	s := setUp(t, "say etc/kubernetes/audit.yaml old; say etc/kubernetes/cloud.yaml old; say etc/cni/net.d/50.conflist old")
	s.bootstrap(t, "put etc/kubernetes/kubelet.conf etc/kubernetes/cloud.yaml")
	s.shell(t, "say etc/kubernetes/audit.yaml new; say etc/cni/net.d/50.conflist new")
	s.mustClean(t, release)
	s.wantContents(t, []string{"/etc/kubernetes/audit.yaml new", "/etc/kubernetes/cloud.yaml old", "/etc/cni/net.d/50.conflist old"})
	s.wantLeftovers(t, "/etc/kubernetes/audit.yaml")
	if aside, err := os.ReadFile(filepath.Join(s.config.StateDir, "replaced/50.conflist")); string(aside) != "new" {
		t.Errorf("the copy of CNI's config has %q, %v", aside, err)
	}
}

func TestALaterEditOrFileOnAnOperatorsDiskStays(t *testing.T) {
	s := setUp(t, "say data/k3s/storage/table old; mkdir disk; link disk var/lib/kubelet")
	s.bootstrap(t, k3sUnit+"; put data/k3s/server/token disk/pods/1/token disk/of-the-bootstrap")
	must(t, s.Cleaner.SetBootstrapEnd(time.Now())) // as if it had ended long ago
	s.shell(t, `say data/k3s/storage/table new; touch now; until [ disk -nt now ]; do touch disk; done; rm now; say disk/backups/dump mine`)
	s.mustClean(t, release)
	s.wantContents(t, []string{"/data/k3s/storage/table new", "/disk/backups/dump mine", "/var/lib/kubelet ../../disk"})
}

func TestOnlyTheBootstrapsKeysGo(t *testing.T) {
	s := setUp(t, `say root/.ssh/authorized_keys 'mine\n'`)
	s.bootstrap(t, "echo tenant >>root/.ssh/authorized_keys; put run/kubeadm/join.yaml root/.docker/config.json")
	s.shell(t, "echo colleague >>root/.ssh/authorized_keys")
	s.mustClean(t, release)
	s.wantContents(t, []string{"/root/.ssh/authorized_keys mine\ncolleague"})
}

func TestCleaningAHostWithNoNodeSparesTheOperatorsFiles(t *testing.T) {
	s := setUp(t, "say etc/kubernetes/audit.yaml mine")
	s.mustClean(t, journal.Job{Request: "r"})
	s.wantContents(t, []string{"/etc/kubernetes/audit.yaml mine"})
}

func TestAPathIsKeptBeforeTheAgentRestarts(t *testing.T) {
	s, file := setUp(t, "put etc/kubernetes/kubelet.conf etc/kubernetes/audit.yaml"), filepath.Join(t.TempDir(), "agent.yaml")
	text := "name: a\nroot: " + s.config.Root + "\nstateDir: " + s.config.StateDir + "\netcd: {endpoints: ['http://etcd.invalid:2379'], insecure: true}\n"
	must(t, os.WriteFile(file, []byte(text), 0o600))
	c, err := config.Load(file)
	must(t, errors.Join(err, os.WriteFile(file, []byte(text+"clean: {keepPaths: [/etc/kubernetes/audit.yaml]}"), 0o600)))
	s = newRig(t, c)
	if got := s.Run(t.Context(), journal.Job{Request: "r", Phase: journal.Removal}); got.Failure != "" {
		t.Error(got.Failure)
	}
	s.wantContents(t, []string{"/etc/kubernetes/audit.yaml secret"})
}
