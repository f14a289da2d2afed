package entries

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

const (
	usernameKey = corev1.BasicAuthUsernameKey
	passwordKey = corev1.BasicAuthPasswordKey
	caKey       = "ca.crt"

	byteOrderMark = "\ufeff"
)

// Keys are those of a Secret that are read.
var Keys = []string{usernameKey, passwordKey, caKey}

// loginTypes leave out the Secrets that have another purpose, and so all of Hostlease's own.
var loginTypes = []corev1.SecretType{"", corev1.SecretTypeOpaque, corev1.SecretTypeBasicAuth}

// Secrets returns one of the Hosts' namespace, or nil.
type Secrets func(name string) *corev1.Secret

// entry is for a Host with spec.bmc. Its errors quote nothing of the Secret.
// The fencer reads the address, since only it knows the protocols.
func (secrets Secrets) entry(h *v1alpha1.Host) (e lease.Entry, err error) {
	b := h.Spec.BMC
	s := secrets(b.CredentialsName)
	if s == nil {
		return e, fmt.Errorf("it does not exist. Create it in namespace %s, with the keys username and password", h.Namespace)
	}
	if !slices.Contains(loginTypes, s.Type) {
		return e, fmt.Errorf("its type is for something else. Name a Secret of the type %s or %s", corev1.SecretTypeOpaque, corev1.SecretTypeBasicAuth)
	}
	e = lease.Entry{Host: h.Name, Address: b.Address, InsecureSkipVerify: b.DisableCertificateVerification}
	revision := sha256.Sum256(fmt.Appendf(nil, "%q %t %s %s", e.Address, e.InsecureSkipVerify, s.UID, s.ResourceVersion))
	e.Revision = fmt.Sprintf("%x", revision[:8])
	if e.Username, err = line(s, usernameKey); err != nil {
		return lease.Entry{}, err
	}
	e.Username = strings.TrimSpace(e.Username)
	if e.Password, err = line(s, passwordKey); err != nil {
		return lease.Entry{}, err
	}
	if e.CA, err = certificates(s.Data[caKey]); err != nil {
		return lease.Entry{}, err
	}
	return e, nil
}

// line drops what echo or an editor adds. Spaces on the line stay: they may be meant.
func line(s *corev1.Secret, key string) (string, error) {
	text := strings.TrimPrefix(string(s.Data[key]), byteOrderMark)
	if len(text) > lease.MaxLoginBytes {
		return "", fmt.Errorf("its key %s has over %d bytes. Put the BMC's %[1]s alone there", key, lease.MaxLoginBytes)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	switch lines = slices.DeleteFunc(lines, func(l string) bool { return strings.TrimSpace(l) == "" }); {
	case len(lines) == 0:
		return "", fmt.Errorf("its key %s is missing or empty. Put the BMC's %[1]s there", key)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", fmt.Errorf("its key %s is not UTF-8 text. Under data, a value must be in base64; or use stringData", key)
	case len(lines) > 1:
		return "", fmt.Errorf("its key %s has several lines. Put the BMC's %[1]s alone there", key)
	}
	return lines[0], nil
}

// certificates leaves out all else, such as a private key.
func certificates(text []byte) (string, error) {
	rest := []byte(strings.TrimSpace(strings.TrimPrefix(string(text), byteOrderMark)))
	if len(rest) == 0 {
		return "", nil
	}
	var kept []byte
	for block, rest := pem.Decode(rest); block != nil && len(kept) <= lease.MaxCABytes; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			kept = append(kept, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
		}
	}
	switch {
	case len(kept) == 0:
		return "", errors.New("its key ca.crt holds no certificate. Put the BMC's certificate or its CA there in PEM, or remove the key")
	case len(kept) > lease.MaxCABytes:
		return "", fmt.Errorf("its key ca.crt has over %d bytes. Keep only the BMC's certificate or its CA", lease.MaxCABytes)
	}
	return string(kept), nil
}
