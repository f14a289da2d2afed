// Package netconfig describes a host's network to the system that replaces it.
//
// It reads the kernel, so the old network manager does not matter, and names
// network cards by MAC address, so their new names do not either.
package netconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// Network is all that carries over. The zero value leaves the image's defaults.
type Network struct {
	// links has each link after those that it is made of.
	links       []*link
	dns, search []string
	// chosen has the addresses that the operator wrote down, name servers among them.
	chosen map[netip.Addr]bool
}

type kind string

// The values are netlink's.
const (
	card kind = "device"
	bond kind = "bond"
	vlan kind = "vlan"
)

type link struct {
	kind           kind
	name, mac      string
	mtu, vlanID    int
	master, parent *link
	options        []bondOption
	v4, v6         family
}

// family is a link's part in IPv4 or IPv6.
type family struct {
	dhcp, advertised bool
	addresses        []netip.Prefix
	// leased has the subnets of the addresses that come back by themselves.
	leased []netip.Prefix
	routes []route
}

func (f family) dynamic() bool { return f.dhcp || f.advertised }

type route struct {
	to     netip.Prefix
	via    netip.Addr
	metric int
	// onLink marks a gateway that is in none of the link's subnets.
	onLink bool
}

// bondOption has the kernel's name for an option, and systemd-networkd's line.
type bondOption struct{ name, value, networkd string }

func (l *link) family(ip netip.Addr) *family {
	if ip.Is4() {
		return &l.v4
	}
	return &l.v6
}

func (l *link) static() bool { return len(l.v4.addresses)+len(l.v6.addresses) > 0 }

// having returns the links for which test holds.
func (n Network) having(test func(*link) bool) []*link {
	return slices.DeleteFunc(slices.Clone(n.links), func(l *link) bool { return !test(l) })
}

// Read returns the running network, or why it cannot be carried over.
func Read() (Network, error) {
	s, err := look("/")
	if err != nil {
		return Network{}, fmt.Errorf("read the host's network: %w", err)
	}
	n, err := s.network()
	if err != nil {
		return Network{}, fmt.Errorf("the host's network cannot be carried over: %w", err)
	}
	n.dns, n.search = resolvers("/")
	for ip, chosen := range chosenResolvers("/") {
		n.chosen[ip] = n.chosen[ip] || chosen
	}
	return n, nil
}

// settings are where network managers keep what an operator told them.
var settings = []string{
	"etc/NetworkManager/system-connections/*", "run/NetworkManager/system-connections/*.nmconnection",
	"etc/systemd/network/*.network", "etc/systemd/network/*.d/*.conf", "run/systemd/network/*.network", "usr/lib/systemd/network/*.network",
	"etc/netplan/*.yaml", "etc/network/interfaces", "etc/network/interfaces.d/*",
	"etc/sysconfig/network*/ifcfg-*", "etc/sysconfig/network*/*route*",
}

var (
	comment = regexp.MustCompile(`(?m)^\s*[#;].*`)
	// NetworkManager makes up such a profile for what others have configured.
	madeUp = regexp.MustCompile(`(?m)^external=true`)
)

func look(root string) (state, error) {
	s, err := network.Retry(func() (s state, _ error) {
		var errs [3]error
		s.links, errs[0] = netlink.LinkList()
		s.addresses, errs[1] = netlink.AddrList(nil, netlink.FAMILY_ALL)
		s.routes, errs[2] = netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
		return s, errors.Join(errs[:]...)
	})
	for _, l := range s.links {
		folder := filepath.Join(root, "sys/class/net", l.Attrs().Name)
		if _, err := os.Stat(folder + "/device/physfn"); err == nil || text(folder+"/addr_assign_type") == "1\n" {
			s.fleeting = append(s.fleeting, l.Attrs().Name)
		}
	}
	s.written = Written(root)
	return s, err
}

// Written returns the addresses that the files of a network manager under root spell out.
func Written(root string) map[netip.Addr]bool { return spelledOut(root, settings...) }

// spelledOut returns the addresses in the files that match.
func spelledOut(root string, patterns ...string) map[netip.Addr]bool {
	found := map[netip.Addr]bool{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
		for _, path := range paths {
			content := comment.ReplaceAllString(text(path), "")
			if madeUp.MatchString(content) {
				continue
			}
			for _, ip := range network.AddressesIn([]byte(content)) {
				found[ip] = true
			}
		}
	}
	return found
}

func text(path string) string { return string(rootfs.ReadSmall(path)) }
