package lifecycle

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// NodeName is the host's name, unless its Node was adopted under another.
func (f *Facts) NodeName() string {
	if n := f.adopted(); n != nil {
		return n.Name
	}
	return f.Key.Name
}

// OwnsNode says that the Node is this binding's. Without a providerID of ours that
// rests on the Host, so act on it only after confirmNode.
func (f *Facts) OwnsNode() bool { return f.holdsNode(binding.Certain) }

// OwnsLocalNode says that n, of the coordinator's own cluster, is this binding's Node.
// The binding's cluster may be another, where the same names and addresses mean
// other servers. Only a providerID of ours holds across clusters.
func (f *Facts) OwnsLocalNode(n *binding.Node) bool {
	return f.OwnsNode() && f.Node.UID == n.UID || binding.HostOf(n.ProviderID) != "" && n.ProviderID == f.ProviderID()
}

// RunsNode says that cleaning would kill the Node's Pods.
func (f *Facts) RunsNode() bool { return f.holdsNode(binding.Probable) }

func (f *Facts) holdsNode(least binding.Match) bool {
	switch {
	case f.Node == nil, f.adopted() != nil && f.neverStarted():
		return false
	// A snapshot brings an old Node back, and the later tenant's kubelet carries on with it.
	case f.Node.Ready && f.worksForAnother() && f.supplanted():
		return false
	case f.Node.ProviderID != "" && f.Node.ProviderID == f.ProviderID():
		return true
	}
	// A Node on the server is this binding's only if this binding's bootstrap ran there.
	return f.started() && f.Server().Match(f.Node) >= least
}

func (f *Facts) started() bool {
	return f.Binding() != nil && f.Stage() != v1alpha1.StageReserved && !f.neverStarted()
}

// neverStarted says that this binding's bootstrap did not run, or is undone, so
// that any Node was joined by hand or for another binding.
func (f *Facts) neverStarted() bool {
	r, m := f.Agent.Report, f.Tenant()
	neverOrdered := m != nil && m.ProviderID == "" && !m.MayHaveOrdered() && m.Failure == nil && (r == nil || r.Binding == "")
	return neverOrdered || r != nil && (r.State == lease.InUse || r.Untouched || r.Binding != "" && string(r.Binding) != f.BindingID())
}

// confirmNode is what must be fresh before the Node is touched.
func (f *Facts) confirmNode() binding.Source {
	// A kubelet may give the next tenant's Node an adopted one's providerID.
	if f.Node != nil && (binding.HostOf(f.Node.ProviderID) == "" || f.adopted() != nil) {
		return binding.HostObject
	}
	return 0
}

func (f *Facts) KubeletSilent() bool {
	return f.NodesDown == nil && (f.Node == nil || f.hostMovedOn() || !f.Node.Ready && !f.Node.Heartbeat)
}

// canSetProviderID leaves the providerID to a Node that is linked already: two that shared it would break the link.
func (f *Facts) canSetProviderID() bool {
	m := f.Tenant()
	return f.OwnsNode() && f.Node.ProviderID == "" && m != nil && (m.LinkedNode == nil || m.LinkedNode.Name == f.Node.Name)
}

// NodeLink says what keeps the Node from having the Machine's providerID, or returns nil.
func (f *Facts) NodeLink() *binding.Condition {
	n := f.Node
	if n == nil || n.ProviderID == f.ProviderID() || binding.HostOf(n.ProviderID) != "" || !f.Provisioned() || !f.started() || f.canSetProviderID() {
		return nil
	}
	const remedy = "In the bootstrap data, give the kubelet --provider-id with the value of $HOSTLEASE_PROVIDER_ID or {{ ds.meta_data.provider_id }}, and replace this Machine"
	if !f.RunsNode() {
		return binding.False(v1alpha1.NodeLinked, v1alpha1.ReasonNodeMismatch, "Node %s has the name of host %s, but %s. It will be neither drained nor deleted. If it does run there: %s",
			n.Name, f.Key.Name, f.Server().Mismatch(n), remedy)
	}
	fate := "drained and deleted with the Machine"
	if !f.OwnsNode() {
		fate = "drained with the Machine, but too little ties it to the host to delete it"
	}
	if n.ProviderID == "" {
		return binding.False(v1alpha1.NodeLinked, v1alpha1.ReasonProviderIDMissing,
			"Node %s has no providerID, so Cluster API and the autoscaler cannot find it. It is %s. %s", n.Name, fate, remedy)
	}
	return binding.False(v1alpha1.NodeLinked, v1alpha1.ReasonProviderIDForeign,
		"Node %s has the providerID %s instead of %s, so Cluster API and the autoscaler cannot find it. It is %s. %s", n.Name, binding.Quote(n.ProviderID), f.ProviderID(), fate, remedy)
}

// Server returns what the facts know of the host.
func (f *Facts) Server() binding.Server {
	s := binding.Server{Host: f.Key.Name, NodeName: f.NodeName(), ProviderID: f.ProviderID(), Adopted: f.adopted() != nil}
	if m := f.Tenant(); m != nil && m.LinkedNode != nil {
		s.Linked = m.LinkedNode.Name
	}
	if f.Host == nil {
		return s
	}
	s.IPs, s.MachineID, s.SystemUUID = f.Host.Status.Addresses, f.Host.Status.Identity.MachineID, f.Recorded().Identity.UUID
	if r := f.Report(); r != nil {
		s.IPs, s.MachineID, s.SystemUUID = r.Addresses, r.MachineID, r.Server.UUID
	}
	return s
}
