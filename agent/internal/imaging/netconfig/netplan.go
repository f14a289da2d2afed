package netconfig

import (
	"fmt"
	"net/netip"
	"slices"
)

type netplanNetwork struct {
	Version   int                    `json:"version"`
	Ethernets map[string]netplanLink `json:"ethernets,omitempty"`
	Bonds     map[string]netplanLink `json:"bonds,omitempty"`
	VLANs     map[string]netplanLink `json:"vlans,omitempty"`
}

type netplanLink struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match,omitzero"`
	Name        string            `json:"set-name,omitempty"`
	MAC         string            `json:"macaddress,omitempty"`
	MTU         int               `json:"mtu,omitempty"`
	Ports       []string          `json:"interfaces,omitempty"`
	Options     map[string]string `json:"parameters,omitempty"`
	ID          *int              `json:"id,omitempty"`
	Parent      string            `json:"link,omitempty"`
	DHCP4       bool              `json:"dhcp4,omitempty"`
	DHCP6       bool              `json:"dhcp6,omitempty"`
	ClientID    string            `json:"dhcp-identifier,omitempty"`
	AcceptRA    bool              `json:"accept-ra"`
	Addresses   []netip.Prefix    `json:"addresses,omitempty"`
	Routes      []netplanRoute    `json:"routes,omitempty"`
	NameServers struct {
		Addresses []string `json:"addresses"`
		Search    []string `json:"search,omitempty"`
	} `json:"nameservers,omitzero"`
}

type netplanRoute struct {
	To     netip.Prefix `json:"to"`
	Via    netip.Addr   `json:"via"`
	OnLink bool         `json:"on-link,omitempty"`
	Metric int          `json:"metric,omitempty"`
}

// netplanOptions has netplan's name for each of the kernel's.
var netplanOptions = map[string]string{
	"mode": "mode", "miimon": "mii-monitor-interval", "updelay": "up-delay", "downdelay": "down-delay",
	"xmit_hash_policy": "transmit-hash-policy", "lacp_rate": "lacp-rate", "min_links": "min-links",
}

func (n Network) netplan() netplanNetwork {
	all := netplanNetwork{2, map[string]netplanLink{}, map[string]netplanLink{}, map[string]netplanLink{}}
	for _, l := range n.links {
		p, name := n.netplanAddressing(l), n.cloudName(l)
		switch l.kind {
		case card:
			if p.Match.MAC = l.mac; n.hasVLAN(l) {
				p.Name = name
			}
			all.Ethernets[name] = p
		case bond:
			p.MAC, p.Options = l.mac, map[string]string{}
			for _, port := range n.having(func(port *link) bool { return port.master == l }) {
				p.Ports = append(p.Ports, n.cloudName(port))
			}
			for _, option := range l.options {
				p.Options[netplanOptions[option.name]] = option.value
			}
			all.Bonds[name] = p
		case vlan:
			p.MAC, p.ID, p.Parent = l.mac, &l.vlanID, n.cloudName(l.parent)
			all.VLANs[name] = p
		}
	}
	return all
}

func (n Network) netplanAddressing(l *link) netplanLink {
	p := netplanLink{MTU: l.mtu, DHCP4: l.v4.dhcp, DHCP6: l.v6.dhcp, AcceptRA: l.v6.dynamic(), Addresses: slices.Concat(l.v4.addresses, l.v6.addresses)}
	if l.v4.dhcp {
		p.ClientID = "mac"
	}
	for _, r := range slices.Concat(l.v4.routes, l.v6.routes) {
		p.Routes = append(p.Routes, netplanRoute{r.to, r.via, r.onLink, r.metric})
	}
	if servers := n.nameServers(l.v4, l.v6); len(servers) > 0 {
		p.NameServers.Addresses, p.NameServers.Search = servers, n.search
	}
	return p
}

// cloudName names bonds and VLANs as cloud-init does from OpenStack's form.
// Only a card with a VLAN is renamed, since parent.id may have 15 characters.
func (n Network) cloudName(l *link) string {
	switch {
	case l.kind == vlan:
		return fmt.Sprint(n.cloudName(l.parent), ".", l.vlanID)
	case l.kind == bond:
		return fmt.Sprint("bond", slices.Index(n.having(func(b *link) bool { return b.kind == bond }), l))
	case n.hasVLAN(l):
		return fmt.Sprint("trunk", slices.Index(n.links, l))
	}
	return fmt.Sprint("card", slices.Index(n.links, l))
}

func (n Network) hasVLAN(l *link) bool {
	return slices.ContainsFunc(n.links, func(v *link) bool { return v.parent == l })
}
