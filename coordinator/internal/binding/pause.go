package binding

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

const (
	// PausedAnnotation is Cluster API's.
	PausedAnnotation = "cluster.x-k8s.io/paused"
	// clusterctl puts MovedAnnotation on an object that it has copied to another cluster,
	// and then deletes it. Nobody means the host to be cleaned.
	MovedAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

// Paused says that an object is to be left alone.
func Paused(o metav1.Object) bool {
	_, paused := o.GetAnnotations()[PausedAnnotation]
	_, moved := o.GetAnnotations()[MovedAnnotation]
	return paused || moved || Uninstalled(o)
}

// Uninstalled says that an operator has taken the object out of our hands.
func Uninstalled(o metav1.Object) bool {
	_, marked := o.GetAnnotations()[v1alpha1.UninstalledAnnotation]
	return marked
}

func (f *HostFacts) HostPaused() bool {
	return f.Host != nil && (Paused(f.Host) || f.HostUnread() != Unread{})
}
