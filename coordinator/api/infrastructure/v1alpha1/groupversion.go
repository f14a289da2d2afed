// Package v1alpha1 holds Hostlease's kinds for Cluster API, contract v1beta2.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers these types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&HostleaseCluster{}, &HostleaseClusterList{}, &HostleaseClusterTemplate{}, &HostleaseClusterTemplateList{},
		&HostleaseMachine{}, &HostleaseMachineList{}, &HostleaseMachineTemplate{}, &HostleaseMachineTemplateList{},
		&HostleaseRemediation{}, &HostleaseRemediationList{}, &HostleaseRemediationTemplate{}, &HostleaseRemediationTemplateList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// MachineFinalizer holds a HostleaseMachine until its host is released.
const MachineFinalizer = "hostlease.io/machine"

// Initialization tells Cluster API that an object is ready for use.
type Initialization struct {
	// Provisioned never goes back to false.
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
}

// TemplateMeta is given to each object that is made from a template.
type TemplateMeta struct {
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}
