package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// outlastCoordinator returns once the coordinator has served a later Machine on another host.
func outlastCoordinator(l *lab.Lab, name string) {
	h := l.AddHost(name)
	l.WaitProvisioned(l.CreateMachine(name, lab.Script("#!/bin/sh\n")), h)
}

func TestUninstallTouchesNoWorkload(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m := oneRunning(t, lab.Under(api))
		wantExit(t, l, 0, []string{"uninstall", "--dry-run"}, h.Name+" would be let go", "/"+m.Name+" would be let go")
		if len(h.Object().Finalizers) == 0 {
			t.Fatal("the dry run took the finalizer off")
		}

		wantExit(t, l, 0, []string{"uninstall"}, h.Name+" let go", "/"+m.Name+" let go")
		l.DeleteHost(h)
		l.WaitHostGone(h)
		outlastCoordinator(l, "after-host")
		l.WaitRunning(m)
		wantUntouched(t, l, h)

		// Deleting Cluster API's Machine has its core drain and remove the Node.
		if api == cluster.OpenShift {
			l.DeleteMachine(m)
			l.WaitGone(m)
		} else if deleted := l.Kubectl("delete", "hostleasemachines", m.Name); deleted.ExitCode != 0 {
			t.Fatalf("%+v", deleted)
		}
		outlastCoordinator(l, "after-machine")
		wantUntouched(t, l, h)
	})
}

func TestUninstallCanBeUndone(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m := oneRunning(t, lab.Under(api))
		wantExit(t, l, 0, []string{"uninstall"})
		if left := h.Object().Finalizers; len(left) > 0 {
			t.Fatalf("the Host keeps %v", left)
		}

		wantExit(t, l, 0, []string{"uninstall", "--undo"}, h.Name+" taken back", "/"+m.Name+" taken back")
		l.Wait("the Host's finalizer", func() bool { return slices.Contains(h.Object().Finalizers, v1alpha1.HostFinalizer) })
		wantUntouched(t, l, h)
		l.DeleteMachine(m)
		l.WaitGoneAfterNode(m, h)
		l.WaitFree(h)
	})
}

// A namespace takes the coordinator's RoleBinding with it, in no fixed order.
func TestDeletedNamespaceIsAnUninstall(t *testing.T) {
	t.Parallel()
	deleteNamespace := func(l *lab.Lab) {
		l.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.Namespace}})
	}

	t.Run("while the coordinator keeps its rights", func(t *testing.T) {
		l, h, m := oneRunning(t, lab.LeaderElection)
		l.KeepIdentity()
		deleteNamespace(l)
		l.WaitGone(m)
		l.WaitHostGone(h)
		wantUntouched(t, l, h)
	})

	t.Run("once it has lost them", func(t *testing.T) {
		l, h, m := oneRunning(t)
		l.Delete(&rbacv1.RoleBinding{ObjectMeta: l.Meta("hostlease-coordinator")})
		deleteNamespace(l)
		l.WaitDeleting(m)
		l.Wait("the coordinator to be refused", func() bool { return slices.ContainsFunc(l.Coordinator.Proxy.Calls(), l.Refused) })
		l.Wait("the Host's deletion", func() bool { return h.Object().DeletionTimestamp != nil })

		wantExit(t, l, 0, []string{"uninstall"}, h.Name+" let go", "/"+m.Name+" let go")
		l.WaitGone(m)
		l.WaitHostGone(h)
		wantUntouched(t, l, h)
	})
}
