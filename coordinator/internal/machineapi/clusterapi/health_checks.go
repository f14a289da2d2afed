package clusterapi

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// A MachineHealthCheck skips an annotated Machine. But it deletes none itself: it leaves a
// condition for the pool, which may act on that much later, and ignores the annotation.

func awaitsRemediation(owner *clusterv1.Machine) bool {
	return owner.DeletionTimestamp == nil && meta.IsStatusConditionFalse(owner.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

// healthChecks takes a Machine that may be nil, and then has none.
func healthChecks(owner *clusterv1.Machine) binding.HealthChecks {
	if owner == nil {
		return binding.ChecksHeldByAnother
	}
	switch holder, skipped := owner.Annotations[clusterv1.MachineSkipRemediationAnnotation]; {
	case holder == binding.HoldValue && awaitsRemediation(owner):
		return binding.ChecksHeldLate
	case holder == binding.HoldValue:
		return binding.ChecksHeld
	case skipped && !awaitsRemediation(owner):
		return binding.ChecksHeldByAnother
	}
	return binding.ChecksActive
}

// holdChecks annotates first, or a check would put its condition back. One that still means it does so after the maintenance.
func (a *Adapter) holdChecks(ctx context.Context, owner *clusterv1.Machine) (err error) {
	if owner != nil && !metav1.HasAnnotation(owner.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation) {
		owner, err = a.owners.Patch(ctx, owner, func(o *clusterv1.Machine) {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation, binding.HoldValue)
		})
	}
	if owner != nil && awaitsRemediation(owner) {
		_, err = a.owners.PatchStatus(ctx, owner, func(o *clusterv1.Machine) {
			meta.RemoveStatusCondition(&o.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
		})
	}
	return err
}
