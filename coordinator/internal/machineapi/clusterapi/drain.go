package clusterapi

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// externalControlPlane is the kind in packaging/clusterctl for a control plane that Cluster API did not make.
const externalControlPlane = "ExternalControlPlane"

// memberHooks are put on each of its Machines by a control plane provider: those
// for kubeadm and k0s, RKE2, and Talos. They take the Machine out of etcd after
// the drain, which needs nothing of a dead host.
var memberHooks = []string{
	clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/kcp-cleanup",
	clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/rke2-cleanup",
	clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/tcp-cleanup",
}

// skipAnnotations end core's waits for a Node that will never answer.
var skipAnnotations = []string{clusterv1.ExcludeNodeDrainingAnnotation, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation}

// livesOn says that the control plane is not the Cluster's to delete. Without a
// provider, only a control-plane Machine makes a Cluster initialized.
func livesOn(c *clusterv1.Cluster) bool {
	ref := c.Spec.ControlPlaneRef
	return ref.Kind == externalControlPlane || !ref.IsDefined() && !summarize(c).initialized
}

// tornDown says that the cluster itself is going, so that no Pod has anywhere to go.
func tornDown(c *clusterv1.Cluster) bool {
	return c != nil && c.DeletionTimestamp != nil && !livesOn(c)
}

// Outlived reports whether a Cluster is being deleted while its cluster lives on.
func (a *Adapter) Outlived(cluster string) bool {
	c := a.clusters.Get(cluster)
	return c != nil && c.DeletionTimestamp != nil && livesOn(c)
}

// Exists reports whether there is such a Cluster.
func (a *Adapter) Exists(cluster string) bool { return a.clusters.Get(cluster) != nil }

// Expected reports whether a Cluster's API server should be answering: it has
// come up, and is not going.
func (a *Adapter) Expected(cluster string) bool {
	c := a.clusters.Get(cluster)
	return c != nil && !tornDown(c) && (summarize(c).initialized || c.Spec.ControlPlaneRef.Kind == externalControlPlane)
}

// Joined reports whether a Machine shows that its cluster has come up, whatever
// its Cluster says. That may be missing, just restored, or without a control plane.
func (a *Adapter) Joined(m *binding.Machine) bool {
	return !tornDown(a.clusters.Get(m.Cluster)) && m.Provisioned() && (m.LinkedNode != nil || m.Origin != binding.Native || m.Adopted != nil)
}

func hooks(owner *clusterv1.Machine, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(owner.Annotations)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// describeDrain says what comes before the host is cleaned. Core may have done
// it, or skipped it for many reasons, so only its record counts. owner may be nil.
func (a *Adapter) describeDrain(m *binding.Machine, owner *clusterv1.Machine) {
	if m.Drain.OwnerMissing = owner == nil; owner == nil {
		owner = &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
		for _, key := range skipAnnotations {
			if value, has := object(m).Annotations[key]; has {
				owner.Annotations[key] = value
			}
		}
	}
	annotated := func(key string) bool { return metav1.HasAnnotation(owner.ObjectMeta, key) }
	going := tornDown(a.clusters.Get(m.Cluster))

	// A HostleaseMachine that goes without its Machine has no host to guard.
	if m.OwnerDeleting || !m.Deleting {
		m.PreDrainHooks = hooks(owner, clusterv1.PreDrainDeleteHookAnnotationPrefix)
		m.PreTerminateHooks = hooks(owner, clusterv1.PreTerminateDeleteHookAnnotationPrefix)
	}
	if going {
		m.PreDrainHooks = nil
	}
	m.HasHooks = len(m.PreDrainHooks) > 0 || slices.ContainsFunc(m.PreTerminateHooks, func(hook string) bool { return !slices.Contains(memberHooks, hook) })

	if owner.Status.NodeRef.IsDefined() {
		m.LinkedNode = &corev1.ObjectReference{Name: owner.Status.NodeRef.Name}
	}
	m.SkipDrain = going || annotated(clusterv1.ExcludeNodeDrainingAnnotation)
	m.OwnerSkipsDrain = !slices.ContainsFunc(skipAnnotations, func(key string) bool { return !annotated(key) })

	record := ptr.Deref(owner.Status.Deletion, clusterv1.MachineDeletionStatus{})
	m.Drain.Evict = stage(!m.SkipDrain, record.NodeDrainStartTime, owner.Spec.Deletion.NodeDrainTimeoutSeconds)
	m.Drain.Detach = stage(!going && !annotated(clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation),
		record.WaitForNodeVolumeDetachStartTime, owner.Spec.Deletion.NodeVolumeDetachTimeoutSeconds)
	// Core turns to the volumes only from a drain that it has seen through.
	if !record.NodeDrainStartTime.IsZero() && !record.WaitForNodeVolumeDetachStartTime.IsZero() {
		m.Drain.DrainedNode = owner.Status.NodeRef.Name
	}
}

func stage(wanted bool, since metav1.Time, seconds *int32) binding.DrainStage {
	return binding.DrainStage{Wanted: wanted, Since: since.UTC(), Timeout: time.Duration(ptr.Deref(seconds, 0)) * time.Second}
}
