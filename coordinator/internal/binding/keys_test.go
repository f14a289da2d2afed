package binding

import (
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

func TestAStoredMachineWithoutANamespaceIsTheHostsOwn(t *testing.T) {
	for stored, want := range map[string]string{"": "fleet", "team": "team"} {
		h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet"}}
		h.Spec.Binding = &v1alpha1.Binding{Machine: v1alpha1.MachineReference{Kind: v1alpha1.ClusterAPIMachine, Namespace: stored, Name: "m", ID: "id"}}
		if ref := MachineOf(h); ref.Namespace != want || ref.Stored("fleet") != h.Spec.Binding.Machine {
			t.Errorf("namespace %q is read as %+v, and stored again as %+v", stored, ref, ref.Stored("fleet"))
		}
	}
}

func TestPoolsKeepTheirStoredForm(t *testing.T) {
	for stored, want := range map[lease.Pool]Pool{
		"":                                      {},
		"MachineSet workers":                    {"fleet", "", MachineSetPool, "workers"},
		"Machine m":                             {"fleet", "", SingleMachinePool, "m"},
		"MachineDeployment md of Cluster c":     {"fleet", "c", MachineDeploymentPool, "md"},
		"the control plane of Cluster c":        {"fleet", "c", ControlPlanePool, ""},
		"Machine m of Cluster c in namespace t": {"t", "c", SingleMachinePool, "m"},
	} {
		if got := PoolOf(stored, "fleet"); got != want || want.Stored("fleet") != stored {
			t.Errorf("%q is read as %+v, and %+v is stored as %q", stored, got, want, want.Stored("fleet"))
		}
	}
}

// An agent may report any text, and an order must give it back as it was.
func TestAnyStoredPoolSurvivesReading(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(4, 4)), []string{"Machine ", "MachineSet ", "the control plane", ofCluster, inNamespace, "fleet", "x", " "}
	for range 20_000 {
		var stored lease.Pool
		for range random.IntN(6) {
			stored += lease.Pool(parts[random.IntN(len(parts))])
		}
		if got := PoolOf(stored, "fleet").Stored("fleet"); got != stored {
			t.Fatalf("%q comes back as %q", stored, got)
		}
	}
}
