package binding

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// How long a ticket waits for its server's first call.
const (
	TicketLifetime       = 30 * time.Minute
	ManualTicketLifetime = 2 * time.Hour
)

// Installation is the Host's latest, or nil.
func (f *HostFacts) Installation() *v1alpha1.Installation {
	if f.Host == nil {
		return nil
	}
	return f.Host.Spec.Installation
}

// InstallRequested says that the Host's request is one to install.
func (f *HostFacts) InstallRequested() bool {
	return f.Host != nil && f.Host.Spec.Request != nil && f.Host.Spec.Request.Action == v1alpha1.ActionInstall
}

// TicketExpiry is when the server must have called.
func TicketExpiry(i *v1alpha1.Installation) (at time.Time) {
	if len(i.Steps) > 0 {
		at = i.Steps[0].StartedAt.Time
	}
	if i.Manual {
		return at.Add(ManualTicketLifetime)
	}
	return at.Add(TicketLifetime)
}

// NetworkOf takes nil for DHCP.
func NetworkOf(n *v1alpha1.Network) lease.Network {
	if n == nil {
		return lease.Network{}
	}
	return lease.Network(*n)
}

// HandOver gives the Host to the system that its installation is about to write.
// The binding goes in the same write, so that it never orders the new system to wipe.
func HandOver(h *v1alpha1.Host, authority string) {
	s, i := &h.Spec, h.Spec.Installation
	s.EnrollmentID, s.JournalID, s.Binding, s.Remediation = i.Server.EnrollmentID, i.Server.JournalID, nil, nil
	s.LastKnown = &v1alpha1.LastKnown{
		Identity: i.Server.Identity, KeptFor: i.Keeps.KeptFor, WipeDisks: i.Keeps.WipeDisks, LastTenant: i.Keeps.LastTenant, SecureErase: ErasesSecurely(h),
	}
	for _, outdated := range []string{releasedAnnotation, v1alpha1.InvitedAnnotation, v1alpha1.BoardAnnotation} {
		delete(h.Annotations, outdated)
	}
	metav1.SetMetaDataAnnotation(&h.ObjectMeta, v1alpha1.AuthorityAnnotation, authority)
	metav1.SetMetaDataLabel(&h.ObjectMeta, v1alpha1.MoveLabel, "")
}

// ErasesSecurely says that the host's last system had clean.erase: secure. The spec outlasts a restore.
func ErasesSecurely(h *v1alpha1.Host) bool {
	return h.Status.Erasure.Secure || h.Spec.LastKnown != nil && h.Spec.LastKnown.SecureErase
}
