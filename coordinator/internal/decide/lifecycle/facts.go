// Package lifecycle decides how a Host and a Machine come together and part.
// cleaning.go has every reason for which a host is cleaned, and release.go all
// that a deletion waits for, in its order.
package lifecycle

import (
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/lease"
)

// Facts is what is known of one Host and its Machine, or of a Machine that no Host holds.
type Facts struct {
	binding.HostFacts
	// Machine is the one that the Host's binding names, ID and all, or the one
	// in question. It is nil if there is none.
	Machine *binding.Machine
	// OtherMachines name this host too.
	OtherMachines []*binding.Machine
	// CommitUnseen says that the watch has yet to deliver the Machine's commit, so
	// that OtherMachines may lack an earlier one.
	CommitUnseen bool
	// CopyOf names the Machine whose binding this one carries a copy of.
	CopyOf string
	// NoHost says why no host fits a waiting Machine.
	NoHost *binding.Condition
	// NotGranted says that the Machine's namespace has no grant.
	NotGranted bool
	// Confirmation is for a provisional reservation.
	Confirmation binding.Confirmation

	Nodes
	Clocks
	Scope
	// Power is the conclusion of package power.
	Power power.State
}

// Nodes is what the clusters know of the host.
type Nodes struct {
	// Node is the one with this binding's providerID, else with NodeName.
	Node *binding.Node
	// While NodesDown is set the Nodes of the binding's cluster are unknown, and Node
	// is nil. NodesWaived says that this has lasted as long as the lost clock.
	NodesDown   error
	NodesWaived bool
	// NodeElsewhere is one in any other cluster that names a host that is not bound yet.
	NodeElsewhere *binding.Node
	// UnlistedCluster may have one too: its Nodes are being listed for the first time.
	UnlistedCluster string
	Drain           binding.Drain
	// Stateful names an attached volume or a StatefulSet Pod on the Node.
	Stateful string
}

// Clocks say how long the host has been silent.
type Clocks struct {
	LostTimeout, ReinstallTimeout time.Duration
	// Lost says that the lost clock has run out.
	Lost bool
	// ReinstallHung says that [Facts.ReinstallProgress] has not changed for ReinstallTimeout.
	ReinstallHung bool
	// Heard says that the agent or the kubelet has given a sign of life since
	// the Host's deletion. It is known only while [Facts.Listening].
	Heard bool
	// Settled says that the host has been [Facts.Back] for a few seconds.
	Settled bool
}

// Scope tells a deletion that somebody meant from one that came with something else.
type Scope struct {
	// HostsUninstalling and MachinesUninstalling say that the namespace, or
	// that kind's CRD, is being deleted or is gone.
	HostsUninstalling, MachinesUninstalling bool
	// MissingOwner names an owner, at any height, that a restored Machine has by a
	// UID that no object has. It is read with MachineScope.
	MissingOwner string
}

// BindingID returns the binding in question, or "".
func (f *Facts) BindingID() string {
	if f.Host == nil && f.Machine != nil && f.CopyOf == "" {
		return f.Machine.BindingID
	}
	return f.HostFacts.BindingID()
}

// ProviderID returns the providerID of the binding in question, or "".
func (f *Facts) ProviderID() string {
	if f.BindingID() == "" {
		return ""
	}
	return binding.ProviderID(f.Key.Name, f.BindingID(), f.adopted())
}

// adopted returns the Node that was there before the binding in question, if any.
func (f *Facts) adopted() *v1alpha1.AdoptedNode {
	switch {
	case f.BindingID() == "":
		return nil
	case f.Host == nil:
		return f.Machine.Adopted
	}
	return f.Binding().Node
}

// Tenant returns the Machine, unless it has committed to another binding.
func (f *Facts) Tenant() *binding.Machine {
	m := f.Machine
	if m != nil && f.Host != nil && m.Host != "" && (m.Host != f.Key.Name || m.BindingID != f.BindingID()) {
		return nil
	}
	return m
}

func (f *Facts) Provisioned() bool {
	m := f.Tenant()
	return f.Reports(lease.Provisioned) || m != nil && m.Provisioned()
}

// waitType is the condition that a wait belongs to.
func (f *Facts) waitType() v1alpha1.ConditionType {
	if f.Leaving() {
		return v1alpha1.Released
	}
	return v1alpha1.Provisioned
}

// Awaits is waitType, or "" for a binding that runs and stays.
func (f *Facts) Awaits() v1alpha1.ConditionType {
	if f.Provisioned() && !f.Leaving() {
		return ""
	}
	return f.waitType()
}

// Retrying is the wait after a step has failed.
func (f *Facts) Retrying(err error) *binding.Condition {
	return binding.False(f.waitType(), v1alpha1.ReasonRetrying, "%v. The coordinator keeps trying", err)
}
