package join

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

func TestWhichHostsATokenTakes(t *testing.T) {
	revoked := pki.Revocations{Hosts: map[string]pki.Generation{"h": 1}}
	server := func(key, enrolment string) applicant {
		return applicant{joined{Version: version, PendingKey: v1alpha1.PendingKey{Fingerprint: key, EnrollmentID: enrolment}}, Terms{AutoApprove: true}, revoked, nil, "ca"}
	}
	us, other, retired := server("ours", "ours.1"), server("other", "other.1"), server("old", "old.0")
	joinedBy := func(a applicant) func(*v1alpha1.Host) { return func(h *v1alpha1.Host) { _ = a.claim(h) } }
	for name, tc := range map[string]struct {
		is   func(*v1alpha1.Host)
		want string
	}{
		"a new one":                       {func(h *v1alpha1.Host) { h.ResourceVersion = "" }, "approved"},
		"one that was declared ahead":     {func(h *v1alpha1.Host) { h.Spec.Fencer = true }, "pending"},
		"one that this key waits on":      {joinedBy(us), "pending"},
		"one that this key was let in on": {func(h *v1alpha1.Host) { h.Spec.EnrollmentID = "ours.1" }, "approved"},
		"one whose joined key is revoked": {joinedBy(retired), "pending"},
		"one that another key joined":     {joinedBy(other), "waits for approval"},
		"one that another key knocks on":  {func(h *v1alpha1.Host) { h.Status.PendingKeys = []v1alpha1.PendingKey{other.PendingKey} }, "waits for approval"},
		"an enrolled one":                 {func(h *v1alpha1.Host) { h.Spec.EnrollmentID = "other.1" }, "enrolled already"},
		"one with a revoked enrolment":    {func(h *v1alpha1.Host) { h.Spec.EnrollmentID = "old.0" }, "enrolled already"},
		"one that enroll has invited to":  {func(h *v1alpha1.Host) { h.Annotations = map[string]string{v1alpha1.InvitedAnnotation: "other.1"} }, "enrolled already"},
		"one that is being deleted":       {func(h *v1alpha1.Host) { h.DeletionTimestamp = new(metav1.Now()) }, "being deleted"},
	} {
		h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "h", ResourceVersion: "1"}}
		tc.is(h)
		err := us.claim(h)
		got := fmt.Sprint(err)
		if keys := WithJoinedKey(nil, h, revoked); err == nil && h.Spec.EnrollmentID == us.EnrollmentID {
			got = "approved"
		} else if err == nil && isPending(h) && len(keys) == 1 && keys[0] == us.PendingKey {
			got = "pending"
		}
		if !strings.Contains(got, tc.want) || strings.Contains(got, "%!") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAKeyThatKnocksHoldsItsNameWithoutAHost(t *testing.T) {
	us := applicant{joined: joined{PendingKey: v1alpha1.PendingKey{Fingerprint: "ours", EnrollmentID: "ours.1"}}, revoked: pki.Revocations{Hosts: map[string]pki.Generation{"h": 1}}}
	for key, taken := range map[v1alpha1.PendingKey]bool{
		{Fingerprint: "other", EnrollmentID: "other.1"}: true, {Fingerprint: "retired", EnrollmentID: "retired.0"}: false, us.PendingKey: false,
	} {
		us.knocking = []v1alpha1.PendingKey{key}
		if err := us.claim(&v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "h"}}); (err != nil) != taken {
			t.Errorf("while the key %s knocks: got %v", key.Fingerprint, err)
		}
	}
}

func TestATokensTermsHoldAtOnceOnlyUnderAnUnusedName(t *testing.T) {
	enrolled := map[string]pki.Generation{"h": 0}
	for name, tc := range map[string]struct {
		resourceVersion string
		record          pki.Revocations
		atOnce          bool
	}{
		"a new name":         {"", pki.Revocations{}, true},
		"a retired host's":   {"", pki.Revocations{Enrolled: enrolled, Hosts: map[string]pki.Generation{"h": 1}}, true},
		"a pruned Host's":    {"", pki.Revocations{Enrolled: enrolled}, false},
		"one declared ahead": {"1", pki.Revocations{}, false},
	} {
		us := applicant{
			joined: joined{Version: version, PendingKey: v1alpha1.PendingKey{Fingerprint: "ours", EnrollmentID: "ours.1"}},
			terms:  Terms{AutoApprove: true, Labels: map[string]string{"role": "fencer"}}, revoked: tc.record,
		}
		h := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "h", ResourceVersion: tc.resourceVersion}}
		err := us.claim(h)
		if LabelApproved(h, "another key"); err != nil || isPending(h) == tc.atOnce || metav1.HasLabel(h.ObjectMeta, "role") != tc.atOnce {
			t.Errorf("%s: got %v, the enrolment %q and the labels %v", name, err, h.Spec.EnrollmentID, h.Labels)
		}
		if LabelApproved(h, "ours"); h.Labels["role"] != "fencer" {
			t.Errorf("%s: after the approval its labels are %v", name, h.Labels)
		}
	}
}
