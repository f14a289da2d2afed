//go:build hosts

package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestInstallPage(t *testing.T) {
	l := lab.StartEmpty(t, "hostlease")
	dist := thisRelease(t)
	l.Must(os.Symlink(dist, filepath.Join(l.Dir, "dist")))
	node, worker := l.AddControlPlaneNode("control"), l.BootServer("worker-0")
	onServer := "cd " + lab.ServerSteps + "\n"

	// The first block builds the release, as thisRelease has.
	node.Receive(filepath.Join(l.Dir, "dist"))
	node.Run(onServer + l.Commands("how-to/install.md", "# Install", 2)[1])
	wantNoWarning(t, l.Shell(l.Commands("how-to/install.md", "## 1. Apply the manifests", 1)[0]))
	l.WatchHosts()
	l.Shell(l.Commands("how-to/install.md", "## 2. Enrol", 1)[0])
	install := l.Commands("how-to/install.md", "## 3. Install the package", 2)
	worker.Receive(filepath.Join(l.Dir, "enrolled", worker.Name), packageIn(t, dist, "deb"))
	worker.Run(onServer + install[0])
	l.WaitPhase(worker.Host, v1alpha1.PhaseAvailable)
	wantText(t, "the list of Hosts", l.Shell(install[1]), worker.Name, "Available")

	wantText(t, "the namespace's labels", l.Shell("kubectl get namespace hostlease --show-labels"), "pod-security.kubernetes.io/enforce=restricted")
	wantCoordinatorAs(t, node, "65532")
	m := l.CreateMachine("worker", lab.Joining())
	l.WaitRunning(m)
	l.Wait("a Ready Node", worker.NodeReady)

	// OpenShift gives each namespace's Pods a user of its own, in the group 0.
	l.Shell(`kubectl -n hostlease patch deployment/hostlease-coordinator \
		--patch '{"spec": {"template": {"spec": {"securityContext": {"runAsUser": 1000770000, "runAsGroup": 0}}}}}'
		kubectl -n hostlease rollout status deployment/hostlease-coordinator`)
	wantCoordinatorAs(t, node, "1000770000")
	release(t, l, m, worker)

	wantNoWarning(t, l.Shell(`kubectl apply --dry-run=server -f dist/gate-loadbalancer.yaml
		sed 's|MACHINE_API_IMAGE|localhost/machine-api-operator|' dist/openshift.yaml | kubectl apply --dry-run=server -f -`))
}

// wantNoWarning also covers the Pod security profile, of which a Deployment only gets a warning.
func wantNoWarning(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, "Warning") {
		t.Errorf("kubectl warns:\n%s", output)
	}
}

func wantCoordinatorAs(t *testing.T, node *lab.Server, uid string) {
	t.Helper()
	if got := node.Run(`ps -o uid= -p "$(pgrep -d, -f '^/hostlease-coordinator run')"`); got != uid {
		t.Errorf("the coordinator runs as %q, want %s", got, uid)
	}
}
