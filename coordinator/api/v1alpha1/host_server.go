package v1alpha1

// Network is how an empty server reaches the gate, and what its new system keeps.
type Network struct {
	// MACs name one card, or the members of a bond. Without any, each card is tried.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=64
	MACs []string `json:"macs,omitempty"`
	// BondMode makes a bond of the cards.
	// +optional
	// +kubebuilder:validation:Enum=active-backup;"802.3ad"
	BondMode string `json:"bondMode,omitempty"`
	// VLAN is the tag, if there is one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4094
	VLAN int32 `json:"vlan,omitempty"`
	// MTU is the card's own, unless it is set.
	// +optional
	// +kubebuilder:validation:Minimum=1280
	// +kubebuilder:validation:Maximum=65535
	MTU int32 `json:"mtu,omitempty"`
	// Address has a prefix length, as in 192.0.2.7/24. Without one, DHCP is asked.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Address string `json:"address,omitempty"`
	// Gateway is the default route's.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Gateway string `json:"gateway,omitempty"`
	// DNS are the addresses of name servers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	// +kubebuilder:validation:items:MaxLength=64
	DNS []string `json:"dns,omitempty"`
}

// DiskHint must match exactly one disk, in all that it gives. Its names are those of Metal3's rootDeviceHints.
type DiskHint struct {
	// DeviceName is a name such as /dev/sda, which may change with each boot.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	DeviceName string `json:"deviceName,omitempty"`
	// SerialNumber is the disk's own.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	SerialNumber string `json:"serialNumber,omitempty"`
	// WWN is the disk's world wide name.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	WWN string `json:"wwn,omitempty"`
	// Model is a part of the disk's model.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Model string `json:"model,omitempty"`
	// MinSizeGigabytes is in GiB.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MinSizeGigabytes int32 `json:"minSizeGigabytes,omitempty"`
	// Rotational tells a spinning disk from a solid one.
	// +optional
	Rotational *bool `json:"rotational,omitempty"`
}
