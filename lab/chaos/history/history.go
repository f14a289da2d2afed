// Package history is what happened to one fleet, told by others than Hostlease:
// the API server's audit log, the hosts' ledgers, and the harness's own notes.
// All three read this machine's clock, which no fault touches.
package history

import (
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// History is all that the checks know. Each part is in order of time.
type History struct {
	Objects   []*Object
	Deletions []Deletion
	Ledger    []Entry
	Notes     []Note
	// These never change. Without teams there are no Grants.
	Grants  []Grant  `json:",omitzero"`
	Fencers []string `json:",omitzero"`
}

// Grant is a HostGrant, with the hosts that it selects.
type Grant struct {
	Team    string // empty for the Hosts' own namespace
	Hosts   []string
	Max     *int32
	InPlace bool
}

// Gives says that the Grant is the team's, and selects the host.
func (g Grant) Gives(team, host string) bool { return g.Team == team && slices.Contains(g.Hosts, host) }

// Kind is a kind of Object.
type Kind string

// The kinds.
const (
	Host    Kind = "Host"
	Machine Kind = "Machine" // holds the binding: OpenShift's Machine, or a HostleaseMachine
	Owner   Kind = "Owner"   // Cluster API's own Machine
	Node    Kind = "Node"
)

// Object is one object from its creation to its end. A name may have several.
type Object struct {
	Kind     Kind
	Name     string
	UID      types.UID
	Created  time.Time // rounded down to the second
	Versions []Version
	Gone     time.Time `json:",omitzero"` // the earliest at which it may have gone
}

// Version is an Object as one write left it. It was stored between Since and Until.
type Version struct {
	Since, Until time.Time
	Deleting     bool `json:",omitzero"`
	// ByHand says that neither of Hostlease's programs can have written it.
	ByHand bool `json:",omitzero"`

	// Binding is the one that a Host has, a Machine has committed to, or the providerID names.
	Binding BindingID `json:",omitzero"`
	Host    string    `json:",omitzero"` // of that binding
	// MachineID is a Machine's own, or that of a Host's binding.
	MachineID string `json:",omitzero"`

	// Owner is the Cluster API Machine of a HostleaseMachine.
	Owner types.UID `json:",omitzero"`

	// These are a Host's.
	Stage   v1alpha1.Stage    `json:",omitzero"`
	Request *v1alpha1.Request `json:",omitzero"`
	Phase   v1alpha1.Phase    `json:",omitzero"`
	Power   v1alpha1.Power    `json:",omitzero"`
	// Team is its binding's namespace, unless that is its own.
	Team string `json:",omitzero"`
	// Attempts has the IDs of the open attempts to cut its power, with spaces between.
	Attempts string `json:",omitzero"`
	// Deletion is the mode of its own deletion.
	Deletion v1alpha1.DeletionMode `json:",omitzero"`
	// Guarded is the JSON of the fields that the coordinator owns.
	Guarded string `json:",omitzero"`

	// OutOfService is a Node's taint.
	OutOfService bool `json:",omitzero"`
}

// BindingID names a binding.
type BindingID string

// bindingOf takes a providerID apart.
func bindingOf(providerID string) (host string, binding BindingID) {
	if providerID == "" {
		return "", ""
	}
	return path.Base(path.Dir(providerID)), BindingID(path.Base(providerID))
}

// Deletion is a request to delete, which the API server did not refuse.
type Deletion struct {
	At            time.Time
	Kind          Kind
	Name          string
	ByCoordinator bool `json:",omitzero"`
	// Hit is the object that it is known to have reached, if any.
	Hit types.UID `json:",omitzero"`
}

// Of returns the Objects of a kind.
func (h *History) Of(kind Kind) []*Object {
	var objects []*Object
	for _, o := range h.Objects {
		if o.Kind == kind {
			objects = append(objects, o)
		}
	}
	return objects
}

// First returns the earliest Version that matches.
func (o *Object) First(match func(Version) bool) (Version, bool) {
	for _, v := range o.Versions {
		if match(v) {
			return v, true
		}
	}
	return Version{}, false
}

// Last returns the latest Version.
func (o *Object) Last() Version { return o.Versions[len(o.Versions)-1] }
