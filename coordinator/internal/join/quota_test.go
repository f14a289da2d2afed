package join

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestQuotaCountsEachPendingHostOnce(t *testing.T) {
	var cache []*v1alpha1.Host
	q := newQuota(2)
	want := func(fits bool, use, host, why string) {
		t.Helper()
		if q.reserve(use, host, func() []*v1alpha1.Host { return cache }) != fits {
			t.Errorf("%s: got %t", why, !fits)
		}
	}
	want(true, "1", "a", "the first")
	want(true, "2", "b", "the second")
	want(false, "3", "c", "a third, while the cache has neither")
	want(true, "4", "b", "a rival for a name")
	q.release("4")
	want(false, "3", "c", "a third, once the rival has lost")
	cache = append(cache, &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{joinedAnnotation: "{}"}}})
	q.release("2")
	want(true, "3", "c", "a third, once the second is refused")
	cache[0].Spec.EnrollmentID = "approved"
	want(true, "5", "d", "a fourth, once the first is approved")
}
