package v1alpha1

// MaxReasonLength bounds [Maintenance.Reason], in characters.
const MaxReasonLength = 256

// Maintenance takes a host out of service. It never changes the host's power.
type Maintenance struct {
	// Reason tells others why.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason"`
}

// MaintenanceAnnotation is on a Node or an OpenShift Machine while its health checks
// are held off. On a Node it lists what the end of the maintenance undoes.
const MaintenanceAnnotation = "hostlease.io/maintenance"

// InMaintenance, on Hosts, is true while spec.maintenance is set. After that it
// is false until the Node is back in service, and then it goes.
const InMaintenance ConditionType = "InMaintenance"

// Reasons of InMaintenance, besides Draining, ClusterUnreachable, Paused and Off.
const (
	ReasonHoldingHealthChecks Reason = "HoldingHealthChecks"
	ReasonHostBusy            Reason = "HostBusy"
	ReasonUnmanagedNode       Reason = "UnmanagedNode"
	ReasonDrained             Reason = "Drained"
	ReasonShuttingDown        Reason = "ShuttingDown"
	ReasonResuming            Reason = "Resuming"
)

// ReasonMaintenance is of Available.
const ReasonMaintenance Reason = "Maintenance"
