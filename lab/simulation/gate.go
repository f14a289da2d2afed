//go:build simulation

package simulation

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

// A server's key stands for its enrolment too.

func (s *server) admitted() bool {
	h := s.kube.hosts.now[s.slot]
	return !s.gated || h != nil && h.Spec.EnrollmentID == s.key && !s.revoked[s.key]
}

func (w *World) mayKnock(key string, h *v1alpha1.Host) bool {
	return w.gated && key != "" && h != nil && !w.revoked[key] && (h.Spec.EnrollmentID == "" || w.revoked[h.Spec.EnrollmentID])
}

func (w *World) revoke(slot int, key string) {
	w.revoked[key] = true
	for _, c := range w.coordinators {
		c.loop.WakeHost(hostNames[slot])
	}
}

// approve is 'host approve'.
func (w *World) approve(slot int) {
	if h := w.kube.hosts.now[slot]; h != nil && len(h.Status.PendingKeys) > 0 && w.mayKnock(h.Status.PendingKeys[0].EnrollmentID, h) {
		w.note(operator, "approves", h.Name)
		w.Counts["approvals"]++
		w.editHost(slot, func(h *v1alpha1.Host) { h.Spec.EnrollmentID = h.Status.PendingKeys[0].EnrollmentID })
	}
}

// enrol gives a server a new key. Its Host names that at once, or when it knocks.
func (w *World) enrol(s *server) {
	w.note(operator, "enrols", hostNames[s.slot], "again")
	w.revoke(s.slot, s.key)
	s.key = w.id("key")
	w.editHost(s.slot, func(h *v1alpha1.Host) {
		if w.mayKnock(s.key, h) && w.oneIn(2) {
			metav1.SetMetaDataAnnotation(&h.ObjectMeta, v1alpha1.InvitedAnnotation, s.key)
		} else {
			h.Spec.EnrollmentID = s.key
		}
	})
}

type gateIO struct{ *coordinator }

func (gateIO) Inform(context.Context, *v1alpha1.Host, lease.Agent) error { return nil }

func (c gateIO) Admission(h *v1alpha1.Host) (a reconcile.Admission) {
	if c.gated {
		a = reconcile.Admission{Authority: "ca", Unenrolled: h.Spec.EnrollmentID == "", Revoked: c.revoked[h.Spec.EnrollmentID]}
	}
	if key := c.mirror.hosts[slotOf(h.Name)].knock; c.mayKnock(key, h) {
		a.Pending = []v1alpha1.PendingKey{{Fingerprint: key, EnrollmentID: key}}
	}
	return a
}

func (c gateIO) Revoke(_ context.Context, h *v1alpha1.Host) error {
	if h.Spec.EnrollmentID == "" {
		return nil
	}
	return c.write("the CA", func() bool { return true }, func() {
		c.history.keyRevoked(h)
		c.revoke(slotOf(h.Name), h.Spec.EnrollmentID)
	})
}

func (c gateIO) Expel(host string) {
	c.Go(context.Background(), func(ctx context.Context) { _ = c.mirror.Evict(ctx, host) }) // it expires anyway
}
