package netconfig

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

func (s *state) network() (Network, error) {
	for _, address := range s.addresses {
		if err := s.readAddress(address); err != nil {
			return Network{}, err
		}
	}
	for _, r := range s.routes {
		if err := s.readRoute(r); err != nil {
			return Network{}, err
		}
	}
	s.carried.chosen = maps.Clone(s.written)
	return s.carried, nil
}

func (s *state) readAddress(a netlink.Addr) error {
	from, address := s.uplink(a.LinkIndex), network.Prefix(a.IPNet)
	ip, leased := address.Addr(), a.Flags&unix.IFA_F_PERMANENT == 0
	// A cluster's virtual IPs stand alone or second in their subnet, and OVN's are on its bridge.
	virtual := address.IsSingleIP() || ip.Is4() && a.Flags&unix.IFA_F_SECONDARY != 0 || ip.Is6() && from.Attrs().Index != a.LinkIndex
	if !ip.IsGlobalUnicast() || !s.leadsOut(from) || virtual && !leased && !s.written[ip] {
		return nil
	}
	l, err := s.carry(from)
	if err != nil {
		return err
	}
	switch f := l.family(ip); {
	case leased && (ip.Is4() || address.IsSingleIP()):
		f.dhcp, f.leased = true, append(f.leased, address)
	case leased:
		f.advertised, f.leased = true, append(f.leased, address)
	case !s.written[ip]:
		return fmt.Errorf("no file of a network manager explains the address %s on %s; "+
			"set it in NetworkManager, systemd-networkd or netplan, or remove it", address, l.name)
	case a.Peer != nil && !s.isGateway(a.LinkIndex, network.Prefix(a.Peer)):
		return fmt.Errorf("the address %s on %s is point-to-point; give it a subnet", ip, l.name)
	default:
		f.addresses = append(f.addresses, address)
	}
	return nil
}

// isGateway finds the peers and direct routes whose place the mark onLink takes.
func (s *state) isGateway(index int, p netip.Prefix) bool {
	return p.IsSingleIP() && slices.ContainsFunc(s.routes, func(r netlink.Route) bool { return r.LinkIndex == index && network.Addr(r.Gw) == p.Addr() })
}

func (s *state) readRoute(r netlink.Route) error {
	if r.Type != unix.RTN_UNICAST || r.Dst == nil || r.Protocol == unix.RTPROT_KERNEL {
		return nil
	}
	to, via, from := network.Prefix(r.Dst), network.Addr(r.Gw), s.uplink(r.LinkIndex)
	main := r.Table == unix.RT_TABLE_MAIN
	isDefault, byHand := to.Bits() == 0 && main, r.Protocol == unix.RTPROT_BOOT || r.Protocol == unix.RTPROT_STATIC
	// What no file explains is a cluster's, or comes back with the lease.
	written := byHand && (to.Bits() > 0 && s.written[to.Addr()] || to.Bits() == 0 && s.written[via])
	carried := s.carried.having(func(l *link) bool { return l.name == from.Attrs().Name })
	switch {
	case len(r.MultiPath) > 0 && (byHand && isDefault || written):
		return fmt.Errorf("the route to %s has several next hops; give it one", to)
	case len(r.MultiPath) > 0, len(carried) == 0 && !isDefault:
		return nil
	case len(carried) == 0 && r.Protocol == unix.RTPROT_RA:
		return nil // a router on a link where the host has no address
	case len(carried) == 0:
		return fmt.Errorf("the default route is on %s, of type %s; put it and the host's address on a network card, a bond or a VLAN", from.Attrs().Name, from.Type())
	}
	l := carried[0]
	f := l.family(to.Addr())
	inSubnet := func(ip netip.Addr) bool {
		return ip.Is6() && ip.IsLinkLocalUnicast() || slices.ContainsFunc(slices.Concat(f.addresses, f.leased), func(p netip.Prefix) bool { return p.Contains(ip) })
	}
	switch {
	case r.Protocol == unix.RTPROT_RA:
		f.advertised = true
	case !written && (!isDefault || f.dhcp || f.advertised && !byHand):
	case !main:
		return fmt.Errorf("the route to %s is in table %d; keep the host's routes in the main table", to, r.Table)
	case !byHand:
		return fmt.Errorf("the default route comes from %s, which the new system will not run; set a static one", r.Protocol)
	case !via.IsValid() && !isDefault && (inSubnet(to.Addr()) || s.isGateway(r.LinkIndex, to)):
	case len(f.addresses) == 0 && f.dhcp && r.Protocol == unix.RTPROT_BOOT && isDefault: // as dhclient sets it
	case !via.IsValid():
		return fmt.Errorf("the route to %s on %s has no gateway; give it one, or hand it out by DHCP", to, l.name)
	case len(f.addresses) == 0 && !f.dynamic():
		return fmt.Errorf("the route to %s is on %s, which has no address of that family; give it one", to, l.name)
	default:
		f.routes = append(f.routes, route{to, via, r.Priority, !inSubnet(via)})
	}
	return nil
}
