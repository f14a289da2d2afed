package efi

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"slices"
)

const signatureDB = "db-d719b2cb-3d3a-4596-a3bc-dad00e67656f"

// SignatureDB is what Secure Boot trusts. The zero value is one that could not be read.
type SignatureDB struct {
	// Subjects are the names of its certificates, in DER.
	Subjects [][]byte
	Hashes   [][sha256.Size]byte
}

// SignatureDB reads the variable "db".
func (v Variables) SignatureDB() (db SignatureDB) {
	const listHeaderBytes, ownerBytes = 28, 16
	lists, _ := v.read(signatureDB)
	for len(lists) >= listHeaderBytes {
		field := func(at int) int { return int(binary.LittleEndian.Uint32(lists[at:])) }
		end, start, entryBytes := field(16), listHeaderBytes+field(20), field(24)
		if start < listHeaderBytes || start > end || end > len(lists) || entryBytes <= ownerBytes || (end-start)%entryBytes != 0 {
			return SignatureDB{}
		}
		for entry := range slices.Chunk(lists[start:end], entryBytes) {
			if entry = entry[ownerBytes:]; len(entry) == sha256.Size {
				db.Hashes = append(db.Hashes, [sha256.Size]byte(entry))
			} else if certificate, err := x509.ParseCertificate(entry); err == nil {
				db.Subjects = append(db.Subjects, certificate.RawSubject)
			} else {
				return SignatureDB{} // it may be the one that counts
			}
		}
		lists = lists[end:]
	}
	return db
}

// MayTrust reports false only for a program that the firmware would not start. It
// looks for a trusted name in the signatures, and leaves verifying them to the firmware.
func (db SignatureDB) MayTrust(signatures []byte, hash [sha256.Size]byte) bool {
	if len(db.Subjects)+len(db.Hashes) == 0 {
		return len(signatures) > 0
	}
	return slices.Contains(db.Hashes, hash) || slices.ContainsFunc(db.Subjects, func(name []byte) bool { return bytes.Contains(signatures, name) })
}
