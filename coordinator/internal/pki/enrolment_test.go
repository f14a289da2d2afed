package pki

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Whatever the order of enrolments, rotations and merges with older records,
// exactly the enrolments from before a host's last revocation are revoked.
func TestRevocationsCoverAllEarlierEnrolments(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var now, backup Revocations
		revoked, last := map[Identity]bool{}, map[string]Identity{"a": {Host: "a"}, "b.c": {Host: "b.c"}}
		for range 40 {
			host := []string{"a", "b.c"}[random.IntN(2)]
			switch random.IntN(5) {
			case 0:
				backup = now.with(Revocations{})
			case 1:
				now = backup.with(now)
			case 2: // a rotation, also of a Host that was pruned and names none
				now.AddAll([]Identity{{Host: host}, last[host]}[random.IntN(2)])
				for id := range revoked {
					revoked[id] = revoked[id] || id.Host == host
				}
			default:
				last[host] = Identity{host, now.NewEnrolment(host)}
				revoked[last[host]] = false
			}
			for id, want := range revoked {
				if now.Covers(id) != want {
					t.Fatalf("seed %d: %+v covers %+v: want %t", seed, now, id, want)
				}
			}
		}
	}
}

func TestRecordFormat(t *testing.T) {
	r, err := parseRecord([]byte(`{"version":1,"revoked":{"hosts":{"a":2},"keys":["ff"]}}`))
	if err != nil || !r.Revoked.Covers(Identity{"a", "x.1"}) || r.Revoked.Covers(Identity{"a", "x.2"}) || !r.Revoked.CoversKey(Identity{"b", "x"}, "ff") {
		t.Errorf("version 1 reads as %+v, %v", r, err)
	}
	if _, err := parseRecord([]byte(`{"version":2,"revoked":[]}`)); !errors.Is(err, errNewerRecord) {
		t.Errorf("version 2: %v", err)
	}
	for _, damaged := range []string{"", "{}", `{"version":1,"revoked":7}`} {
		if _, err := parseRecord([]byte(damaged)); err == nil {
			t.Errorf("%q passes for a record without revocations", damaged)
		}
	}
}

func TestNamedEnrolmentsAreBounded(t *testing.T) {
	hosts := make([]*v1alpha1.Host, 10000)
	for i := range hosts {
		hosts[i] = &v1alpha1.Host{Spec: v1alpha1.HostSpec{EnrollmentID: "6f1e0c1e-6f0b-4c57-9d0e-0c5a4c1f2b3a"}}
		hosts[i].Name = "worker-" + strconv.Itoa(i)
	}
	var r Revocations
	r.noteNamed(hosts)
	again := r.with(Revocations{})
	again.noteNamed(hosts)
	if text, _ := json.Marshal(r); len(text) > maxNamedBytes+100 || !again.equal(r) {
		t.Errorf("the record has %d bytes, or grows in each round", len(text))
	}
	if left := (Identity{hosts[9999].Name, hosts[9999].Spec.EnrollmentID}); !r.MayKnock(left, "") || !r.Unrecorded(left) {
		t.Error("a Host that found no room is locked out, or is not in doubt")
	}
}

func TestANameStaysTakenUntilItsKeyIsRevoked(t *testing.T) {
	h := &v1alpha1.Host{}
	var seen Revocations
	h.Name = "h"
	if seen.noteEnrolled([]*v1alpha1.Host{h}); seen.Taken("h") {
		t.Error("a Host with no enrolment takes its name")
	}
	h.Spec.EnrollmentID = seen.NewEnrolment("h")
	seen.noteEnrolled([]*v1alpha1.Host{h})
	restored := Revocations{}.with(seen)
	if !restored.Taken("h") {
		t.Error("an older record frees the name")
	}
	if restored.Add(Identity{"h", h.Spec.EnrollmentID}); restored.with(seen).Taken("h") {
		t.Error("a retired host keeps its name")
	}
}
