package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// node-finalizer: after a scale-down the Node stayed NotReady and
// SchedulingDisabled, held by the provider's own finalizer.
func TestNodeFinalizer(t *testing.T) { lab.UnderEachAPI(t, nodeFinalizer) }

func nodeFinalizer(t *testing.T, api cluster.MachineAPI) {
	const leftover = "metal3.io/capbm"
	l := lab.Start(t, lab.Under(api))
	h := l.AddHost("migrated")
	pool := l.CreatePool("workers", 1)
	m := l.WaitSize(pool, 1)[0]
	l.WaitRunning(m)
	lab.Edit(l, h.Name, func(node *corev1.Node) { node.Finalizers = append(node.Finalizers, leftover) })

	pool.Scale(0)
	l.WaitGoneAfterNode(m, h)
	l.WaitFree(h)
	if got := l.NodeFinalizers(); !slices.Equal(got, []string{leftover}) {
		t.Errorf("the Node had the finalizers %v in its life, want only %s", got, leftover)
	}
}
