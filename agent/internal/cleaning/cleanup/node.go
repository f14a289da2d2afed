package cleanup

import (
	"net/netip"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// namingFiles are where a control plane's virtual IP is written down.
var namingFiles = []string{
	"/etc/kubernetes/manifests/*", "/etc/kubernetes/*.conf",
	"/var/lib/rancher/*/agent/pod-manifests/*", "/var/lib/rancher/*/server/manifests/*vip*", "/etc/rancher/*/config.yaml", "/etc/k0s/k0s.yaml",
}

// NodeInfo is what the tenant's files say of its state elsewhere. Cleaning
// removes those files, so a later try needs what the earlier ones found.
type NodeInfo struct {
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Bridges   []string     `json:"bridges,omitempty"`
	EtcdData  []string     `json:"etcdData,omitempty"`
	// Node says that there was one, with credentials.
	Node bool `json:"node,omitempty"`
	// Distributions names those that the tenant used.
	Distributions []string `json:"distributions,omitempty"`
	Moves         []Move   `json:"moves,omitempty"`
	// HostPaths are those that Pods could write to.
	HostPaths []string `json:"hostPaths,omitempty"`
}

// WithNodeInfo adds what the files say now to c, and returns the host whose
// cleaning follows them all.
func (h Host) WithNodeInfo(c NodeInfo) (Host, NodeInfo) {
	for _, pattern := range namingFiles {
		for _, path := range h.glob(pattern) {
			c.Addresses = union(c.Addresses, network.AddressesIn(h.read(path)))
		}
	}
	c.Bridges = union(c.Bridges, h.cniBridges())
	c.EtcdData = union(c.EtcdData, h.etcdDataElsewhere())
	c.Moves = union(c.Moves, slices.Concat(h.linkedMoves(), h.configuredMoves()))
	c.Distributions = union(c.Distributions, h.usedDistributions(c.Moves))
	c.Node = c.Node || len(h.heldEvidence(nil)) > 0
	h.node = c
	return h, c
}

func union[T comparable](all, more []T) []T {
	known := setOf(all)
	for _, item := range more {
		if !known[item] {
			all, known[item] = append(all, item), true
		}
	}
	return all
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
