package netconfig

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// CheckRoute returns why the way to an address would not carry over.
func CheckRoute(ip netip.Addr) error {
	s, err := look("/")
	if err != nil {
		return err
	}
	return s.checkRoute(ip)
}

func (s *state) checkRoute(ip netip.Addr) error {
	n, err := s.network()
	routes, routeErr := netlink.RouteGetWithOptions(ip.AsSlice(), &netlink.RouteGetOptions{FIBMatch: true})
	if err := cmp.Or(err, routeErr); err != nil {
		return fmt.Errorf("find the route to %s: %w", ip, err)
	}
	for _, r := range routes {
		name := s.uplink(r.LinkIndex).Attrs().Name
		carried := n.having(func(l *link) bool { return l.name == name })
		if len(carried) == 0 {
			return fmt.Errorf("%s is reached over %s, which is not carried over; route it over a network card, a bond or a VLAN", ip, name)
		}
		f, to := carried[0].family(ip), network.Prefix(r.Dst)
		comesBack := to.Bits() == 0 || slices.Contains([]netlink.RouteProtocol{unix.RTPROT_KERNEL, unix.RTPROT_DHCP, unix.RTPROT_RA}, r.Protocol)
		if !comesBack && !slices.ContainsFunc(f.routes, func(ours route) bool { return ours.to == to }) {
			return fmt.Errorf("no file of a network manager explains the route to %s; set it in NetworkManager, systemd-networkd or netplan", to)
		}
	}
	return nil
}
