package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
	// userData, else value. An adopted Node's Machine needs none.
	UserData *SecretReference `json:"userData,omitempty"`
	// Image reinstalls the host. Without one it is provisioned in place.
	Image *Image `json:"image,omitempty"`
	// HostReuse keeps a released host, with its clean.wipeDisks unwiped, for this pool alone.
	HostReuse bool `json:"hostReuse,omitempty"`
}

// SecretReference names a Secret in the Machine's namespace.
type SecretReference struct {
	Name string `json:"name"`
	// Namespace, if given, must be the Machine's.
	Namespace string `json:"namespace,omitempty"`
}

// Image is a whole disk: raw or qcow2, plain or compressed with zstd, gzip or xz.
type Image struct {
	// URL is where the host gets it: https, http or file.
	URL string `json:"url"`
	// Checksum is sha256:HEX or sha512:HEX, of the file as served.
	Checksum string `json:"checksum"`
	// Size is the unpacked size. If it is given, a host with less free memory or
	// a smaller disk is passed over; else it finds out during the download.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
}
