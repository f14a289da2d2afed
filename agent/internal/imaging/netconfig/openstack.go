package netconfig

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// object is a JSON object whose keys vary.
type object map[string]any

// openStack returns a config drive's network_data.json.
func (n Network) openStack(r Renderer) object {
	links, networks, services := []object{}, []object{}, []object{}
	for _, l := range n.links {
		links = append(links, n.openStackLink(l, r))
		for _, network := range slices.Concat(n.openStackNetworks(l.v4, false), n.openStackNetworks(l.v6, true)) {
			network["id"], network["link"] = fmt.Sprint("network", len(networks)), l.name
			networks = append(networks, network)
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
	return object{"links": links, "networks": networks, "services": services}
}

func (n Network) openStackLink(l *link, r Renderer) object {
	o := object{"id": l.name, "type": l.kind}
	if l.mtu > 0 {
		o["mtu"] = l.mtu
	}
	switch l.kind {
	case card:
		o["type"], o["ethernet_mac_address"] = "phy", l.mac
		if n.hasVLAN(l) {
			o["name"] = n.cloudName(l)
		}
	case bond:
		ports := []string{}
		for _, port := range n.having(func(p *link) bool { return p.master == l }) {
			ports = append(ports, port.name)
		}
		o["ethernet_mac_address"], o["bond_links"] = l.mac, ports
		for _, option := range l.options {
			o["bond_"+option.name] = option.value
			if r == UnknownRenderer { // for NetworkManager, cloud-init 22 makes a round-robin bond without this spelling
				o["bond-"+strings.ReplaceAll(option.name, "_", "-")] = option.value
			}
		}
	case vlan:
		o["vlan_mac_address"], o["vlan_link"], o["vlan_id"] = l.mac, l.parent.name, l.vlanID
	}
	return o
}

// openStackNetworks describes one family of a link.
func (n Network) openStackNetworks(f family, ipv6 bool) (networks []object) {
	static, dynamic := "ipv4", "ipv4_dhcp"
	switch {
	case ipv6 && f.dhcp:
		// With ipv6_dhcpv6-stateful, NetworkManager may get a profile that ignores the routers.
		static, dynamic = "ipv6", "ipv6_dhcp"
	case ipv6 && f.advertised:
		// The type ipv6 would make cloud-init refuse advertisements.
		static, dynamic = "static", "ipv6_slaac"
	case ipv6:
		static = "ipv6"
	}
	for _, address := range f.addresses {
		networks = append(networks, object{"type": static, "ip_address": address.Addr(), "netmask": netmask(address)})
	}
	if f.dynamic() {
		networks = append(networks, object{"type": dynamic})
	}
	if len(networks) == 0 {
		return nil
	}
	// The routes go with the last address, when every gateway can be reached.
	last := networks[max(len(f.addresses)-1, 0)]
	if len(f.routes) > 0 {
		last["routes"] = openStackRoutes(f.routes)
	}
	// Not every renderer reads the services.
	if servers := ofFamily(n.nameServers(f), ipv6); len(servers) > 0 {
		if last["dns_nameservers"] = servers; len(n.search) > 0 {
			last["dns_search"] = n.search
		}
	}
	return networks
}

func openStackRoutes(routes []route) (list []object) {
	for _, r := range routes {
		o := object{"network": r.to.Addr(), "netmask": netmask(r.to), "gateway": r.via}
		if r.metric > 0 {
			o["metric"] = r.metric
		}
		list = append(list, o)
	}
	return list
}

func netmask(p netip.Prefix) string {
	return net.IP(net.CIDRMask(p.Bits(), p.Addr().BitLen())).String()
}
