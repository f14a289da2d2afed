package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// maxNamedBytes keeps the record small enough for an annotation.
const maxNamedBytes = 128 << 10

// Fingerprint names a certificate's key, and so outlasts renewals.
func Fingerprint(c *x509.Certificate) string {
	sum := sha256.Sum256(c.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// Generation counts the revocations under a host's name. An enrolment ID ends in
// its own, so one number revokes every earlier key, also those that no Host names.
type Generation uint64

func (id Identity) generation() Generation {
	_, suffix, _ := strings.Cut(id.Enrolment, ".")
	n, _ := strconv.ParseUint(suffix, 10, 32) // an ID without a number is of the first generation
	return Generation(n)
}

// numbered says that the enrolment has its generation. One that has none may
// have been rotated out with no record.
func (id Identity) numbered() bool { return strings.Contains(id.Enrolment, ".") }

// Revocations only grow, so any two can be merged.
type Revocations struct {
	// Hosts has each host's first generation that still counts.
	Hosts map[string]Generation `json:"hosts,omitempty"`
	// Keys are fingerprints, in order, of keys that lost to another of their enrolment.
	Keys []string `json:"keys,omitempty"`
	// Named has the enrolments without a number that each Host was seen to name, in
	// order. The host's others without a number were rotated out.
	Named map[string][]string `json:"named,omitempty"`
	// Enrolled has the latest generation that each Host was seen to name. It outlasts a pruned Host.
	Enrolled map[string]Generation `json:"enrolled,omitempty"`
}

// Covers says that the enrolment is revoked.
func (r Revocations) Covers(id Identity) bool {
	return id.Enrolment != "" && id.generation() < r.Hosts[id.Host]
}

// CoversKey says that the key is revoked, by itself or with its enrolment.
func (r Revocations) CoversKey(id Identity, fingerprint string) bool {
	return r.Covers(id) || slices.Contains(r.Keys, fingerprint)
}

// Unrecorded says that the enrolment may have been rotated out with no record.
func (r Revocations) Unrecorded(id Identity) bool {
	return !id.numbered() && !slices.Contains(r.Named[id.Host], id.Enrolment)
}

// MayKnock says that the key is not known to be revoked, with a record or without.
func (r Revocations) MayKnock(id Identity, fingerprint string) bool {
	return !r.CoversKey(id, fingerprint) && (!r.Unrecorded(id) || len(r.Named[id.Host]) == 0)
}

// Taken says that a server was let in under the name, and that its key is not revoked.
func (r Revocations) Taken(host string) bool {
	g, seen := r.Enrolled[host]
	return seen && g >= r.Hosts[host]
}

func (r *Revocations) noteEnrolled(hosts []*v1alpha1.Host) {
	for _, h := range hosts {
		if id := (Identity{h.Name, h.Spec.EnrollmentID}); id.Enrolment != "" {
			r.enrol(id.Host, id.generation())
		}
	}
}

func (r *Revocations) enrol(host string, g Generation) {
	if r.Enrolled == nil {
		r.Enrolled = map[string]Generation{}
	}
	r.Enrolled[host] = max(r.Enrolled[host], g)
}

// noteNamed adds to Named, as far as there is room.
func (r *Revocations) noteNamed(hosts []*v1alpha1.Host) {
	const punctuation = 8
	size := 0
	for host, ids := range r.Named {
		size += len(ids)*(len(host)+punctuation) + len(strings.Join(ids, ""))
	}
	for _, h := range hosts {
		if id := (Identity{h.Name, h.Spec.EnrollmentID}); id.Enrolment != "" && r.Unrecorded(id) {
			if size += len(id.Host) + punctuation + len(id.Enrolment); size <= maxNamedBytes {
				r.name(id.Host, id.Enrolment)
			}
		}
	}
}

func (r *Revocations) name(host string, enrolments ...string) {
	if r.Named == nil {
		r.Named = map[string][]string{}
	}
	all := union(r.Named[host], enrolments)
	slices.Sort(all)
	r.Named[host] = all
}

// Add revokes an enrolment and the host's earlier ones.
func (r *Revocations) Add(id Identity) {
	r.raise(id.Host, id.generation()+1)
}

// AddAll revokes every enrolment that a host has had, of which named is one or is empty.
func (r *Revocations) AddAll(named Identity) {
	r.raise(named.Host, max(r.Hosts[named.Host], named.generation())+1)
}

func (r *Revocations) raise(host string, to Generation) {
	if r.Hosts == nil {
		r.Hosts = map[string]Generation{}
	}
	r.Hosts[host] = max(r.Hosts[host], to)
}

// NewEnrolment returns an ID that is not revoked.
func (r Revocations) NewEnrolment(host string) string {
	return uuid.NewString() + "." + strconv.FormatUint(uint64(r.Hosts[host]), 10)
}

// with returns the union, and changes neither.
func (r Revocations) with(other Revocations) Revocations {
	all := Revocations{Hosts: maps.Clone(r.Hosts), Keys: slices.Concat(r.Keys, other.Keys), Named: maps.Clone(r.Named), Enrolled: maps.Clone(r.Enrolled)}
	for host, g := range other.Enrolled {
		all.enrol(host, g)
	}
	for host, enrolments := range other.Named {
		all.name(host, enrolments...)
	}
	for host, g := range other.Hosts {
		all.raise(host, g)
	}
	slices.Sort(all.Keys)
	all.Keys = slices.Compact(all.Keys)
	return all
}

// equal leaves out Enrolled, which a join reads from the Secret. Each new Host would else wake all the others.
func (r Revocations) equal(other Revocations) bool {
	return maps.Equal(r.Hosts, other.Hosts) && slices.Equal(r.Keys, other.Keys) && maps.EqualFunc(r.Named, other.Named, slices.Equal)
}
