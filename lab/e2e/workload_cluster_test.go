package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// The lost clock is long here, so neither deletion can have waited for it.
func TestNodesInAnotherCluster(t *testing.T) {
	l := lab.Start(t, underClusterAPI, lab.OwnWorkload)
	h := l.AddHost("h")
	pool := l.CreatePool("workers", 1, lab.WithoutProviderID)
	m := l.WaitSize(pool, 1)[0]
	l.WaitRunning(m) // core finds a Node by its providerID alone
	wantOneIdentity(t, l, m, h)
	if err := l.Cluster.Client.Get(t.Context(), client.ObjectKey{Name: h.Name}, &corev1.Node{}); !apierrors.IsNotFound(err) {
		t.Fatalf("looking for the Node in the management cluster: %v, want it not found", err)
	}

	// Core deletes a Node, but would leave this finalizer on it.
	lab.Edit(l, h.Name, func(n *corev1.Node) { n.Finalizers = []string{"metal3.io/capbm"} })
	pool.Scale(0)
	l.WaitGone(m)
	l.WaitFree(h)

	pool.Scale(1)
	l.WaitRunning(l.WaitSize(pool, 1)[0])
	l.KillWorkloadAPI()
	deleteCluster(t, l)
	l.WaitFree(h)
	l.WantRan(h, lab.DeprovisionHook, 2)
}

func TestDeletionWithAnUnreachableAPIServerIsBounded(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*lab.Lab){
		"it refuses connections": (*lab.Lab).KillWorkloadAPI,
		"it never answers":       (*lab.Lab).FreezeWorkloadAPI,
	} {
		t.Run(name, func(t *testing.T) {
			l, h, m := oneRunning(t, underClusterAPI, lab.OwnWorkload, lab.LostHostTimeout(shortLostClock))
			dead := l.AddHost("dead")
			stuck := l.CreateMachine("stuck")
			l.WaitRunning(stuck)
			dead.PowerOff()
			lose(l)

			l.DeleteMachine(m)
			l.DeleteMachine(stuck)
			l.WaitStep(h, lab.DeprovisionHook)

			// Nothing can tell whether this one's kubelet still runs, so a person must.
			l.Wait("the way out to be named", func() bool {
				c := stuck.Condition(v1alpha1.Released)
				return c.Reason == v1alpha1.ReasonClusterUnreachable && containsAll(c.Message, "delete hosts.hostlease.io "+dead.Name)
			})
			l.DeleteHost(dead)
			l.WaitHostGone(dead)
			l.WaitGone(m)
			l.WaitGone(stuck)

			// The Node could not be deleted, and its cluster may come back.
			l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonNodeExists)
			deleteCluster(t, l)
			l.WaitFree(h)
			l.WantRan(h, lab.DeprovisionHook, 1)
		})
	}
}
