package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Action is what a Request asks for.
//
// +kubebuilder:validation:Enum=Clean;CleanKeepingData;PowerOn;PowerOff;PowerCycle;Shutdown;Install
type Action string

// The actions.
const (
	// ActionClean cleans whatever the host holds, and lifts a quarantine.
	ActionClean Action = "Clean"
	// ActionCleanKeepingData spares the disks that are kept for a pool.
	ActionCleanKeepingData Action = "CleanKeepingData"
	// ActionPowerOn is done if the agent is connected, and otherwise needs a fencer.
	ActionPowerOn Action = "PowerOn"
	// ActionPowerOff and ActionPowerCycle cut the power, with no drain.
	ActionPowerOff   Action = "PowerOff"
	ActionPowerCycle Action = "PowerCycle"
	// ActionShutdown has the agent shut its system down, once a maintenance has drained it.
	ActionShutdown Action = "Shutdown"
	// ActionInstall overwrites the system disk of a server that may have no agent.
	ActionInstall Action = "Install"
)

// Cleans reports whether the action is one of the two cleanings.
func (a Action) Cleans() bool { return a == ActionClean || a == ActionCleanKeepingData }

// TurnsOff reports whether the host stays off after the action.
func (a Action) TurnsOff() bool { return a == ActionPowerOff || a == ActionShutdown }

// Request runs at most once, and lapses 10 minutes after it was made, so that
// a returning host or a restored backup runs nothing.
type Request struct {
	// ID is any text that no earlier request to this Host has used.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`

	// Action is what to do.
	Action Action `json:"action"`

	// BindingID must equal spec.binding.id, or be empty on a Host without a
	// binding. It keeps a request from hitting a later tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	BindingID string `json:"bindingID,omitempty"`

	// Install goes with that action. Removing the request ends an install that is not writing yet.
	// +optional
	Install *InstallTerms `json:"install,omitempty"`

	// RequestedAt is when the request was made.
	RequestedAt metav1.Time `json:"requestedAt"`
}
