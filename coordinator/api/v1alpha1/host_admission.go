package v1alpha1

// AuthorityAnnotation, on a Host, has the ID of the CA that signed its certificate.
const AuthorityAnnotation = "hostlease.io/ca"

// InvitedAnnotation, on a Host, names an enrolment that is approved as soon as it knocks.
const InvitedAnnotation = "hostlease.io/invited"

// BoardAnnotation, on a Host, has the mainboard that 'host approve' accepted last. No other gets in.
const BoardAnnotation = "hostlease.io/mainboard"

// Reasons of AgentConnected and Available for an agent that the gate keeps out.
const (
	ReasonPendingApproval Reason = "PendingApproval"
	ReasonRevoked         Reason = "Revoked"
	ReasonForeignCA       Reason = "ForeignCA"
	ReasonNoCA            Reason = "NoCA"

	ReasonNewMainboard       Reason = "NewMainboard"
	ReasonKeyRevoked         Reason = "KeyRevoked"
	ReasonKeySuperseded      Reason = "KeySuperseded"
	ReasonCertificateExpired Reason = "CertificateExpired"
	ReasonForeignCertificate Reason = "ForeignCertificate"
	ReasonGateNotTrusted     Reason = "GateNotTrusted"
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

// PendingBoard is a mainboard that may have replaced the one in status.identity.
type PendingBoard struct {
	// Fingerprint names it to 'host approve'.
	Fingerprint string `json:"fingerprint"`
	// Identity is what its firmware or its BMC says.
	Identity Identity `json:"identity"`
	// SKU is where Dell's BMCs keep the serial number.
	// +optional
	SKU string `json:"sku,omitempty"`
	// Address is where an agent on it asks from, with the Host's key.
	// +optional
	Address string `json:"address,omitempty"`
	// Fencer is set instead if only the BMC in that fencer's entry reports it.
	// +optional
	Fencer string `json:"fencer,omitempty"`
	// Replaced says that it is the board that the last approval replaced.
	// +optional
	Replaced bool `json:"replaced,omitempty"`
}
