package efi

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"slices"
	"testing"
)

func signatureList(entry []byte) []byte {
	list := make([]byte, 16)
	for _, field := range []int{28 + 16 + len(entry), 0, 16 + len(entry)} {
		list = binary.LittleEndian.AppendUint32(list, uint32(field))
	}
	return slices.Concat(list, make([]byte, 16), entry)
}

func TestMayTrust(t *testing.T) {
	certificate := func(name string) []byte {
		key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	old, newer, hash := certificate("CA 2011"), certificate("CA 2023"), sha256.Sum256(nil)
	for name, tc := range map[string]struct {
		db, signatures []byte
		want           bool
	}{
		"a listed CA":            {slices.Concat(signatureList(old), signatureList(newer)), newer, true},
		"another CA":             {signatureList(old), newer, false},
		"a listed hash":          {slices.Concat(signatureList(old), signatureList(hash[:])), nil, true},
		"another hash":           {signatureList(make([]byte, sha256.Size)), newer, false},
		"an unknown kind":        {slices.Concat(signatureList(old), signatureList([]byte("?"))), newer, true},
		"a list cut short":       {signatureList(old)[:99], newer, true},
		"no db and no signature": {nil, nil, false},
	} {
		v := Variables(t.TempDir())
		if err := v.write(signatureDB, tc.db); err != nil {
			t.Fatal(err)
		}
		if got := v.SignatureDB().MayTrust(tc.signatures, hash); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
