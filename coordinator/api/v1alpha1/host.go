package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Host is a server's permission to take part. Its name is the agent's name and
// the name of its Node.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hostlease
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:selectablefield:JSONPath=".status.phase"
// +kubebuilder:selectablefield:JSONPath=".status.agentVersion"
// +kubebuilder:selectablefield:JSONPath=".spec.binding.cluster"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=".spec.binding.machine.name"
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=".status.conditions[?(@.type==\"AgentConnected\")].reason"
// +kubebuilder:printcolumn:name="Power",type=string,JSONPath=".status.power"
// +kubebuilder:printcolumn:name="Cordoned",type=boolean,JSONPath=".spec.cordoned"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Fenceable",type=string,priority=1,JSONPath=".status.conditions[?(@.type==\"Fenceable\")].status"
// +kubebuilder:printcolumn:name="Team",type=string,priority=1,JSONPath=".spec.binding.machine.namespace"
// +kubebuilder:printcolumn:name="Address",type=string,priority=1,JSONPath=".status.addresses[0]"
// +kubebuilder:printcolumn:name="Cluster",type=string,priority=1,JSONPath=".spec.binding.cluster"
// +kubebuilder:printcolumn:name="Version",type=string,priority=1,JSONPath=".status.agentVersion"
// +kubebuilder:printcolumn:name="CPUs",type=string,priority=1,JSONPath=`.metadata.labels.hardware\.hostlease\.io/cpus`
// +kubebuilder:printcolumn:name="Memory-GiB",type=string,priority=1,JSONPath=`.metadata.labels.hardware\.hostlease\.io/memory-gib`
// +kubebuilder:printcolumn:name="GPUs",type=string,priority=1,JSONPath=`.metadata.labels.hardware\.hostlease\.io/gpus`
// +kubebuilder:printcolumn:name="Model",type=string,priority=1,JSONPath=`.metadata.labels.hardware\.hostlease\.io/model`
// +kubebuilder:printcolumn:name="Detail",type=string,priority=1,JSONPath=".status.conditions[?(@.type==\"Available\")].message"
type Host struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec HostSpec `json:"spec"`
	// +optional
	Status HostStatus `json:"status,omitzero"`
}

// HostList is a list of Hosts.
//
// +kubebuilder:object:root=true
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Host `json:"items"`
}
