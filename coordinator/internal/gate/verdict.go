package gate

import (
	"crypto/x509"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// key is what a connection has proved.
type key struct {
	pki.Identity
	fingerprint string
	// authority is the ID of the CA that signed its certificate.
	authority string
	expired   bool
}

func keyOf(c *x509.Certificate, signer *pki.Authority) (key, error) {
	id, err := pki.IdentityOf(c)
	return key{id, pki.Fingerprint(c), signer.ID, time.Now().After(c.NotAfter)}, err
}

// verdict is what the gate makes of a key.
type verdict uint8

const (
	admitted verdict = iota
	pending
	noHost
	superseded
	revoked
	expired
	foreign
)

// judge takes the enrolment that the key's Host names, if that Host exists.
func judge(k key, trust *pki.Trust, enrolment string, hostExists bool) verdict {
	switch {
	case k.authority != trust.ID:
		return foreign
	case trust.Revoked.CoversKey(k.Identity, k.fingerprint):
		return revoked
	case k.expired:
		return expired
	case !hostExists:
		return noHost
	case enrolment == k.Enrolment:
		return admitted
	case !trust.Revoked.MayKnock(k.Identity, k.fingerprint):
		return revoked
	case trust.Open(pki.Identity{Host: k.Host, Enrolment: enrolment}):
		return pending
	}
	return superseded
}

func approveCommand(host, namespace string) string {
	return "'hostlease-coordinator host approve " + host + " --namespace " + namespace + "'"
}

// explain returns what a connection is told that has this verdict, or has just come to it.
func (s verdict) explain(k key, namespace string) error {
	approve := approveCommand(k.Host, namespace)
	switch s {
	case pending:
		return refused("this host is pending approval; run %s. Its key has the fingerprint %s", approve, k.fingerprint)
	case noHost:
		return refused("there is no Host %s in namespace %s; apply it, and run %s. Or %s", k.Host, namespace, approve, lease.EnrolAgain(k.Host))
	case superseded:
		return refused("this certificate is revoked or replaced, since Host %s names another enrolment; %s", k.Host, lease.EnrolAgain(k.Host))
	case revoked:
		return refused("this certificate is revoked for good, by a rotation, a retirement or the approval of another key; %s", lease.EnrolAgain(k.Host))
	case expired:
		return refused("%s", lease.Expired(k.Host))
	}
	return status.Error(codes.Unavailable, "the gate asks for a new connection")
}
