package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// TicketSecret is derived, so that none is stored. A restored Host has another UID, and so knows no old ticket.
func (a *Authority) TicketSecret(host types.UID, installation string) []byte {
	mac := hmac.New(sha256.New, a.keyPEM)
	_, _ = fmt.Fprintf(mac, "hostlease ticket %q %q", host, installation) // a hash takes all
	return mac.Sum(nil)
}

// SuccessorOf returns the key's enrolment, which outlasts the revocation of the old one. That may be empty.
func (r Revocations) SuccessorOf(old Identity, key HostKey) Identity {
	var replaced Revocations
	if old.Enrolment != "" {
		replaced.Add(old)
	}
	replaced.raise(old.Host, r.Hosts[old.Host])
	return replaced.EnrolmentOf(old.Host, key)
}
