package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Remedy is what a health check does about a Machine.
type Remedy uint8

// The remedies.
const (
	ByDeletion Remedy = iota
	ByTemplate
	ByAnnotation // OpenShift's external-baremetal
)

const remediationTemplateKind = "HostleaseRemediationTemplate"

// Remediate asks for a power cycle of the Machine's host, as a health check would.
func (l *Lab) Remediate(m *Machine, spec infrav1.HostleaseRemediationSpec) {
	l.t.Helper()
	l.Create(&infrav1.HostleaseRemediation{ObjectMeta: l.Meta(m.Name), Spec: spec})
}

// WaitRemediation waits until the Machine's HostleaseRemediation is in the phase.
func (l *Lab) WaitRemediation(m *Machine, phase v1alpha1.RemediationStep) (status infrav1.HostleaseRemediationStatus) {
	l.t.Helper()
	l.Wait("the remediation of "+m.Name+" to be "+string(phase), func() bool {
		if r := Get[infrav1.HostleaseRemediation](l, m.Name); r != nil {
			status = r.Status
		}
		return status.Phase == string(phase)
	})
	return status
}

func outOfService(n *corev1.Node) bool {
	return n != nil && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService && t.Effect == corev1.TaintEffectNoExecute
	})
}

// OutOfService reports whether the host's Node has that taint now.
func (h *Host) OutOfService() bool { return outOfService(h.Node()) }

// EverCalledOff reports whether the Host ever said that it was off, or its Node had that taint.
func (h *Host) EverCalledOff() bool {
	h.lab.history.mu.Lock()
	defer h.lab.history.mu.Unlock()
	return h.lab.history.calledOff.Has(h.Name)
}
