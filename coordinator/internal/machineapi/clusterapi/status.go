package clusterapi

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

// finalReasons stand in for the phase Failed, which Cluster API lacks.
var finalReasons = []v1alpha1.Reason{
	v1alpha1.ReasonInvalidConfiguration, v1alpha1.ReasonProvisioningFailed, v1alpha1.ReasonHostDeleted, v1alpha1.ReasonHostLost,
}

func failure(o *infra.HostleaseMachine) *binding.Condition {
	c := meta.FindStatusCondition(o.Status.Conditions, string(v1alpha1.Provisioned))
	if c == nil || !slices.Contains(finalReasons, v1alpha1.Reason(c.Reason)) {
		return nil
	}
	return &binding.Condition{Type: v1alpha1.Provisioned, Reason: v1alpha1.Reason(c.Reason), Message: c.Message}
}

func setCondition(list *[]metav1.Condition, generation int64, c binding.Condition) {
	status := metav1.ConditionFalse
	if c.True {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(list, metav1.Condition{
		Type: string(c.Type), Status: status, Reason: string(c.Reason), Message: c.Message, ObservedGeneration: generation,
	})
}

func pausedCondition(paused bool) binding.Condition {
	if paused {
		return binding.Condition{Type: clusterv1.PausedCondition, True: true, Reason: clusterv1.PausedReason}
	}
	return binding.Condition{Type: clusterv1.PausedCondition, Reason: clusterv1.NotPausedReason}
}

func setStatus(o *infra.HostleaseMachine, m *binding.Machine, s binding.MachineStatus, domainLabel string) {
	set := func(c binding.Condition) { setCondition(&o.Status.Conditions, o.Generation, c) }
	if set(pausedCondition(m.Paused)); m.Paused {
		return
	}
	o.Status.Initialization.Provisioned = o.Status.Initialization.Provisioned || m.Provisioned()
	if s.Hostname != "" {
		o.Status.Addresses = machineapi.Addresses(s)
		o.Status.FailureDomain = cmp.Or(o.Status.FailureDomain, s.HostLabels[domainLabel])
	}
	// With several fleets, each would write its own namespace into the message.
	if showsNotGranted(o) && len(s.Conditions) == 1 && s.Conditions[0].Reason == v1alpha1.ReasonNotGranted {
		return
	}
	for _, t := range s.Outdated() {
		meta.RemoveStatusCondition(&o.Status.Conditions, string(t))
	}
	for _, c := range s.Conditions {
		set(c)
	}
	c := ready(m, s)
	i := slices.IndexFunc(s.Conditions, func(c binding.Condition) bool { return c.Type == v1alpha1.HostReachable })
	if i < 0 || !c.True {
		set(c)
		return
	}
	meta.SetStatusCondition(&o.Status.Conditions, readyWithoutHost(m, s.Conditions[i], o.Generation))
}

// readyWithoutHost is never false, on which a health check may replace the Machine. Without
// a Node it stays true, or the check's wait for one would count from the Machine's creation.
func readyWithoutHost(m *binding.Machine, down binding.Condition, generation int64) metav1.Condition {
	c := metav1.Condition{Type: clusterv1.ReadyCondition, Status: metav1.ConditionUnknown, Reason: string(down.Reason), Message: down.Message, ObservedGeneration: generation}
	if m.LinkedNode == nil {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// ready is what the Machine shows as InfrastructureReady. A health check may act
// on it, so only what says that the Node is not there counts against it.
func ready(m *binding.Machine, s binding.MachineStatus) binding.Condition {
	c := binding.Condition{Reason: v1alpha1.ReasonProvisioning}
	find := func(t v1alpha1.ConditionType) int {
		return slices.IndexFunc(s.Conditions, func(c binding.Condition) bool { return c.Type == t })
	}
	switch released, provisioned := find(v1alpha1.Released), find(v1alpha1.Provisioned); {
	case released >= 0 && s.Conditions[released].Reason != v1alpha1.ReasonMachineInUse && (s.Failure == nil || m.Deleting || m.OwnerDeleting):
		c = s.Conditions[released]
	case m.Provisioned() && s.Failure == nil:
		c = binding.Condition{True: true, Reason: clusterv1.ReadyReason}
	case provisioned >= 0:
		c = s.Conditions[provisioned]
	}
	c.Type = clusterv1.ReadyCondition
	return c
}
