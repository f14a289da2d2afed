package join

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/durable"
)

type key struct {
	pem, csr    []byte
	fingerprint string
}

// loadOrMakeKey replaces a file that a crash has cut short: no gate has seen that key.
func loadOrMakeKey(path string) (_ key, made bool, _ error) {
	if text, err := os.ReadFile(path); err == nil {
		if k, err := parseKey(text); err == nil {
			return k, false, nil
		}
	}
	k, err := makeKey()
	if err == nil {
		err = writeKey(path, k.pem)
	}
	return k, true, err
}

// NewKey returns a host's key in PEM, and the request for its certificate in DER.
func NewKey() (private, csr []byte, _ error) {
	k, err := makeKey()
	return k.pem, k.csr, err
}

func makeKey() (key, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return key{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return key{}, err
	}
	return parseKey(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func parseKey(text []byte) (key, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return key{}, errors.New("it is not PEM")
	}
	private, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return key{}, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	if err != nil {
		return key{}, err
	}
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return key{}, err
	}
	sum := sha256.Sum256(request.RawSubjectPublicKeyInfo)
	return key{text, der, hex.EncodeToString(sum[:])}, nil
}

// writeKey first removes what is there, which others may be able to read.
func writeKey(path string, text []byte) error {
	if err := durable.Discard(path); err != nil {
		return err
	}
	return errors.Join(durable.WriteSecret(path, text, 0o600), durable.Sync(filepath.Dir(path)))
}
