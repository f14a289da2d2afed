package machineapi

import (
	corev1 "k8s.io/api/core/v1"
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
	a := o.GetAnnotations()
	switch noted := a[v1alpha1.AdoptedUIDAnnotation]; {
	case a[v1alpha1.MachineIDAnnotation] == "", noted == string(o.GetUID()) && a[v1alpha1.RestoredAnnotation] == "":
		return binding.Native
	case noted == string(o.GetUID()):
		return binding.Reinitialized
	case ref != nil && (owner == nil || owner.GetUID() != ref.UID):
		return binding.RestoredOrphan
	}
	return binding.Restored
}

// Hostname returns the host's name among a Machine's addresses, or "".
func Hostname(addresses []corev1.NodeAddress) string {
	for _, a := range addresses {
		if a.Type == corev1.NodeHostName {
			return a.Address
		}
	}
	return ""
}

// WasInitialized says that a coordinator has noted a UID on the Machine, be it another.
func WasInitialized(m *binding.Machine) bool {
	return m.Object.(metav1.Object).GetAnnotations()[v1alpha1.AdoptedUIDAnnotation] != ""
}
