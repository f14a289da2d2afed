package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hostlease "github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// HostleaseMachine is a Machine's infrastructure. Its annotations hold the binding.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api;hostlease
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=".metadata.annotations.hostlease\\.io/host"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type HostleaseMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec HostleaseMachineSpec `json:"spec"`
	// +optional
	Status HostleaseMachineStatus `json:"status,omitzero"`
}

// HostleaseMachineList is a list of them.
//
// +kubebuilder:object:root=true
type HostleaseMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostleaseMachine `json:"items"`
}

// HostleaseMachineSpec may be empty.
type HostleaseMachineSpec struct {
	// ProviderID is set by the coordinator once the host is provisioned.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	ProviderID string `json:"providerID,omitempty"`

	// HostSelector limits the Machine to Hosts with matching labels.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="write each operator as In, NotIn, Exists or DoesNotExist, in that letter case"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'In' && e.operator != 'NotIn' || has(e.values) && size(e.values) > 0)",message="In and NotIn need values; add one, or use Exists or DoesNotExist"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'Exists' && e.operator != 'DoesNotExist' || !has(e.values) || size(e.values) == 0)",message="Exists and DoesNotExist take no values; remove them, or use In or NotIn"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, size(e.key) > 0 && size(e.key) <= 317)",message="a key in matchExpressions is empty or too long; write a label's key, such as rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9.-]+/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$'))",message="a key in matchLabels is one that no label can have; write it like rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, size(self.matchLabels[k]) <= 63)",message="a value in matchLabels is longer than a label's 63 characters; copy it from the Host"
	HostSelector *metav1.LabelSelector `json:"hostSelector,omitempty"`
	// Minimum limits it to Hosts with that much hardware.
	// +optional
	Minimum *hostlease.Minimum `json:"minimum,omitempty"`
	// SpreadBy is a label of Hosts. The Machine's pool spreads evenly over its values. The default is the cluster's failureDomainLabel.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	SpreadBy string `json:"spreadBy,omitempty"`
	// Image reinstalls the host. Without one it is provisioned in place.
	// +optional
	Image *hostlease.Image `json:"image,omitempty"`
	// HostReuse keeps a released host, with its clean.wipeDisks unwiped, for this pool alone.
	// +optional
	HostReuse bool `json:"hostReuse,omitempty"`
}

// HostleaseMachineStatus is what Cluster API reads.
type HostleaseMachineStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
	// +optional
	// +listType=atomic
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`
	// FailureDomain is the host's.
	// +optional
	FailureDomain string `json:"failureDomain,omitempty"`
}

// HostleaseMachineTemplate is for MachineDeployments and control planes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api;hostlease
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
type HostleaseMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HostleaseMachineTemplateSpec `json:"spec"`
	// +optional
	Status HostleaseMachineTemplateStatus `json:"status,omitzero"`
}

// HostleaseMachineTemplateList is a list of them.
//
// +kubebuilder:object:root=true
type HostleaseMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostleaseMachineTemplate `json:"items"`
}

// HostleaseMachineTemplateSpec holds the template.
type HostleaseMachineTemplateSpec struct {
	Template HostleaseMachineTemplateResource `json:"template"`
}

// HostleaseMachineTemplateResource is what each copy starts as.
type HostleaseMachineTemplateResource struct {
	// +optional
	Metadata TemplateMeta `json:"metadata,omitzero"`
	// +optional
	// +kubebuilder:default={}
	Spec HostleaseMachineSpec `json:"spec"`
}

// HostleaseMachineTemplateStatus lets the autoscaler scale from zero.
type HostleaseMachineTemplateStatus struct {
	// Conditions has Unreadable, if the template is.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Capacity is the least CPU, memory, disk and GPUs among the matching Hosts.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// +optional
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
}

// NodeInfo describes the Nodes that a template gives.
type NodeInfo struct {
	// Architecture is left out if the matching Hosts differ in it.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// +optional
	OperatingSystem string `json:"operatingSystem,omitempty"`
}
