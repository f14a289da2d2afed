package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// HostLifetime is that of a host's certificate, unless enroll is given another.
const HostLifetime = 365 * 24 * time.Hour

// Pin is how a join token names the Authority.
func (a *Authority) Pin() [sha256.Size]byte { return sha256.Sum256(a.cert.RawSubjectPublicKeyInfo) }

// WithCA adds the Authority to a chain, for a server that knows only its Pin.
func (a *Authority) WithCA(chain tls.Certificate) tls.Certificate {
	chain.Certificate = append(slices.Clone(chain.Certificate), a.cert.Raw)
	return chain
}

// HostKey is the public part of a key that a server has made, and has proved to hold.
type HostKey struct {
	Fingerprint string
	public      *ecdsa.PublicKey
}

// ParseHostKey takes nothing but the key from a certificate request in DER.
func ParseHostKey(der []byte) (HostKey, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return HostKey{}, err
	}
	public, ok := request.PublicKey.(*ecdsa.PublicKey)
	if !ok || public.Curve != elliptic.P256() {
		return HostKey{}, errors.New("it is not ECDSA on P-256")
	}
	spki, err := x509.MarshalPKIXPublicKey(public) // as its certificate will have it
	sum := sha256.Sum256(spki)
	return HostKey{hex.EncodeToString(sum[:]), public}, errors.Join(err, request.CheckSignature())
}

// EnrolmentOf is NewEnrolment, but the same for the same key, so that a join can be repeated.
func (r Revocations) EnrolmentOf(host string, key HostKey) Identity {
	return Identity{host, fmt.Sprintf("%.32s.%d", key.Fingerprint, r.Hosts[host])}
}

// SignHost returns the key's certificate, in PEM.
func (a *Authority) SignHost(id Identity, key HostKey) ([]byte, error) {
	template := hostTemplate(id)
	setValidity(template, HostLifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.public, a.key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
