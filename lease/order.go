package lease

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Order tells an agent to do one thing. Each kind has a type, whose
// JSON is part of the protocol, and a row in kinds for each of its verbs.
type Order interface {
	Verb() Verb
	ids() (BindingID, RequestID)
	validate() error
}

// Verb names an order in etcd. An option that an older agent must not skip has
// a verb of its own, which that agent refuses.
type Verb string

// The verbs.
const (
	Provision          Verb = "provision"
	Reinstall          Verb = "reinstall"
	WriteImage         Verb = "writeImage"
	Deprovision        Verb = "deprovision"
	DeprovisionKeeping Verb = "deprovisionKeeping"
	Adopt              Verb = "adopt"
	Clean              Verb = "clean"
	CleanKeeping       Verb = "cleanKeeping"
	PowerOff           Verb = "powerOff"
	PowerCycle         Verb = "powerCycle"
	Shutdown           Verb = "shutdown"
	FenceOff           Verb = "fenceOff"
	FenceOn            Verb = "fenceOn"
	FenceCycle         Verb = "fenceCycle"
	Withdraw           Verb = "withdraw"
	Challenge          Verb = "challenge"
	SetBIOS            Verb = "setBIOS"
	Erase              Verb = "erase"
	FenceInstall       Verb = "fenceInstall"
	FenceEject         Verb = "fenceEject"
)

type kind struct {
	verb Verb
	// blank is what the order's JSON is read into. It holds what the verb alone says.
	blank Order
	// everyAgent marks the verbs of the first release, whose agents list none.
	everyAgent, forFencer bool
}

var kinds = []kind{
	{verb: Challenge, blank: ChallengeOrder{}},
	{verb: CleanKeeping, blank: CleanOrder{}},
	{verb: Shutdown, blank: PowerOrder{Action: ActionShutdown}},
	{verb: SetBIOS, blank: BIOSOrder{}},
	{verb: Erase, blank: EraseOrder{}},
	{verb: FenceInstall, blank: InstallOrder{}, forFencer: true},
	{verb: FenceEject, blank: EjectOrder{}, forFencer: true},
	{verb: Provision, blank: ProvisionOrder{}, everyAgent: true},
	{verb: Reinstall, blank: ProvisionOrder{Image: Image{URL: "(sealed)"}}, everyAgent: true},
	{verb: WriteImage, blank: WriteImageOrder{}, everyAgent: true},
	{verb: Deprovision, blank: DeprovisionOrder{}, everyAgent: true},
	{verb: DeprovisionKeeping, blank: DeprovisionOrder{}, everyAgent: true},
	{verb: Adopt, blank: AdoptOrder{}, everyAgent: true},
	{verb: Clean, blank: CleanOrder{}, everyAgent: true},
	{verb: PowerOff, blank: PowerOrder{Action: ActionOff}, everyAgent: true},
	{verb: PowerCycle, blank: PowerOrder{Action: ActionCycle}, everyAgent: true},
	{verb: FenceOff, blank: FenceOrder{Action: ActionOff}, everyAgent: true, forFencer: true},
	{verb: FenceOn, blank: FenceOrder{Action: ActionOn}, everyAgent: true, forFencer: true},
	{verb: FenceCycle, blank: FenceOrder{Action: ActionCycle}, everyAgent: true, forFencer: true},
	{verb: Withdraw, blank: WithdrawOrder{}, everyAgent: true, forFencer: true},
}

// kind is zero for an unknown verb.
func (v Verb) kind() kind {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.verb == v }); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

// ForFencer reports whether the verb concerns another host than the agent's own.
func (v Verb) ForFencer() bool { return v.kind().forFencer }

// Verbs returns all that this release knows, for [Report.Verbs].
func Verbs() []Verb {
	verbs := make([]Verb, len(kinds))
	for i, k := range kinds {
		verbs[i] = k.verb
	}
	return verbs
}

// Knows reports whether the agent takes orders with this verb.
func (r *Report) Knows(v Verb) bool { return v.kind().everyAgent || slices.Contains(r.Verbs, v) }

// BindingOf is empty for nil, and for an order that names no binding.
func BindingOf(o Order) (b BindingID) {
	if o != nil {
		b, _ = o.ids()
	}
	return b
}

// RequestOf is empty for nil, and for an order that is about a binding alone.
func RequestOf(o Order) (r RequestID) {
	if o != nil {
		_, r = o.ids()
	}
	return r
}

// SameOrder reports whether both are orders, with one verb, binding and request.
func SameOrder(a, b Order) bool {
	return a != nil && b != nil && a.Verb() == b.Verb() && BindingOf(a) == BindingOf(b) && RequestOf(a) == RequestOf(b)
}

func required[T ~string](value T, name string) error {
	if value == "" {
		return errors.New("it names no " + name)
	}
	return nil
}

// Tenancy says which Machine a host is to work for.
type Tenancy struct {
	Binding BindingID `json:"binding"`
	Machine string    `json:"machine,omitempty"`
	// Namespace is the Machine's, unless that is the Host's own. Only an agent with [Claim.RecordsTenant] is sent one.
	Namespace         string `json:"namespace,omitempty"`
	ProviderID        string `json:"providerID,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Pool is the Machine's. A host that keeps another pool's data refuses the order.
	Pool      Pool `json:"pool,omitempty"`
	HostReuse bool `json:"hostReuse,omitempty"`
}

func (t Tenancy) ids() (BindingID, RequestID) { return t.Binding, "" }
func (t Tenancy) validate() error             { return required(t.Binding, "binding") }

// Image is a disk image. Its checksum is a [Sum], or for an agent with
// [Claim.ChecksumURLs] the URL of a checksum file. URLs may hold credentials.
type Image struct {
	URL      string `json:"url"`
	Checksum string `json:"checksum"`
}

// ProvisionOrder applies bootstrap data, by way of an image if it has one.
type ProvisionOrder struct {
	Tenancy
	// Variables are the Host's.
	Variables map[string]string `json:"variables,omitempty"`
	Format    Format            `json:"format,omitempty"`
	// Bootstrap and Image reach etcd only sealed, so a Mirror cannot give them back.
	Bootstrap []byte `json:"-"`
	Image     Image  `json:"-"`
}

// Verb is Reinstall or Provision.
func (o ProvisionOrder) Verb() Verb {
	if o.Image != (Image{}) {
		return Reinstall
	}
	return Provision
}

// AdoptOrder makes what already runs on the host a binding's, and runs nothing.
type AdoptOrder struct{ Tenancy }

// Verb is Adopt.
func (AdoptOrder) Verb() Verb { return Adopt }

// WriteImageOrder has a host write the image that it has staged. A download may
// outlast its Machine, so the disk is overwritten only on this later order.
type WriteImageOrder struct {
	Binding BindingID `json:"binding"`
}

// Verb is WriteImage.
func (WriteImageOrder) Verb() Verb                    { return WriteImage }
func (o WriteImageOrder) ids() (BindingID, RequestID) { return o.Binding, "" }
func (o WriteImageOrder) validate() error             { return required(o.Binding, "binding") }

// DeprovisionOrder undoes a binding. If the host never started it, nothing is touched.
type DeprovisionOrder struct {
	Binding BindingID `json:"binding"`
	// KeepFor spares the disks that would be wiped, for that pool.
	KeepFor Pool `json:"pool,omitempty"`
	// StoreLog has the binding's log treated as a failure's, though every step may have succeeded.
	StoreLog bool `json:"storeLog,omitempty"`
}

// Verb is DeprovisionKeeping or Deprovision.
func (o DeprovisionOrder) Verb() Verb {
	if o.KeepFor != "" {
		return DeprovisionKeeping
	}
	return Deprovision
}

func (o DeprovisionOrder) ids() (BindingID, RequestID) { return o.Binding, "" }
func (o DeprovisionOrder) validate() error             { return required(o.Binding, "binding") }

// ChallengeOrder has the agent repeat an ID in [Report.Answered], which no
// report from an older snapshot of etcd can. It touches nothing on the host.
type ChallengeOrder struct {
	Request RequestID `json:"request"`
}

// Verb is Challenge.
func (ChallengeOrder) Verb() Verb                    { return Challenge }
func (o ChallengeOrder) ids() (BindingID, RequestID) { return "", o.Request }
func (o ChallengeOrder) validate() error             { return required(o.Request, "request") }

// OneShot identifies an order that is carried out at most once, and not after it expires.
type OneShot struct {
	// Binding is the Host's, if it has one.
	Binding BindingID `json:"binding,omitempty"`
	Request RequestID `json:"request"`
	Expires time.Time `json:"expires"`
}

func (o OneShot) ids() (BindingID, RequestID) { return o.Binding, o.Request }

func (o OneShot) validate() error {
	if o.Expires.IsZero() {
		return errors.New("it has no expiry")
	}
	return cmp.Or(required(o.Request, "request"), checkTime(o.Expires))
}

// CleanOrder is an operator's order to clean whatever the host holds.
type CleanOrder struct {
	OneShot
	// KeepFor spares the disks that would be wiped, for that pool.
	KeepFor Pool `json:"pool,omitempty"`
}

// Verb is CleanKeeping or Clean.
func (o CleanOrder) Verb() Verb {
	if o.KeepFor != "" {
		return CleanKeeping
	}
	return Clean
}

// PowerAction is a change of power.
type PowerAction string

// The actions.
const (
	ActionOff   PowerAction = "off"
	ActionOn    PowerAction = "on"
	ActionCycle PowerAction = "cycle"
	// ActionShutdown is for the host's own system. All others are for a BMC.
	ActionShutdown PowerAction = "shutdown"
)

// PowerOrder is for the agent's own host.
type PowerOrder struct {
	OneShot
	Action PowerAction `json:"-"`
}

// Verb is empty for ActionOn, which no running host needs.
func (o PowerOrder) Verb() Verb {
	return map[PowerAction]Verb{ActionOff: PowerOff, ActionCycle: PowerCycle, ActionShutdown: Shutdown}[o.Action]
}

// FenceOrder has a fencer power another host, and see the result.
type FenceOrder struct {
	Request RequestID `json:"request"`
	Target  string    `json:"target"`
	// Server is what the target said of itself.
	Server Server      `json:"server,omitzero"`
	Action PowerAction `json:"-"`
}

// Verb follows the action.
func (o FenceOrder) Verb() Verb {
	return map[PowerAction]Verb{ActionOff: FenceOff, ActionOn: FenceOn, ActionCycle: FenceCycle}[o.Action]
}

func (o FenceOrder) ids() (BindingID, RequestID) { return "", o.Request }
func (o FenceOrder) validate() error             { return WithdrawOrder{o.Request, o.Target}.validate() }

// WithdrawOrder has a fencer answer a FenceOrder that it must no longer start.
type WithdrawOrder struct {
	Request RequestID `json:"request"`
	Target  string    `json:"target"`
}

// Verb is Withdraw.
func (WithdrawOrder) Verb() Verb                    { return Withdraw }
func (o WithdrawOrder) ids() (BindingID, RequestID) { return "", o.Request }

func (o WithdrawOrder) validate() error {
	return cmp.Or(required(o.Request, "request"), required(o.Target, "target"))
}
