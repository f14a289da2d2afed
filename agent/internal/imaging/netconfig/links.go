package netconfig

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink"
)

const defaultMTU = 1500

// state is what the kernel and the files say.
type state struct {
	links     []netlink.Link
	addresses []netlink.Addr
	routes    []netlink.Route
	// written has the addresses that the network manager's files spell out.
	written map[netip.Addr]bool
	// fleeting names the links whose MAC address may not outlast a reboot.
	fleeting []string

	carried Network
}

func (s *state) find(test func(netlink.Link) bool) netlink.Link {
	if i := slices.IndexFunc(s.links, test); i >= 0 {
		return s.links[i]
	}
	return &netlink.GenericLink{LinkType: "missing link"}
}

func (s *state) at(index int) netlink.Link {
	return s.find(func(l netlink.Link) bool { return l.Attrs().Index == index })
}

// uplink sees through the bridge to which OVN-Kubernetes moves a host's addresses.
func (s *state) uplink(index int) netlink.Link {
	l := s.at(index)
	if l.Type() != "openvswitch" || l.Attrs().Name != "br-ex" {
		return l
	}
	return s.find(func(port netlink.Link) bool {
		return s.at(port.Attrs().MasterIndex).Type() == "openvswitch" && bytes.Equal(port.Attrs().HardwareAddr, l.Attrs().HardwareAddr)
	})
}

// leadsOut tells the host's links from those of containers and overlays.
func (s *state) leadsOut(l netlink.Link) bool {
	switch l.Type() {
	case string(card):
		return l.Attrs().EncapType != "loopback"
	case string(bond), string(vlan), "team", "ipoib":
		return true
	}
	return slices.ContainsFunc(s.links, func(port netlink.Link) bool {
		return l.Attrs().Index != 0 && port.Attrs().MasterIndex == l.Attrs().Index && s.leadsOut(port)
	})
}

// carry adds a link and those that it is made of, once.
func (s *state) carry(from netlink.Link) (_ *link, err error) {
	a := from.Attrs()
	if known := s.carried.having(func(l *link) bool { return l.name == a.Name }); len(known) > 0 {
		return known[0], nil
	}
	l := &link{kind: kind(from.Type()), name: a.Name, mac: a.HardwareAddr.String()}
	if a.MTU != defaultMTU {
		l.mtu = a.MTU
	}
	switch from := from.(type) {
	case *netlink.Device:
		err = s.readCard(l, a)
	case *netlink.Bond:
		err = s.readBond(l, from)
	case *netlink.Vlan:
		l.vlanID = from.VlanId
		if l.parent, err = s.carry(s.at(a.ParentIndex)); err == nil && (l.parent.kind == vlan || from.VlanProtocol == netlink.VLAN_PROTOCOL_8021AD) {
			err = fmt.Errorf("%s is a stacked VLAN; use a plain one", a.Name)
		} else if err == nil && l.parent.mtu > 0 {
			l.mtu = a.MTU // or it would take its parent's
		}
	default:
		err = fmt.Errorf("%s is of type %s; put the host's addresses on a network card, a bond or a VLAN", a.Name, from.Type())
	}
	s.carried.links = append(s.carried.links, l)
	return l, err
}

func (s *state) readCard(l *link, a *netlink.LinkAttrs) error {
	port, bonded := a.Slave.(*netlink.BondSlave)
	switch {
	case len(a.HardwareAddr) != 6 || slices.Contains(s.fleeting, a.Name):
		return fmt.Errorf("%s has no fixed Ethernet address by which the new system could find it; use a physical network card", a.Name)
	case len(a.PermHWAddr) > 0 && bonded:
		l.mac = a.PermHWAddr.String()
	case bonded:
		l.mac = port.PermHardwareAddr.String()
	case len(a.PermHWAddr) > 0 && !bytes.Equal(a.PermHWAddr, a.HardwareAddr):
		return fmt.Errorf("%s has a changed MAC address; let it use its own, %s", a.Name, a.PermHWAddr)
	}
	return nil
}

func (s *state) readBond(l *link, from *netlink.Bond) error {
	if from.ArpInterval > 0 {
		return fmt.Errorf("%s watches its ports by ARP; use miimon", l.name)
	}
	add := func(name, networkd, value, unit string) {
		l.options = append(l.options, bondOption{name, value, networkd + "=" + value + unit})
	}
	number := func(name, networkd string, value int, unit string) {
		if value > 0 {
			add(name, networkd, strconv.Itoa(value), unit)
		}
	}
	add("mode", "Mode", from.Mode.String(), "")
	number("miimon", "MIIMonitorSec", from.Miimon, "ms")
	number("updelay", "UpDelaySec", from.UpDelay, "ms")
	number("downdelay", "DownDelaySec", from.DownDelay, "ms")
	if from.XmitHashPolicy > 0 {
		if _, known := netlink.StringToBondXmitHashPolicyMap[from.XmitHashPolicy.String()]; !known {
			return fmt.Errorf("%s has an unknown xmit_hash_policy; use one such as layer3+4", l.name)
		}
		add("xmit_hash_policy", "TransmitHashPolicy", from.XmitHashPolicy.String(), "")
	}
	if from.Mode == netlink.BOND_MODE_802_3AD {
		add("lacp_rate", "LACPTransmitRate", from.LacpRate.String(), "")
		number("min_links", "MinLinks", from.MinLinks, "")
	}
	for _, candidate := range s.links {
		if candidate.Attrs().MasterIndex != from.Index {
			continue
		}
		port, err := s.carry(candidate)
		if err != nil {
			return err
		}
		if port.master = l; port.kind != card {
			return fmt.Errorf("%s has the port %s, which is no network card; bond the cards themselves", l.name, port.name)
		}
	}
	return nil
}
