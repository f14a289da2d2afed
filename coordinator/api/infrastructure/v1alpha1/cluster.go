package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HostleaseCluster is a Cluster's infrastructure. It makes nothing: the
// control plane's address is yours to provide, as with kube-vip.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api;hostlease
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=".spec.controlPlaneEndpoint.host"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type HostleaseCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec HostleaseClusterSpec `json:"spec"`
	// +optional
	Status HostleaseClusterStatus `json:"status,omitzero"`
}

// HostleaseClusterList is a list of them.
//
// +kubebuilder:object:root=true
type HostleaseClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostleaseCluster `json:"items"`
}

// HostleaseClusterSpec may be empty.
type HostleaseClusterSpec struct {
	// ControlPlaneEndpoint is needed unless the Cluster or its control plane gives one.
	// +optional
	ControlPlaneEndpoint Endpoint `json:"controlPlaneEndpoint,omitzero"`

	// FailureDomainLabel names a label of Hosts. Each of its values is a failure domain.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	FailureDomainLabel string `json:"failureDomainLabel,omitempty"`

	// ControlPlaneHostSelector should equal the control plane's hostSelector. Only failure
	// domains with a matching Host are offered to the control plane; without it, all are.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="write each operator as In, NotIn, Exists or DoesNotExist, in that letter case"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'In' && e.operator != 'NotIn' || has(e.values) && size(e.values) > 0)",message="In and NotIn need values; add one, or use Exists or DoesNotExist"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator != 'Exists' && e.operator != 'DoesNotExist' || !has(e.values) || size(e.values) == 0)",message="Exists and DoesNotExist take no values; remove them, or use In or NotIn"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, size(e.key) > 0 && size(e.key) <= 317)",message="a key in matchExpressions is empty or too long; write a label's key, such as rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, k.matches('^([a-z0-9.-]+/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$'))",message="a key in matchLabels is one that no label can have; write it like rack or example.com/rack"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(k, size(self.matchLabels[k]) <= 63)",message="a value in matchLabels is longer than a label's 63 characters; copy it from the Host"
	ControlPlaneHostSelector *metav1.LabelSelector `json:"controlPlaneHostSelector,omitempty"`
}

// Endpoint is where an API server listens.
type Endpoint struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Host string `json:"host"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// HostleaseClusterStatus is what Cluster API reads.
type HostleaseClusterStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
	// FailureDomains are up to 100 values of spec.failureDomainLabel, the control plane's first.
	// +optional
	// +listType=map
	// +listMapKey=name
	FailureDomains []FailureDomain `json:"failureDomains,omitempty"`
}

// FailureDomain is a group of hosts that can fail together.
type FailureDomain struct {
	Name string `json:"name"`
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// HostleaseClusterTemplate is for ClusterClasses.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api;hostlease
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
type HostleaseClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HostleaseClusterTemplateSpec `json:"spec"`
}

// HostleaseClusterTemplateList is a list of them.
//
// +kubebuilder:object:root=true
type HostleaseClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostleaseClusterTemplate `json:"items"`
}

// HostleaseClusterTemplateSpec holds the template.
type HostleaseClusterTemplateSpec struct {
	Template HostleaseClusterTemplateResource `json:"template"`
}

// HostleaseClusterTemplateResource is what each copy starts as.
type HostleaseClusterTemplateResource struct {
	// +optional
	Metadata TemplateMeta `json:"metadata,omitzero"`
	// +optional
	// +kubebuilder:default={}
	Spec HostleaseClusterSpec `json:"spec"`
}
