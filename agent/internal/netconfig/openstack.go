package netconfig

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// object is a JSON object whose keys vary.
type object map[string]any

// OpenStack returns a config drive's network_data.json, or nil if there is nothing to say.
func (n Network) OpenStack() ([]byte, error) {
	if len(n.links) == 0 {
		return nil, nil
	}
	links, networks, services := []object{}, []object{}, []object{}
	for i, l := range n.links {
		links = append(links, n.openStackLink(i, l))
		add := func(network object) {
			network["id"], network["link"] = fmt.Sprint("network", len(networks)), l.name
			networks = append(networks, network)
		}
		l.v4.openStackStatic("ipv4", add)
		l.v6.openStackStatic("ipv6", add)
		if l.v4.dhcp {
			add(object{"type": "ipv4_dhcp"})
		}
		// Beside a static address, only this type makes cloud-init accept advertisements.
		if l.v6.dhcp || l.v6.advertised && len(l.v6.addresses) > 0 {
			add(object{"type": "ipv6_dhcpv6-stateful"})
		} else if l.v6.advertised {
			add(object{"type": "ipv6_slaac"})
		}
	}
	if slices.ContainsFunc(n.links, (*link).static) {
		for i, server := range n.dns {
			services = append(services, object{"type": "dns", "address": server})
			if i == 0 && len(n.search) > 0 {
				services[0]["search"] = n.search
			}
		}
	}
	return json.Marshal(object{"links": links, "networks": networks, "services": services})
}

func (n Network) openStackLink(i int, l *link) object {
	o := object{"id": l.name, "type": l.kind}
	if l.mtu > 0 {
		o["mtu"] = l.mtu
	}
	switch l.kind {
	case card:
		o["type"], o["ethernet_mac_address"] = "phy", l.mac
		// cloud-init calls a VLAN parent.id, which may have 15 characters.
		if slices.ContainsFunc(n.links, func(v *link) bool { return v.parent == l }) {
			o["name"] = fmt.Sprint("trunk", i)
		}
	case bond:
		ports := []string{}
		for _, port := range n.having(func(p *link) bool { return p.master == l }) {
			ports = append(ports, port.name)
		}
		o["ethernet_mac_address"], o["bond_links"] = l.mac, ports
		for _, option := range l.options {
			o["bond_"+option.name] = option.value
		}
	case vlan:
		o["vlan_mac_address"], o["vlan_link"], o["vlan_id"] = l.mac, l.parent.name, l.vlanID
	}
	return o
}

func (f family) openStackStatic(kind string, add func(object)) {
	routes := []object{}
	for _, r := range f.routes {
		o := object{"network": r.to.Addr(), "netmask": netmask(r.to), "gateway": r.via}
		if r.metric > 0 {
			o["metric"] = r.metric
		}
		routes = append(routes, o)
	}
	// The routes go with the last address, when every gateway can be reached.
	for i, address := range f.addresses {
		o := object{"type": kind, "ip_address": address.Addr(), "netmask": netmask(address)}
		if i == len(f.addresses)-1 {
			o["routes"] = routes
		}
		add(o)
	}
}

func netmask(p netip.Prefix) string {
	return net.IP(net.CIDRMask(p.Bits(), p.Addr().BitLen())).String()
}
