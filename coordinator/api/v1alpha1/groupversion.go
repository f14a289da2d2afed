// Package v1alpha1 holds the types of the hostlease.io API group.
//
// +kubebuilder:object:generate=true
// +groupName=hostlease.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "hostlease.io", Version: "v1alpha1"}

// AddToScheme registers these types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Host{}, &HostList{}, &HostGrant{}, &HostGrantList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// HostFinalizer is on a Host for as long as it has a binding, or an open attempt of a fencer.
	HostFinalizer = "hostlease.io/binding"

	// MoveLabel has clusterctl move a Host along with the clusters.
	MoveLabel = "clusterctl.cluster.x-k8s.io/move"

	// UninstalledAnnotation has the coordinator leave a Host or a Machine alone.
	UninstalledAnnotation = "hostlease.io/uninstalled"

	// MachineIDAnnotation tells a Machine from a later one of the same name.
	MachineIDAnnotation = "hostlease.io/machine-id"
	// AdoptedUIDAnnotation holds a Machine's own UID, and so shows that it was
	// restored from a backup. No binding rests on it, and despite its stored name it
	// has nothing to do with the adoption of a Node.
	AdoptedUIDAnnotation = "hostlease.io/adopted-uid"
	// WaitedForAnnotation is on a HostleaseRemediation that found another under way, and names that one.
	WaitedForAnnotation = "hostlease.io/waited-for"
	// RestoredAnnotation is on a Machine that was initialized again after a restore or a move.
	RestoredAnnotation = "hostlease.io/restored"
	// HostAnnotation names a bound Machine's Host. It never changes.
	HostAnnotation = "hostlease.io/host"
	// BindingAnnotation holds a bound Machine's binding ID. It never changes.
	BindingAnnotation = "hostlease.io/binding"
	// NodeAnnotation names the Node that a Machine was made for, and
	// NodeProviderIDAnnotation holds the providerID that it had. They never change.
	NodeAnnotation           = "hostlease.io/node"
	NodeProviderIDAnnotation = "hostlease.io/node-provider-id"
)
