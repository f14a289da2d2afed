package inventory

import (
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
)

// masquerade has the addresses that OVN-Kubernetes gives every Node's br-ex, and may write in its profile.
var masquerade = netip.MustParsePrefix("fd69::/112")

// BoundAddresses is Addresses for a host in a cluster, whose virtual IPs are not the
// Machine's. To the known addresses it adds those that a lease or a network
// manager's file under root explains. With none known, it starts from all that look like no virtual IP.
func BoundAddresses(root, nodeIP string, known []string) ([]string, error) {
	n, err := readNetwork()
	if err != nil {
		return n.addresses(nodeIP), err
	}
	n.written = netconfig.Written(root)
	return n.boundAddresses(nodeIP, known), nil
}

func (n network) boundAddresses(nodeIP string, known []string) []string {
	// kube-proxy may put thousands of Services on a link of its own.
	own := n.ownLinks()
	n.addrs = slices.DeleteFunc(slices.Clone(n.addrs), func(a netlink.Addr) bool { return !own[a.LinkIndex] })
	// Virtual IPs go first, or many of them would crowd the host's own out of the list.
	n.addrs = slices.DeleteFunc(slices.Clone(n.addrs), func(a netlink.Addr) bool {
		return !slices.Contains(known, a.IP.String()) && !n.explained(a) && (len(known) > 0 || n.looksVirtual(a))
	})
	current := n.addresses(nodeIP)
	// An address is away for a moment when it moves to a bridge, so one is dropped only as another comes.
	if len(known) > 0 && !slices.ContainsFunc(current, func(ip string) bool { return !slices.Contains(known, ip) }) {
		return known
	}
	return current
}

// ownLinks has the index of each link whose addresses may be reported.
func (n network) ownLinks() map[int]bool {
	own := map[int]bool{}
	for _, link := range n.links {
		own[link.Attrs().Index] = slices.Contains(hostLinkTypes, link.Type())
	}
	for _, route := range defaultRoutes(n.routes) {
		own[route.LinkIndex] = true
		for _, hop := range route.MultiPath {
			own[hop.LinkIndex] = true
		}
	}
	return own
}

// explained says that the host's own network manager has set an address.
func (n network) explained(a netlink.Addr) bool {
	p := prefixOf(a)
	switch {
	case masquerade.Contains(p.Addr()):
		return false
	case n.written[p.Addr()]:
		return true
	case a.Flags&unix.IFA_F_PERMANENT != 0:
		return false
	case p.Addr().Is6():
		// kube-vip may give its address a lifetime too, but marks it as not preferred.
		return a.Flags&unix.IFA_F_DEPRECATED == 0 || !p.IsSingleIP()
	}
	// A lease of a single address is the only one on its link.
	return !p.IsSingleIP() || !n.hasOther(a, func(b netlink.Addr) bool {
		return b.LinkIndex == a.LinkIndex && (!prefixOf(b).IsSingleIP() || n.written[prefixOf(b).Addr()])
	})
}

// looksVirtual is for an address that nothing explains, which an operator may have set by hand.
func (n network) looksVirtual(a netlink.Addr) bool {
	p := prefixOf(a)
	if masquerade.Contains(p.Addr()) {
		return true
	}
	if slices.ContainsFunc(defaultRoutes(n.routes), func(r netlink.Route) bool { return r.Src.Equal(a.IP) }) {
		return false
	}
	return n.hasOther(a, func(b netlink.Addr) bool {
		if p.IsSingleIP() {
			return n.explained(b) || b.LinkIndex == a.LinkIndex && !prefixOf(b).IsSingleIP()
		}
		return n.explained(b) && p.Overlaps(prefixOf(b)) // IPv6 has no mark for the second in a subnet
	})
}

// hasOther looks among the host's other addresses of that family.
func (n network) hasOther(a netlink.Addr, test func(netlink.Addr) bool) bool {
	return slices.ContainsFunc(n.addrs, func(b netlink.Addr) bool {
		return b.IP.IsGlobalUnicast() && !b.IP.Equal(a.IP) && (b.IP.To4() == nil) == (a.IP.To4() == nil) && test(b)
	})
}

func prefixOf(a netlink.Addr) netip.Prefix {
	ip, _ := netip.AddrFromSlice(a.IP)
	bits, _ := a.Mask.Size()
	return netip.PrefixFrom(ip.Unmap(), bits)
}
