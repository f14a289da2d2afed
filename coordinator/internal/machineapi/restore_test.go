package machineapi

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func TestOriginOf(t *testing.T) {
	ref := &metav1.OwnerReference{UID: "owner"}
	for name, tc := range map[string]struct {
		noted string
		ref   *metav1.OwnerReference
		owner *metav1.ObjectMeta
		want  binding.Origin
	}{
		"its owner was deleted":             {"now", ref, nil, binding.Native},
		"just made by adopt":                {"", nil, nil, binding.Restored},
		"restored without an owner":         {"then", nil, nil, binding.Restored},
		"moved with its owner":              {"then", ref, &metav1.ObjectMeta{UID: "owner"}, binding.Restored},
		"restored before its owner":         {"then", ref, nil, binding.RestoredOrphan},
		"restored with its owner's old UID": {"then", ref, &metav1.ObjectMeta{UID: "new"}, binding.RestoredOrphan},
	} {
		o := &metav1.ObjectMeta{UID: "now", Annotations: map[string]string{v1alpha1.MachineIDAnnotation: "id", v1alpha1.AdoptedUIDAnnotation: tc.noted}}
		if got := OriginOf(o, tc.ref, tc.owner); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
