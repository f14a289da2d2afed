package openshift

import (
	"context"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// OpenShift's MachineHealthCheck cannot skip one Machine. So a Machine in maintenance
// is annotated, and each check that could harm such a Machine is paused as a whole.

const (
	strategyAnnotation, externalStrategy = "machine.openshift.io/remediation-strategy", "external-baremetal"

	maintained = "true"
)

func inMaintenance(o *machinev1.Machine) bool {
	return o.Annotations[v1alpha1.MaintenanceAnnotation] == maintained && o.DeletionTimestamp == nil
}

// threatens says that the check would act on the Machine other than through Hostlease, which holds off by itself.
func threatens(check *machinev1.MachineHealthCheck, o *machinev1.Machine) bool {
	selector, err := metav1.LabelSelectorAsSelector(&check.Spec.Selector)
	switch template := check.Spec.RemediationTemplate; {
	case err != nil || !selector.Matches(labels.Set(o.Labels)):
		return false
	case template != nil:
		return template.GroupVersionKind().GroupKind() != infra.GroupVersion.WithKind("HostleaseRemediationTemplate").GroupKind()
	}
	deletes := check.Annotations[strategyAnnotation] != externalStrategy || mayFail(o)
	return deletes && metav1.GetControllerOfNoCopy(o) != nil
}

// mayFail matters because a check deletes a failed Machine whatever its strategy, and too fast to be paused then.
func mayFail(o *machinev1.Machine) bool {
	return ptr.Deref(o.Status.Phase, "") == machinev1.PhaseFailed || ptr.Deref(o.Spec.ProviderID, "") == ""
}

func checkPaused(check *machinev1.MachineHealthCheck) bool {
	return metav1.HasAnnotation(check.ObjectMeta, binding.PausedAnnotation)
}

func (a *Adapter) healthChecks(o *machinev1.Machine) binding.HealthChecks {
	active := func(check *machinev1.MachineHealthCheck) bool { return !checkPaused(check) && threatens(check, o) }
	switch {
	case !inMaintenance(o):
		return binding.ChecksActive
	case !a.checksListed.Load() || slices.ContainsFunc(a.checks.All(), active):
		return binding.ChecksPausing
	}
	return binding.ChecksHeld
}

func (a *Adapter) watchChecks(ctx context.Context, machineChanged func(*binding.Machine), poolChanged func()) error {
	// The manifest of an earlier release lacks the permission.
	if err := a.client.List(ctx, &machinev1.MachineHealthCheckList{}, client.InNamespace(a.namespace), client.Limit(1)); err != nil {
		return err
	}
	changed := func() {
		poolChanged()
		for _, m := range a.Views(a.Store.Find(byMaintenance, maintained)...) {
			machineChanged(m)
		}
	}
	err := a.checks.Start(ctx, func(before, after *machinev1.MachineHealthCheck) {
		if before == nil || after == nil || before.Generation != after.Generation || !labels.Equals(before.Annotations, after.Annotations) {
			changed()
		}
	})
	a.checksListed.Store(err == nil)
	changed()
	return err
}

// pauseChecks pauses those that threaten a Machine in maintenance, and takes back its own pause from the rest.
func (a *Adapter) pauseChecks(ctx context.Context) error {
	machines := a.Store.Find(byMaintenance, maintained)
	return a.checks.Each(ctx, func(ctx context.Context, check *machinev1.MachineHealthCheck) (err error) {
		switch wanted := slices.ContainsFunc(machines, func(o *machinev1.Machine) bool { return threatens(check, o) }); {
		case wanted && !checkPaused(check):
			_, err = a.checks.Patch(ctx, check, func(check *machinev1.MachineHealthCheck) {
				metav1.SetMetaDataAnnotation(&check.ObjectMeta, binding.PausedAnnotation, binding.HoldValue)
			})
		case !wanted && check.Annotations[binding.PausedAnnotation] == binding.HoldValue:
			err = a.unpause(ctx, check)
		}
		return err
	})
}

// unpause takes no cache's word that the last maintenance is over: the check would delete that Machine at once.
func (a *Adapter) unpause(ctx context.Context, check *machinev1.MachineHealthCheck) error {
	var machines machinev1.MachineList
	if err := a.client.List(ctx, &machines, client.InNamespace(a.namespace)); err != nil {
		return fmt.Errorf("list the Machines: %w", err)
	}
	if slices.ContainsFunc(machines.Items, func(o machinev1.Machine) bool { return inMaintenance(&o) && threatens(check, &o) }) {
		return nil
	}
	_, err := a.checks.Patch(ctx, check, func(check *machinev1.MachineHealthCheck) { delete(check.Annotations, binding.PausedAnnotation) })
	return err
}
