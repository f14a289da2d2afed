package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// pooled returns a lab with a pool of one running Machine.
func pooled(t *testing.T, options ...lab.Option) (*lab.Lab, *lab.Host, *lab.Machine, *lab.Pool) {
	l := lab.Start(t, options...)
	h := l.AddHost("h")
	pool := l.CreatePool("workers", 1)
	m := l.WaitSize(pool, 1)[0]
	l.WaitRunning(m)
	return l, h, m, pool
}

// wantRestored checks that the Machine is as it was, and can be released as any other.
func wantRestored(t *testing.T, l *lab.Lab, h *lab.Host, m *lab.Machine, pool *lab.Pool) {
	t.Helper()
	l.WaitRunning(m)
	l.WaitPhase(h, v1alpha1.PhaseProvisioned)
	wantUntouched(t, l, h)
	if got, want := m.State().ProviderID, h.Node().Spec.ProviderID; got != want {
		t.Errorf("the Machine has the providerID %s, and its Node %s", got, want)
	}
	pool.Scale(0)
	l.WaitGoneAfterNode(m, h)
	l.WaitFree(h)
	l.WantRan(h, lab.Bootstrap, 1)
	l.WantRan(h, lab.DeprovisionHook, 1)
}

func TestRestoreOfHostsFirst(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m, pool := pooled(t, lab.Under(api))
		spare := l.AddHost("spare")
		backup := l.BackUpAndLose()

		l.Restore(backup.Cluster, backup.Hosts)
		l.WaitCondition(h, v1alpha1.Provisioned, v1alpha1.ReasonMachineMissing)
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
		l.WaitFree(spare) // and would take a Machine that passed for a new one

		l.Restore(backup.Holders, backup.Machines)
		l.WaitRunning(m)
		l.Restore(backup.Pools)
		wantRestored(t, l, h, m, pool)
		l.WantRan(spare, lab.ProvisionHook, 0)
	})
}

// Under Cluster API, the way to the Node comes back later too.
func TestRestoreOfMachinesFirst(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m, pool := pooled(t, lab.Under(api), lab.LostHostTimeout(shortLostClock))
		backup := l.BackUpAndLose()

		l.Restore(backup.Holders, backup.Machines)
		l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonHostMissing)
		outlastClockWithoutCluster(l)

		l.Restore(backup.Cluster, backup.Hosts)
		l.WaitRunning(m)
		l.Restore(backup.Pools)
		wantRestored(t, l, h, m, pool)
	})
}

// outlastClockWithoutCluster is outlastClock with an OpenShift Machine, in any lab.
func outlastClockWithoutCluster(l *lab.Lab) {
	h := l.AddHost("timer")
	l.Create(l.NewMachine("timer", lab.Script("#!/bin/sh\n")))
	l.WaitPhase(h, v1alpha1.PhaseProvisioned)
	h.PowerOff()
	l.DeleteHost(h)
	l.WaitHostGone(h)
}

// 'kubectl get -o yaml' saves ownerReferences, whose UIDs no restored object
// has. The garbage collector then deletes the Machine.
func TestRestoreWithOldOwnersCleansNothing(t *testing.T) {
	lab.UnderEachAPI(t, func(t *testing.T, api cluster.MachineAPI) {
		l, h, m, pool := pooled(t, lab.Under(api))
		backup := l.BackUpAndLose()
		l.Restore(backup.Cluster, backup.Hosts)
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)

		l.Create(backup.Holders[0].DeepCopy())
		l.WaitGone(m)
		if wantUntouched(t, l, h); t.Failed() {
			t.Fatal("broken promise, only an order destroys: the restore released the host")
		}
		l.WaitEvent("that says how to restore", func(e corev1.Event) bool {
			return e.InvolvedObject.Name == h.Name && containsAll(e.Message, m.Name, "ownerReferences")
		})

		l.Restore(backup.Holders, backup.Machines)
		l.WaitRunning(m)
		l.Restore(backup.Pools)
		wantRestored(t, l, h, m, pool)
	})
}

// The garbage collector deletes these Machines too, but somebody meant it.
func TestDeletingARestoredMachineSetReleasesItsHosts(t *testing.T) {
	l, h, m, _ := pooled(t)
	backup := l.BackUpAndLose()
	l.Restore(backup.Hosts, backup.Holders)
	l.WaitRunning(m)
	l.Restore(backup.Pools)
	l.Wait("the MachineSet to adopt the Machine", func() bool { return len(m.Object().OwnerReferences) > 0 })

	l.Delete(backup.Pools[0])
	l.WaitGoneAfterNode(m, h)
	l.WaitFree(h)
}

func TestRestoreOfAnOldBackupSparesTheLaterTenant(t *testing.T) {
	l, h, old := oneRunning(t)
	backup := l.BackUpAndLose()
	l.Restore(backup.Hosts, backup.Holders)
	l.WaitRunning(old)
	l.DeleteMachine(old)
	l.WaitGone(old)
	l.WaitRunning(l.CreateMachine("later"))
	node := h.Node().UID

	l.BackUpAndLose()
	l.Restore(backup.Hosts, backup.Holders)
	l.WaitFailed(old)
	l.DeleteMachine(old)
	l.WaitGone(old)
	l.Wait("the Host to drop the old binding", func() bool { return h.Object().Spec.Binding == nil })
	l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonUnknownBinding)
	l.WantRan(h, lab.DeprovisionHook, 1)
	if n := h.Node(); n == nil || n.UID != node || n.Spec.Unschedulable || !h.HasWorkload() {
		t.Errorf("the later tenant was touched: %+v", n)
	}
}
