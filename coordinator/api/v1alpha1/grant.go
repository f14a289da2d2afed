package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HostNamespaceAnnotation, on a Machine, names its Host's namespace if that is not its own.
const HostNamespaceAnnotation = "hostlease.io/host-namespace"

// HostGrant lets the Cluster API Machines of one namespace have Hosts. It counts
// only in the namespace of the Hosts.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hostlease
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:printcolumn:name="For",type=string,JSONPath=".spec.namespace"
// +kubebuilder:printcolumn:name="Used",type=integer,JSONPath=".status.usedHosts"
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=".spec.maxHosts"
// +kubebuilder:printcolumn:name="Selected",type=integer,JSONPath=".status.selectedHosts"
// +kubebuilder:printcolumn:name="Reserved",type=boolean,JSONPath=".spec.reserved"
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=".status.conditions[?(@.type==\"Accepted\")].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type HostGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HostGrantSpec `json:"spec"`
	// +optional
	Status HostGrantStatus `json:"status,omitzero"`
}

// HostGrantList is a list of HostGrants.
//
// +kubebuilder:object:root=true
type HostGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostGrant `json:"items"`
}

// HostGrantSpec may be changed at any time. That takes nothing from a running Machine.
type HostGrantSpec struct {
	// Namespace has the Machines.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// HostSelector limits the grant to Hosts with matching labels.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="write each operator as In, NotIn, Exists or DoesNotExist, in that letter case"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'In' && e.operator != 'NotIn' || has(e.values) && size(e.values) > 0)",message="In and NotIn need values; add one, or use Exists or DoesNotExist"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'Exists' && e.operator != 'DoesNotExist' || !has(e.values) || size(e.values) == 0)",message="Exists and DoesNotExist take no values; remove them, or use In or NotIn"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, size(e.key) > 0 && size(e.key) <= 317)",message="a key in matchExpressions is empty or too long; write a label's key, such as rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9.-]+/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$'))",message="a key in matchLabels is one that no label can have; write it like rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, size(self.matchLabels[k]) <= 63)",message="a value in matchLabels is longer than a label's 63 characters; copy it from the Host"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || size(self.matchLabels) > 0",message="matchLabels is empty, as when a label has no value, and would select every Host; write the value, or leave matchLabels out"
	HostSelector *metav1.LabelSelector `json:"hostSelector,omitempty"`
	// MaxHosts is how many the namespace may hold. A host counts until it is clean, and while it keeps a pool's data.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxHosts *int32 `json:"maxHosts,omitempty"`
	// Reserved keeps these Hosts from every namespace that has no reserving grant for them.
	// +optional
	Reserved bool `json:"reserved,omitempty"`
	// InPlaceReuse lets these Hosts pass, with no reinstall, to and from other namespaces whose grants say the same.
	// +optional
	InPlaceReuse bool `json:"inPlaceReuse,omitempty"`
}

// HostGrantStatus shows the grant's use.
type HostGrantStatus struct {
	// UsedHosts is what counts against maxHosts.
	// +optional
	UsedHosts *int32 `json:"usedHosts,omitempty"`
	// SelectedHosts is how many Hosts the selector matches.
	// +optional
	SelectedHosts *int32 `json:"selectedHosts,omitempty"`
	// Conditions has Accepted.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Accepted is true on a HostGrant that is in force.
const Accepted ConditionType = "Accepted"

// The reasons that come with grants.
const (
	ReasonAccepted        Reason = "Accepted"
	ReasonServedElsewhere Reason = "ServedElsewhere"
	ReasonNotGranted      Reason = "NotGranted"
	ReasonQuotaReached    Reason = "QuotaReached"
)

// Tenant is the namespace of a Machine that has run on a host.
type Tenant struct {
	// Namespace is empty for the Host's own, and "*" if it is not known.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}
