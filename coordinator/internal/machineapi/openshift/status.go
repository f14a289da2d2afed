package openshift

import (
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

const pausedCondition machinev1.ConditionType = "Paused"

// failure reads back what setStatus wrote.
func failure(o *machinev1.Machine) *binding.Condition {
	if o.Status.ErrorReason == nil && ptr.Deref(o.Status.Phase, "") != machinev1.PhaseFailed {
		return nil
	}
	f := &binding.Condition{Type: v1alpha1.Provisioned, Reason: v1alpha1.ReasonProvisioningFailed, Message: ptr.Deref(o.Status.ErrorMessage, "")}
	if c := find(o.Status.Conditions, machinev1.ConditionType(v1alpha1.Provisioned)); c != nil && c.Status == corev1.ConditionFalse {
		f.Reason = v1alpha1.Reason(c.Reason)
	}
	return f
}

func setStatus(o *machinev1.Machine, m *binding.Machine, s binding.MachineStatus) {
	c := conditions{list: &o.Status.Conditions, now: metav1.NewTime(s.Now)}
	if o.Status.AuthoritativeAPI = authority(o); m.Paused {
		c.set(pausedCondition, true, "AuthoritativeAPINotMachineAPI", "The authoritative API is "+string(authority(o)))
		return
	}
	if authority(o) != "" {
		c.set(pausedCondition, false, "AuthoritativeAPIMachineAPI", "")
	}

	provisioned := m.Provisioned()
	// nodelink remembers readiness by name, and so misses a reused host's Node
	// that is Ready at once. A health check would then replace a good Machine.
	if o.Status.NodeRef == nil && s.Node != nil && s.Failure == nil {
		o.Status.NodeRef = &corev1.ObjectReference{Kind: "Node", Name: s.Node.Name, UID: s.Node.UID}
	}
	// A health check waits for a Node from lastUpdated, so only a new phase counts as
	// an update. While it is unset the wait does not run, which a reinstall would outlast.
	if p := phase(o, provisioned, s); p == machinev1.PhaseProvisioning && s.Reinstalling {
		o.Status.Phase, o.Status.LastUpdated = &p, nil
	} else if p != ptr.Deref(o.Status.Phase, "") || o.Status.LastUpdated == nil {
		o.Status.Phase, o.Status.LastUpdated = &p, &c.now
	}
	switch {
	case s.Failure != nil:
		o.Status.ErrorReason, o.Status.ErrorMessage = ptr.To(errorReason(s.Failure.Reason)), &s.Failure.Message
		o.Status.Addresses = nil // or nodelink gives it the host's next Node
	case s.Hostname != "":
		o.Status.Addresses = machineapi.Addresses(s)
	}

	switch {
	case provisioned && s.Failure == nil:
		c.set(machinev1.InstanceExistsCondition, true, "", "")
	case provisioned:
		c.set(machinev1.InstanceExistsCondition, false, machinev1.InstanceMissingReason, s.Failure.Message)
	default:
		c.set(machinev1.InstanceExistsCondition, false, machinev1.InstanceNotCreatedReason, "No host has been provisioned")
	}
	c.hooks(machinev1.MachineDrainable, m.PreDrainHooks)
	c.hooks(machinev1.MachineTerminable, m.PreTerminateHooks)
	c.ours(s)
	c.platform(o, m, s)
}

func phase(o *machinev1.Machine, provisioned bool, s binding.MachineStatus) string {
	switch {
	case o.DeletionTimestamp != nil:
		return machinev1.PhaseDeleting
	case s.Failure != nil:
		return machinev1.PhaseFailed
	case provisioned && o.Status.NodeRef != nil:
		return machinev1.PhaseRunning
	case provisioned:
		return machinev1.PhaseProvisioned
	}
	return machinev1.PhaseProvisioning
}

// instanceState is for the STATE column, which no controller reads. The phase
// has to stay Running while the host is down, since Failed is final.
func instanceState(m *binding.Machine, s binding.MachineStatus) string {
	shown := object(m).Annotations[instanceStateAnnotation]
	has := func(reason v1alpha1.Reason) bool {
		return slices.ContainsFunc(s.Conditions, func(c binding.Condition) bool { return c.Reason == reason })
	}
	const off, unreachable = string(v1alpha1.PhaseOff), string(v1alpha1.PhaseUnreachable)
	switch {
	case m.Paused:
	case s.Failure != nil:
		return "Unknown"
	case has(v1alpha1.ReasonHostOff):
		return off
	case has(v1alpha1.ReasonHostUnreachable):
		return unreachable
	case !m.Deleting && (shown == off || shown == unreachable):
		return string(v1alpha1.PhaseProvisioned)
	}
	return shown
}

func errorReason(r v1alpha1.Reason) machinev1.MachineStatusError {
	switch r {
	case v1alpha1.ReasonInvalidConfiguration:
		return machinev1.InvalidConfigurationMachineError
	case v1alpha1.ReasonProvisioningFailed:
		return machinev1.CreateMachineError
	default:
		return machinev1.UpdateMachineError
	}
}

// conditions edits a Machine's conditions in place, and leaves others' alone.
type conditions struct {
	list *[]machinev1.Condition
	now  metav1.Time
}

func find(list []machinev1.Condition, t machinev1.ConditionType) *machinev1.Condition {
	if i := slices.IndexFunc(list, func(c machinev1.Condition) bool { return c.Type == t }); i >= 0 {
		return &list[i]
	}
	return nil
}

func (c conditions) set(t machinev1.ConditionType, isTrue bool, reason, message string) {
	next := machinev1.Condition{Type: t, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: c.now}
	if !isTrue {
		next.Status, next.Severity = corev1.ConditionFalse, machinev1.ConditionSeverityWarning
		if t == pausedCondition {
			next.Severity = machinev1.ConditionSeverityInfo
		}
	}
	old := find(*c.list, t)
	if old == nil {
		*c.list = append(*c.list, next)
		return
	}
	if old.Status == next.Status {
		next.LastTransitionTime = old.LastTransitionTime
	}
	*old = next
}

func (c conditions) flag(t v1alpha1.ConditionType, holds bool, reason, message string) {
	if holds {
		c.set(machinev1.ConditionType(t), true, reason, message)
		return
	}
	*c.list = slices.DeleteFunc(*c.list, func(old machinev1.Condition) bool { return old.Type == machinev1.ConditionType(t) })
}

func (c conditions) hooks(t machinev1.ConditionType, hooks []string) {
	if len(hooks) == 0 {
		c.set(t, true, "", "")
		return
	}
	c.set(t, false, machinev1.MachineHookPresent, "Held by "+strings.Join(hooks, ", "))
}

func (c conditions) ours(s binding.MachineStatus) {
	for _, our := range s.Conditions {
		c.set(machinev1.ConditionType(our.Type), our.True, string(our.Reason), our.Message)
		if our.Reason == v1alpha1.ReasonDraining {
			c.set(machinev1.MachineDrained, false, machinev1.MachineDrainError, our.Message)
		}
	}
	if s.Drained {
		c.set(machinev1.MachineDrained, true, "", "")
	}
	*c.list = slices.DeleteFunc(*c.list, func(old machinev1.Condition) bool {
		return slices.Contains(s.Outdated(), v1alpha1.ConditionType(old.Type))
	})
}
