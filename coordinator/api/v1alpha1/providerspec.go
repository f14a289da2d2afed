package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ProviderSpecKind is the kind that makes an OpenShift Machine ours.
const ProviderSpecKind = "MachineProviderSpec"

// MachineProviderSpec is an OpenShift Machine's spec.providerSpec.value. It is
// no resource of its own.
type MachineProviderSpec struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Metadata is unused. OpenShift's tools write it into every providerSpec.
	Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`

	// HostSelector limits the Machine to Hosts with matching labels.
	HostSelector *metav1.LabelSelector `json:"hostSelector,omitempty"`
	// UserData names the Secret with the bootstrap data, under the key
	// userData, else value.
	UserData *SecretReference `json:"userData,omitempty"`
	// Image is refused: hosts are provisioned in place.
	Image *Image `json:"image,omitempty"`
	// HostReuse is refused when true: a released host serves any pool.
	HostReuse bool `json:"hostReuse,omitempty"`
}

// SecretReference names a Secret in the Machine's namespace.
type SecretReference struct {
	Name string `json:"name"`
	// Namespace, if given, must be the Machine's.
	Namespace string `json:"namespace,omitempty"`
}

// Image is a disk image.
type Image struct {
	URL      string `json:"url"`
	Checksum string `json:"checksum"`
}
