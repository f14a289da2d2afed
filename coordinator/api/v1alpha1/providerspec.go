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
	// Minimum limits it to Hosts with that much hardware.
	Minimum *Minimum `json:"minimum,omitempty"`
	// SpreadBy is a label of Hosts. The Machine's pool spreads evenly over its values.
	SpreadBy string `json:"spreadBy,omitempty"`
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

// Image is a whole disk: raw, qcow2 or a fixed VHD, alone or in a tar, plain or
// compressed with zstd, gzip, xz or bzip2.
type Image struct {
	// URL is where the host gets it: https, http or file.
	URL string `json:"url"`
	// Checksum is the SHA-256 or SHA-512 of the file as served: its digits, sha256:HEX,
	// a line that sha256sum prints, or the URL of a checksum file, which the host fetches.
	Checksum string `json:"checksum"`
	// ChecksumType is Metal3's field, and is not needed: sha256, sha512 or auto.
	// +optional
	ChecksumType string `json:"checksumType,omitempty"`
	// Format is Metal3's field, and is not needed: raw or qcow2. The content decides.
	// +optional
	Format string `json:"format,omitempty"`
	// DiskFormat is Metal3's later name for format.
	// +optional
	DiskFormat string `json:"diskFormat,omitempty"`
	// Size is the unpacked size. If it is given, a host with less free memory or
	// a smaller disk is passed over; else it finds out during the download.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
}
