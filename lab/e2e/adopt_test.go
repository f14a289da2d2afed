package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// joinedByHand returns a host whose Node has the suffix after its name.
func joinedByHand(l *lab.Lab, name, suffix, providerID string) (h *lab.Host, node string) {
	h = l.NewHost(name)
	node = h.Name + suffix
	l.Must(os.Mkdir(filepath.Join(h.Root, "etc"), 0o755))
	l.Must(os.WriteFile(filepath.Join(h.Root, "etc/machine-id"), []byte("id-of-"+h.Name+"\n"), 0o644))
	h.StartKubelet("--name="+node, "--provider-id="+providerID, "--machine-id=id-of-"+h.Name)
	l.Wait("Node "+node, func() bool { return lab.Get[corev1.Node](l, node) != nil })
	h.Enroll()
	h.Agent.Start()
	l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonInUse)
	return h, node
}

func adopt(t *testing.T, l *lab.Lab, status int, args ...string) string {
	t.Helper()
	result := l.CoordinatorCommand(append([]string{"adopt", "--wait=1m"}, args...)...)
	if result.ExitCode != status {
		t.Fatalf("adopt %q: got %+v, want exit status %d", args, result, status)
	}
	return result.Stdout + result.Stderr
}

func wantUnadopted(t *testing.T, l *lab.Lab, h *lab.Host) {
	t.Helper()
	if l.Machine(h.Name).State().Exists || h.Object().Spec.Binding != nil {
		t.Errorf("%s has a Machine or a binding", h.Name)
	}
}

func TestAdoptAndRelease(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		t.Parallel()
		for name, tc := range map[string]struct{ suffix, scheme string }{
			"under another name, with a providerID": {".example.com", "metal3://old/"},
			"with no providerID":                    {},
		} {
			t.Run(name, func(t *testing.T) {
				l := lab.Start(t, lab.Under(api))
				providerID := tc.scheme
				if providerID != "" {
					providerID += l.Namespace
				}
				h, node := joinedByHand(l, "h", tc.suffix, providerID)
				uid := lab.Get[corev1.Node](l, node).UID
				wantContains(t, adopt(t, l, 0, h.Name, "--node="+node, "--dry-run"), "kind: Machine", "delete Node "+node, "/var/lib/etcd", "deprovision-hook")
				wantUnadopted(t, l, h)

				for range 2 {
					wantContains(t, adopt(t, l, 0, h.Name, "--node="+node), "adopted")
				}
				wantContains(t, adopt(t, l, 0, h.Name, "--node="+node, "--dry-run"), "adopted already")
				m := l.Machine(h.Name)
				l.Wait("the Machine to have the Node", func() bool { return m.State().Node == node })
				n := lab.Get[corev1.Node](l, node)
				if n.UID != uid || n.Spec.ProviderID != m.State().ProviderID || !strings.HasPrefix(n.Spec.ProviderID, providerID) || len(h.Ledger()) > 0 {
					t.Errorf("the Node is %+v, the Machine %+v, and the host ran %v", n, m.State(), h.Ledger())
				}

				// The binding comes back from the Machine and the journal.
				l.Coordinator.Kill()
				forceDeleteHost(l, h)
				l.Coordinator.Replace()
				h.Enroll()
				l.WaitPhase(h, v1alpha1.PhaseProvisioned)

				l.DeleteMachine(m)
				l.WaitGone(m)
				if lab.Get[corev1.Node](l, node) != nil {
					t.Error("the Node outlived its Machine")
				}
				h.KillWorkload() // under a test root the agent ends only what it started
				l.WaitFree(h)
				l.WaitProvisioned(l.CreateMachine("next"), h)
			})
		}
	})
}

func TestAdoptionsThatAreRefused(t *testing.T) {
	l := lab.Start(t, lab.LostHostTimeout(shortLostClock))
	h, node := joinedByHand(l, "h", "", "")
	_, otherNode := joinedByHand(l, "other", "", "")
	nameless := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "nameless-" + l.Namespace}}
	l.Create(nameless)
	wantContains(t, adopt(t, l, 1, "nobody"), "no Host nobody")
	wantContains(t, adopt(t, l, 1, h.Name, "--node=nowhere"), "no Node nowhere", "--node")
	wantContains(t, adopt(t, l, 1, h.Name, "--node="+otherNode), "another server", "id-of-"+h.Name)
	wantContains(t, adopt(t, l, 1, h.Name, "--node="+nameless.Name), "no machine ID or system UUID")
	wantContains(t, adopt(t, l, 1, h.Name, "--cluster=none"), "no Cluster none")
	wantContains(t, adopt(t, l, 2, h.Name, "--node=../x"), "cannot be a Node's name")

	lab.Edit(l, node, func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" })
	wantContains(t, adopt(t, l, 1, h.Name), "--control-plane")
	h.Agent.Stop()
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonDisconnected)
	wantContains(t, adopt(t, l, 1, h.Name, "--control-plane"), "no live agent")
	wantUnadopted(t, l, h)

	h.Agent.Start()
	l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
	adopt(t, l, 0, h.Name, "--control-plane")
}

func TestAdoptionThatWasCutShort(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		h, node := joinedByHand(l, "h", "", "custom://"+l.Namespace)
		m := l.Machine(h.Name)
		// The dry run prints the objects, so the first of them is a run that was cut short.
		begin := func(objects int) {
			documents := strings.Split(adopt(t, l, 0, h.Name, "--dry-run"), "---\n")
			file := filepath.Join(t.TempDir(), "objects.yaml")
			l.Must(os.WriteFile(file, []byte(strings.Join(documents[1:min(1+objects, len(documents))], "---\n")), 0o600))
			kubectl(t, l, "create", "--filename="+file)
			l.Wait("the Machine to say so", func() bool { return containsAll(m.Condition(v1alpha1.Provisioned).Message, "adopt "+h.Name) })
		}
		begin(2)
		if api == cluster.ClusterAPI {
			l.Wait("core to own our object", func() bool { return len(lab.Get[infrav1.HostleaseMachine](l, m.Name).OwnerReferences) > 0 })
		}
		l.DeleteMachine(m)
		l.WaitGone(m)
		wantUntouched(t, l, h)

		begin(1)
		adopt(t, l, 0, h.Name)
		l.Wait("the Machine to have the Node", func() bool { return m.State().Node == node })
	})
}

// runAdvice runs the commands in a refusal.
func runAdvice(l *lab.Lab, refusal string) {
	var script string
	for line := range strings.Lines(refusal) {
		if strings.HasPrefix(line, "  kubectl") {
			script += line
		}
	}
	l.Shell(script)
}

func TestMovingFromMetal3(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l := lab.Start(t, lab.Under(api))
		providerID := "metal3://" + l.Namespace + "/server-7/old"
		h, node := joinedByHand(l, "h", "", providerID)
		createForeign(l, "metal3.io/v1alpha1", "BareMetalHost", "server-7", nil)
		old := createForeignMachine(l, api, providerID)
		l.Wait("the old Machine to have the Node", old)

		refusal := adopt(t, l, 1, h.Name)
		wantContains(t, refusal, "BareMetalHost "+l.Namespace+"/server-7", "baremetalhost.metal3.io/detached", "Machine "+l.Namespace+"/old")
		wantUnadopted(t, l, h)
		runAdvice(l, refusal)
		adopt(t, l, 0, h.Name)
		l.Wait("the Machine to have the Node", func() bool { return l.Machine(h.Name).State().Node == node })
		wantUntouched(t, l, h)
		if api == cluster.ClusterAPI {
			kubectl(t, l, "get", "foreignmachines", "old")
		}
	})
}

// createForeign creates another provider's object, of a kind that has no schema here.
func createForeign(l *lab.Lab, apiVersion, kind, name string, content map[string]any) {
	o := &unstructured.Unstructured{Object: content}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(l.Namespace)
	o.SetName(name)
	gvk, plural := o.GroupVersionKind(), strings.ToLower(kind)+"s"
	installing.Lock()
	defer installing.Unlock()
	_, err := envtest.InstallCRDs(l.Cluster.Config, envtest.CRDInstallOptions{MaxTime: time.Minute, CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + gvk.Group, Labels: map[string]string{clusterv1.GroupVersion.String(): gvk.Version}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: gvk.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: gvk.Version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}},
		},
	}}})
	l.Must(err)
	l.Create(o)
}

var installing sync.Mutex

func createForeignMachine(l *lab.Lab, api cluster.MachineAPI, providerID string) (linked func() bool) {
	if api == cluster.OpenShift {
		m := l.NewMachine("old")
		m.Finalizers, m.Spec.ProviderID = []string{machinev1.MachineFinalizer}, &providerID
		m.Spec.ProviderSpec.Value.Raw = []byte(`{"apiVersion":"baremetal.cluster.k8s.io/v1alpha1","kind":"BareMetalMachineProviderSpec"}`)
		l.Create(m)
		return func() bool { return lab.Get[machinev1.Machine](l, "old").Status.NodeRef != nil }
	}
	const group = "foreign.example.com"
	createForeign(l, group+"/v1", "ForeignMachine", "old", map[string]any{
		"spec": map[string]any{"providerID": providerID}, "status": map[string]any{"initialization": map[string]any{"provisioned": true}},
	})
	l.Create(&clusterv1.Machine{ObjectMeta: l.Meta("old"), Spec: clusterv1.MachineSpec{
		ClusterName: lab.ClusterName, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("none")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: group, Kind: "ForeignMachine", Name: "old"},
	}})
	return func() bool { return lab.Get[clusterv1.Machine](l, "old").Status.NodeRef.Name != "" }
}
