package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const (
	byHost       store.Index = "host"
	byShortName  store.Index = "name"
	byMachineID  store.Index = "machine-id"
	bySystemUUID store.Index = "system-uuid"
	byIPv4       store.Index = "ipv4"
	byIPv6       store.Index = "ipv6"
)

// indexes hold a Node with one of our providerIDs under its host
// alone, so that a fleet made from one disk does not pile up under one ID.
var indexes = map[store.Index]func(*corev1.Node) string{
	byHost:       func(n *corev1.Node) string { return binding.HostOf(n.Spec.ProviderID) },
	byShortName:  unlessOurs(func(n *corev1.Node) string { return binding.ShortName(n.Name) }),
	byMachineID:  unlessOurs(func(n *corev1.Node) string { return strings.ToLower(n.Status.NodeInfo.MachineID) }),
	bySystemUUID: unlessOurs(func(n *corev1.Node) string { return strings.ToLower(n.Status.NodeInfo.SystemUUID) }),
	byIPv4:       unlessOurs(func(n *corev1.Node) string { return firstIP(n, byIPv4) }),
	byIPv6:       unlessOurs(func(n *corev1.Node) string { return firstIP(n, byIPv6) }),
}

func unlessOurs(value func(*corev1.Node) string) func(*corev1.Node) string {
	return func(n *corev1.Node) string {
		if binding.HostOf(n.Spec.ProviderID) != "" {
			return ""
		}
		return value(n)
	}
}

func ipsOf(n *corev1.Node) (ips []string) {
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP {
			ips = append(ips, a.Address)
		}
	}
	return ips
}

func firstIP(n *corev1.Node, family store.Index) string {
	for _, ip := range ipsOf(n) {
		if k := ipKey(ip); k.index == family {
			return k.value
		}
	}
	return ""
}

// indexKey is a value in one index. A Node can concern only a Server that shares one with it.
type indexKey struct {
	index store.Index
	value string
}

// byName is the store's own key, and so in no index.
const byName store.Index = ""

func ipKey(ip string) indexKey {
	if ip = binding.CanonicalIP(ip); strings.Contains(ip, ":") {
		return indexKey{byIPv6, ip}
	}
	return indexKey{byIPv4, ip}
}

func withValues(keys []indexKey) []indexKey {
	return slices.DeleteFunc(keys, func(k indexKey) bool { return k.value == "" })
}

func keysOfNode(n *corev1.Node) []indexKey {
	keys := []indexKey{{byName, n.Name}}
	for index, value := range indexes {
		keys = append(keys, indexKey{index, value(n)})
	}
	return withValues(keys)
}

func keysOfServer(s binding.Server) []indexKey {
	keys := []indexKey{
		{byHost, s.Host}, {byName, s.NodeName}, {byName, s.Linked}, {byShortName, binding.ShortName(s.Host)},
		{byMachineID, strings.ToLower(s.MachineID)}, {bySystemUUID, strings.ToLower(s.SystemUUID)},
	}
	if s.NodeName != s.Host {
		keys = append(keys, indexKey{byShortName, binding.ShortName(s.NodeName)})
	}
	for _, ip := range s.IPs {
		keys = append(keys, ipKey(ip))
	}
	return withValues(keys)
}

// Find returns the server's Node from the cache, or nil.
func (c *Cluster) Find(s binding.Server) *binding.Node {
	var candidates []*corev1.Node
	for _, k := range keysOfServer(s) {
		if k.index != byName {
			candidates = append(candidates, c.nodes.Find(k.index, k.value)...)
		} else if n := c.nodes.Get(k.value); n != nil {
			candidates = append(candidates, n)
		}
	}
	return c.pick(s, candidates)
}

func (c *Cluster) pick(s binding.Server, candidates []*corev1.Node) *binding.Node {
	described := make([]*binding.Node, len(candidates))
	for i, n := range candidates {
		described[i] = c.Describe(n)
	}
	if i := s.Pick(described); i >= 0 {
		return described[i]
	}
	return nil
}

// Read is Find, with each Node that it could return read uncached. Only the
// watch can tell of a new Node whose name is neither expected nor linked.
func (c *Cluster) Read(ctx context.Context, s binding.Server) (*binding.Node, error) {
	read := map[string]*corev1.Node{}
	for {
		found := c.Find(s)
		var names []string
		if found != nil {
			names = append(names, found.Name)
		}
		if found == nil || s.Match(found) != binding.Certain {
			names = append(names, s.NodeName, s.Linked)
		}
		i := slices.IndexFunc(names, func(name string) bool { _, done := read[name]; return name != "" && !done })
		if i < 0 {
			return c.pick(s, slices.DeleteFunc(slices.Collect(maps.Values(read)), func(n *corev1.Node) bool { return n == nil })), nil
		}
		n, err := c.nodes.Read(ctx, names[i])
		if err != nil {
			return nil, err
		}
		read[names[i]] = n
	}
}

// Search is Read for a Cluster that is not watched. It lists every Node.
func (c *Cluster) Search(ctx context.Context, s binding.Server) (*binding.Node, error) {
	var list corev1.NodeList
	if err := c.client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list the Nodes: %w", err)
	}
	candidates := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		candidates[i] = &list.Items[i]
	}
	return c.pick(s, candidates), nil
}
