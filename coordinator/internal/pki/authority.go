// Package pki is the namespace's certificate authority, which vouches for the
// gate and for each enrolled host.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/hostlease/hostlease/lease"
)

const (
	authorityLifetime = 30 * 365 * 24 * time.Hour
	// maxBackdating lets a host whose clock is behind use a new certificate.
	maxBackdating = lease.MaxClockSkew
)

// Identity is whom a host's certificate names.
type Identity struct {
	Host string
	// Enrolment must equal the Host's. It tells this Host from a later one of
	// the same name, and changing it revokes the certificate.
	Enrolment string
}

// IdentityOf reads a certificate that has been verified.
func IdentityOf(c *x509.Certificate) (Identity, error) {
	if len(c.URIs) == 1 && c.URIs[0].Scheme == lease.IdentityScheme {
		if id := (Identity{c.URIs[0].Host, strings.TrimPrefix(c.URIs[0].Path, "/")}); id.Host != "" && id.Enrolment != "" {
			return id, nil
		}
	}
	return Identity{}, errors.New("the certificate names no Host")
}

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// Authority signs certificates.
type Authority struct {
	// PEM is its own certificate.
	PEM []byte
	// ID is the start of its key's fingerprint.
	ID     string
	cert   *x509.Certificate
	key    crypto.PrivateKey
	keyPEM []byte
}

func parseAuthority(p Pair) (*Authority, error) {
	pair, err := tls.X509KeyPair(p.Certificate, p.Key)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("its certificate is not that of a CA")
	}
	return &Authority{PEM: p.Certificate, ID: Fingerprint(pair.Leaf)[:16], cert: pair.Leaf, key: pair.PrivateKey, keyPEM: p.Key}, nil
}

// New returns an Authority that is yet to be stored.
func New(namespace string) (*Authority, error) {
	pair, err := (*Authority)(nil).issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Hostlease " + namespace}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, authorityLifetime)
	if err != nil {
		return nil, err
	}
	return parseAuthority(pair)
}

// Pool holds the Authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

func setValidity(c *x509.Certificate, lifetime time.Duration) {
	c.NotBefore = time.Now().Add(-min(lifetime/10, maxBackdating))
	c.NotAfter = c.NotBefore.Add(lifetime)
}

// issue makes a key and its certificate, which a nil Authority has sign itself.
func (a *Authority) issue(template *x509.Certificate, lifetime time.Duration) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if a == nil {
		a = &Authority{cert: template, key: key}
	}
	setValidity(template, lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return Pair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, err
}

// hostTemplate is for clients only, so that no host can pose as the gate.
func hostTemplate(id Identity) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: id.Host}, URIs: []*url.URL{{Scheme: lease.IdentityScheme, Host: id.Host, Path: "/" + id.Enrolment}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

// IssueHost makes a host's key and certificate.
func (a *Authority) IssueHost(id Identity, lifetime time.Duration) (Pair, error) {
	return a.issue(hostTemplate(id), lifetime)
}

// IssueGate makes the gate's certificate. Its key never leaves memory, so it may
// last as long as the Authority.
func (a *Authority) IssueGate(names []string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Hostlease gate"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	pair, err := a.issue(template, authorityLifetime)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.Certificate, pair.Key)
}

// CheckSigned returns nil if c is a host's certificate of ours, even one that has expired.
func (a *Authority) CheckSigned(c *x509.Certificate) error {
	at := time.Now()
	if at.After(c.NotAfter) {
		at = c.NotAfter
	}
	return a.verifyAt(c, at)
}

func (a *Authority) verifyAt(c *x509.Certificate, at time.Time) error {
	_, err := c.Verify(x509.VerifyOptions{Roots: a.Pool(), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

// Verify returns nil if c is a certificate of ours for id that is valid now.
func (a *Authority) Verify(c *x509.Certificate, id Identity) error {
	if err := a.verifyAt(c, time.Now()); err != nil {
		return err
	}
	if got, err := IdentityOf(c); err != nil || got != id {
		return fmt.Errorf("the certificate is not that of Host %s as it is enrolled now", id.Host)
	}
	return nil
}

// Renew returns a successor to a valid DER certificate, for the same key and
// with the same lifetime.
func (a *Authority) Renew(der []byte, id Identity) ([]byte, error) {
	old, err := x509.ParseCertificate(der)
	if err == nil {
		err = a.Verify(old, id)
	}
	if err != nil {
		return nil, err
	}
	template := hostTemplate(id)
	setValidity(template, old.NotAfter.Sub(old.NotBefore))
	return x509.CreateCertificate(rand.Reader, template, a.cert, old.PublicKey, a.key)
}
