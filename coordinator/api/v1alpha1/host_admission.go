package v1alpha1

// AuthorityAnnotation, on a Host, has the ID of the CA that signed its certificate.
const AuthorityAnnotation = "hostlease.io/ca"

// InvitedAnnotation, on a Host, names an enrolment that is approved as soon as it knocks.
const InvitedAnnotation = "hostlease.io/invited"

// Reasons of AgentConnected and Available for an agent that the gate keeps out.
const (
	ReasonPendingApproval Reason = "PendingApproval"
	ReasonRevoked         Reason = "Revoked"
	ReasonForeignCA       Reason = "ForeignCA"
	ReasonNoCA            Reason = "NoCA"
)

// PendingKey is a key that our CA signed for this Host's name, and that knocks
// while the Host names no enrolment.
type PendingKey struct {
	// Fingerprint is the SHA-256 of its public key.
	Fingerprint string `json:"fingerprint"`
	// EnrollmentID is what its certificate names.
	EnrollmentID string `json:"enrollmentID"`
	// Address is where it knocks from.
	// +optional
	Address string `json:"address,omitempty"`
	// Identity is what the server says of itself.
	// +optional
	Identity Identity `json:"identity,omitzero"`
}
