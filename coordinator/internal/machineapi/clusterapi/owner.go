package clusterapi

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// guardHook keeps core from draining and deleting a Node by its name.
const guardHook = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/hostlease"

// ownerOf names a HostleaseMachine's Machine. An edit or a restore may have taken
// the reference, and core has yet to put it back.
func (a *Adapter) ownerOf(o *infra.HostleaseMachine, host string) string {
	if name := ownerName(o, "Machine"); name != "" {
		return name
	}
	for _, owner := range a.owners.Find(byHost, host) {
		if owner.Spec.InfrastructureRef.Name == o.Name {
			return owner.Name
		}
	}
	return ""
}

// describeOwner says whether a deletion is the Machine's own, and meant. owner may be nil.
func (a *Adapter) describeOwner(m *binding.Machine, owner *clusterv1.Machine) {
	o := object(m)
	lives := owner != nil && owner.DeletionTimestamp == nil
	if m.Deleting && m.Finalized && m.Host != "" && lives {
		m.DeletedAlone, m.Deleting = true, false
	}
	ref := ownerRef(o, "Machine")
	m.Origin = machineapi.OriginOf(o, ref, owner)
	// Core mends references even on what is being deleted, so they prove nothing then.
	if m.Origin == binding.Restored && machineapi.WasInitialized(m) && (ref == nil || !lives) {
		m.Origin = binding.RestoredOrphan
	}
	if m.HealthChecks = healthChecks(owner); owner != nil {
		m.PoolCRDs = poolCRDs(owner)
		m.OwnerFinalized, m.Guarded = controllerutil.ContainsFinalizer(owner, clusterv1.MachineFinalizer), metav1.HasAnnotation(owner.ObjectMeta, guardHook)
	}
}

// poolCRDs goes by the contract, which names a CRD after its kind's plural.
func poolCRDs(owner *clusterv1.Machine) (crds []string) {
	ref := metav1.GetControllerOfNoCopy(owner)
	if ref == nil || ref.Kind != "MachineSet" && !strings.HasSuffix(ref.Kind, "ControlPlane") {
		return nil
	}
	group, _, _ := strings.Cut(ref.APIVersion, "/")
	if metav1.HasLabel(owner.ObjectMeta, clusterv1.MachineDeploymentNameLabel) {
		crds = []string{"machinedeployments." + clusterv1.GroupVersion.Group}
	}
	return append(crds, strings.ToLower(ref.Kind)+"s."+group)
}

// Do implements [binding.MachineAPI].
func (a *Adapter) Do(ctx context.Context, m *binding.Machine, action binding.Action) (_ *binding.Machine, err error) {
	owner := a.owners.Get(m.Owner)
	var change func(*clusterv1.Machine)
	switch action {
	case binding.GuardOwner:
		change = func(o *clusterv1.Machine) {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, guardHook, "the Node of this name may not be this Machine's to remove")
		}
	case binding.UnguardOwner:
		change = func(o *clusterv1.Machine) { delete(o.Annotations, guardHook) }
	case binding.HoldMachine:
		return a.ViewOf(object(m), a.holdChecks(ctx, owner))
	case binding.ReleaseMachine:
		change = func(o *clusterv1.Machine) {
			if healthChecks(o).Ours() {
				delete(o.Annotations, clusterv1.MachineSkipRemediationAnnotation)
			}
		}
	case binding.RemoveOwnerFinalizer: // the garbage collector takes what it owns
		change = func(o *clusterv1.Machine) { controllerutil.RemoveFinalizer(o, clusterv1.MachineFinalizer) }
	case binding.SkipDrain:
		change = func(o *clusterv1.Machine) {
			for _, key := range skipAnnotations {
				metav1.SetMetaDataAnnotation(&o.ObjectMeta, key, "the host is fenced or given up")
			}
		}
	default:
		return a.Objects.Do(ctx, m, action)
	}
	needsDeletion := action == binding.RemoveOwnerFinalizer || action == binding.SkipDrain
	if owner != nil && (owner.DeletionTimestamp != nil || !needsDeletion) {
		_, err = a.owners.Patch(ctx, owner, change)
	}
	return a.ViewOf(object(m), err)
}

// MissingOwner walks up from a restored HostleaseMachine, uncached. Each of Cluster
// API's owners outlasts what it owns, so a gap means a UID from before the restore.
func (a *Adapter) MissingOwner(ctx context.Context, m *binding.Machine) (string, error) {
	if m == nil || m.Origin == binding.Native || m.Ref.Kind != v1alpha1.ClusterAPIMachine {
		return "", nil
	}
	refs, seen := m.Object.(metav1.Object).GetOwnerReferences(), sets.New[types.UID]()
	for ; len(refs) > 0; refs = refs[1:] {
		ref := refs[0]
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		if seen.Has(ref.UID) || strings.TrimPrefix(kind.Group, "controlplane.") != clusterv1.GroupVersion.Group {
			continue
		}
		seen.Insert(ref.UID)
		var owner metav1.PartialObjectMetadata
		// The reference's own version may no longer be served.
		mapping, err := a.client.RESTMapper().RESTMapping(kind.GroupKind())
		if err == nil {
			owner.SetGroupVersionKind(mapping.GroupVersionKind)
			err = a.client.Get(ctx, client.ObjectKey{Namespace: m.Ref.Namespace, Name: ref.Name}, &owner)
		}
		switch {
		case err != nil && !store.Absent(err):
			return "", fmt.Errorf("read %s %s, an owner of the Machine: %w", ref.Kind, ref.Name, err)
		case owner.UID != ref.UID:
			return ref.Kind + " " + ref.Name, nil
		}
		refs = append(refs[:len(refs):len(refs)], owner.OwnerReferences...)
	}
	return "", nil
}
