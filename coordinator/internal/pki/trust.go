package pki

import (
	"crypto/tls"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Trust is whom a coordinator lets in at one moment. It never changes.
type Trust struct {
	*Authority
	// Gate is the gate's certificate.
	Gate tls.Certificate
	// GateURLs are what agents are told. Gate is valid for each.
	GateURLs []string
	Revoked  Revocations
	// wanted is the ID of the Authority that most Hosts need, if anyHost is enrolled.
	wanted          string
	anyHost, unused bool
}

// Foreign says that the Host was enrolled under another Authority.
func (t *Trust) Foreign(h *v1alpha1.Host) bool {
	if id := h.Annotations[v1alpha1.AuthorityAnnotation]; id != "" {
		return h.Spec.EnrollmentID != "" && id != t.ID
	}
	return h.Spec.EnrollmentID != "" && t.unused
}

// Outnumbered says that the Host's Authority is not the one that most Hosts need.
func (t *Trust) Outnumbered(h *v1alpha1.Host) bool {
	return t.anyHost && h.Annotations[v1alpha1.AuthorityAnnotation] != t.wanted
}

// Open says that keys may knock for a Host that names this enrolment.
func (t *Trust) Open(named Identity) bool { return named.Enrolment == "" || t.Revoked.Covers(named) }
