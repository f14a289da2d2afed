package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/lease"
)

// TicketSecret is that of one installation. A restored Host has another UID, and so knows no old ticket.
func (a *Authority) TicketSecret(host types.UID, installation string) []byte {
	return a.derive(fmt.Sprintf("hostlease ticket %q %q", host, installation))
}

// ImageSecret opens the image of a Host's install.
func (a *Authority) ImageSecret(host types.UID) lease.ImageSecret {
	return a.derive(fmt.Sprintf("hostlease image %q", host))
}

// derive makes a secret that need not be stored.
func (a *Authority) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, a.keyPEM)
	mac.Write([]byte(purpose))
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
