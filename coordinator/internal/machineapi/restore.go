package machineapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// OriginOf says whether o comes from a backup. ref is its reference to its owner,
// or nil, and owner is the object that now has that name, or nil.
func OriginOf[T any, P interface {
	*T
	metav1.Object
}](o metav1.Object, ref *metav1.OwnerReference, owner P) binding.Origin {
	switch a := o.GetAnnotations(); {
	case a[v1alpha1.MachineIDAnnotation] == "" || a[v1alpha1.AdoptedUIDAnnotation] == string(o.GetUID()):
		return binding.Native
	case a[v1alpha1.AdoptedUIDAnnotation] == "": // of an earlier release, so its deletion may well be meant
		return binding.Restored
	case ref != nil && (owner == nil || owner.GetUID() != ref.UID):
		return binding.RestoredOrphan
	}
	return binding.Restored
}
