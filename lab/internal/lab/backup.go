package lab

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
)

// Backup is a lab's objects without status and UID, in the parts that an
// operator may restore one by one.
type Backup struct {
	Hosts []*unstructured.Unstructured
	// Holders hold the bindings. Only Cluster API has Machines besides.
	Holders, Machines []*unstructured.Unstructured
	Pools             []*unstructured.Unstructured
	// Cluster is the kubeconfig's Secret, the Cluster and what that refers to.
	Cluster []*unstructured.Unstructured
}

// BackUpAndLose removes all that a Backup holds, with no controller acting on
// it, and leaves a new coordinator running. Nodes and the CA's Secret stay.
func (l *Lab) BackUpAndLose() Backup {
	l.t.Helper()
	b := Backup{Hosts: l.save(v1alpha1.GroupVersion, "Host")}
	if l.settings.api == cluster.OpenShift {
		b.Holders, b.Pools = l.save(machinev1.GroupVersion, "Machine"), l.save(machinev1.GroupVersion, "MachineSet")
	} else {
		b.Holders, b.Machines = l.save(infrav1.GroupVersion, "HostleaseMachine"), l.save(clusterv1.GroupVersion, "Machine")
		b.Pools = append(l.save(infrav1.GroupVersion, "HostleaseMachineTemplate"), l.save(clusterv1.GroupVersion, "MachineSet", "MachineDeployment")...)
		b.Cluster = l.saveCluster()
		l.pauseCore(b.Machines)
	}
	l.Coordinator.Kill()
	for _, part := range [][]*unstructured.Unstructured{b.Pools, b.Machines, b.Holders, b.Cluster, b.Hosts} {
		for i := range part {
			l.lose(part[len(part)-1-i].DeepCopy())
		}
	}
	l.Coordinator.Start()
	l.Coordinator.WaitReady()
	return b
}

func (l *Lab) save(version schema.GroupVersion, kinds ...string) (saved []*unstructured.Unstructured) {
	l.t.Helper()
	for _, kind := range kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(version.WithKind(kind + "List"))
		l.Must(l.Cluster.Client.List(l.t.Context(), &list, client.InNamespace(l.Namespace)))
		for _, o := range list.Items {
			o.SetUID("")
			o.SetResourceVersion("")
			o.SetManagedFields(nil)
			if kind != cluster.ExternalControlPlane.Kind { // no controller would rebuild this one's
				delete(o.Object, "status")
			}
			saved = append(saved, &o)
		}
	}
	return saved
}

func (l *Lab) saveCluster() (saved []*unstructured.Unstructured) {
	l.t.Helper()
	for _, secret := range l.save(corev1.SchemeGroupVersion, "Secret") {
		if secret.GetName() == ClusterName+"-kubeconfig" {
			saved = append(saved, secret)
		}
	}
	controlPlane := schema.GroupVersionKind(cluster.ExternalControlPlane)
	saved = append(saved, l.save(controlPlane.GroupVersion(), controlPlane.Kind)...)
	saved = append(saved, l.save(infrav1.GroupVersion, "HostleaseCluster")...)
	return append(saved, l.save(clusterv1.GroupVersion, "Cluster")...)
}

// pauseCore keeps Cluster API from draining the Machines that are about to be lost.
func (l *Lab) pauseCore(machines []*unstructured.Unstructured) {
	l.t.Helper()
	Edit(l, ClusterName, func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })
	for _, m := range machines {
		l.Wait("core to pause Machine "+m.GetName(), func() bool {
			return meta.IsStatusConditionTrue(Get[clusterv1.Machine](l, m.GetName()).Status.Conditions, clusterv1.PausedCondition)
		})
	}
}

func (l *Lab) lose(o *unstructured.Unstructured) {
	l.t.Helper()
	l.Delete(o)
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	l.Must(client.IgnoreNotFound(l.Cluster.Client.Patch(l.t.Context(), o, noFinalizers)))
}

// Restore creates parts of a Backup without their ownerReferences, as the manual asks.
func (l *Lab) Restore(parts ...[]*unstructured.Unstructured) {
	l.t.Helper()
	for _, part := range parts {
		for _, saved := range part {
			o := saved.DeepCopy()
			o.SetOwnerReferences(nil)
			l.Create(o)
		}
	}
}
