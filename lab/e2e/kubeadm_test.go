package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	sentinel = "run/cluster-api/bootstrap-success.complete"
	caKey    = "etc/kubernetes/pki/ca.key"
	greeting = "etc/greeting"
	trace    = "trace"
)

// kubeadmConfig has what templates commonly add. Its commands stay under the root.
func kubeadmConfig() bootstrapv1.KubeadmConfigSpec {
	note := func(word string) []string { return []string{"echo " + word + ` >>"$HOSTLEASE_ROOT/` + trace + `"`} }
	node := bootstrapv1.NodeRegistrationOptions{Name: "{{ ds.meta_data.hostname }}"}
	return bootstrapv1.KubeadmConfigSpec{
		InitConfiguration:   bootstrapv1.InitConfiguration{NodeRegistration: node},
		JoinConfiguration:   bootstrapv1.JoinConfiguration{NodeRegistration: node},
		Files:               []bootstrapv1.File{{Path: "/" + greeting, Encoding: bootstrapv1.Base64, Content: "aGVsbG8="}},
		BootCommands:        note("boot"),
		PreKubeadmCommands:  note("pre"),
		PostKubeadmCommands: note("post"),
	}
}

// Upstream's managers make all the data here. No control plane comes up: kubeadm is a stand-in.
func TestUpstreamsBootstrapDataIsAccepted(t *testing.T) {
	l := lab.Start(t, underClusterAPI, lab.OwnWorkload, lab.NoCluster)
	for _, name := range []string{"a", "b", "c"} {
		l.AddHost(name, lab.StandInKubeadm)
	}

	first := l.CreateKubeadmCluster(kubeadmConfig())
	wantBootstrapped(t, l, first, kubeadmRole{verb: "init", kind: "InitConfiguration", controlPlane: true})
	// kubeadm init leaves this, and KubeadmControlPlane takes it as the sign that it ran.
	l.Must(l.Workload.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
	}))

	worker := l.CreateMachine("worker", lab.Kubeadm(kubeadmConfig()))
	wantBootstrapped(t, l, worker, kubeadmRole{verb: "join", kind: "JoinConfiguration"})

	// KubeadmControlPlane adds no member until it can reach the first one's etcd.
	lab.Edit(l, lab.ClusterName, func(c *controlplanev1.KubeadmControlPlane) {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, clusterv1.PausedAnnotation, "")
	})
	second := l.CreateMachine("second", lab.Kubeadm(kubeadmConfig()), lab.AsControlPlane)
	wantBootstrapped(t, l, second, kubeadmRole{verb: "join", kind: "JoinConfiguration", controlPlane: true})

	for _, m := range []*lab.Machine{worker, second} {
		h := l.Host(m.State().Host)
		l.DeleteMachine(m)
		l.WaitFree(h)
		for _, path := range []string{greeting, sentinel} {
			if readUnder(h, path) != nil {
				t.Errorf("/%s outlived Machine %s", path, m.Name)
			}
		}
	}
}

type kubeadmRole struct {
	verb, kind   string
	controlPlane bool
}

func wantBootstrapped(t *testing.T, l *lab.Lab, m *lab.Machine, role kubeadmRole) {
	t.Helper()
	h := l.WaitRunning(m)
	run := h.KubeadmRun()
	if run.Verb != role.verb {
		t.Errorf("%s ran kubeadm %s, want %s", m.Name, run.Verb, role.verb)
	}
	wantContains(t, run.Config, "kind: "+role.kind, h.Name)
	for path, want := range map[string]string{greeting: "hello", trace: "boot\npre\npost\n", sentinel: "success\n"} {
		if got := string(readUnder(h, path)); got != want {
			t.Errorf("/%s of %s holds %q, want %q", path, m.Name, got, want)
		}
	}
	key := lab.Get[corev1.Secret](l, lab.ClusterName+"-ca").Data[corev1.TLSPrivateKeyKey]
	if has := bytes.Equal(readUnder(h, caKey), key); has != role.controlPlane {
		t.Errorf("%s has the cluster's CA key: %t, want %t", m.Name, has, role.controlPlane)
	}
}

// readUnder returns a file of the host, or nil.
func readUnder(h *lab.Host, path string) []byte {
	text, _ := os.ReadFile(filepath.Join(h.Root, path))
	return text
}
