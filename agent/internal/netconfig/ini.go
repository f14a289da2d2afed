package netconfig

import (
	"fmt"
	"slices"
	"strings"
)

// File is a file for a network manager's folder.
type File struct {
	Name string
	Data []byte
}

type ini []byte

func (f *ini) add(format string, args ...any) { *f = fmt.Appendf(*f, format+"\n", args...) }

func (f *ini) addIf(wanted bool, format string, args ...any) {
	if wanted {
		f.add(format, args...)
	}
}

// Keyfiles returns NetworkManager's profiles.
func (n Network) Keyfiles() (files []File) {
	for i, l := range n.links {
		var f ini
		f.add("[connection]\nid=hostlease-%d", i)
		switch l.kind {
		case card:
			f.add("type=ethernet")
			if l.master != nil {
				f.add("master=%s\nslave-type=bond", l.master.name)
			}
			f.add("[ethernet]\nmac-address=%s", l.mac)
		case bond:
			f.add("type=bond\ninterface-name=%s\n[bond]", l.name)
			for _, option := range l.options {
				f.add("%s=%s", option.name, option.value)
			}
			f.add("[ethernet]\ncloned-mac-address=%s", l.mac)
		case vlan:
			f.add("type=vlan\ninterface-name=%s\n[vlan]\nid=%d", l.name, l.vlanID)
			f.addIf(l.parent.kind == bond, "parent=%s", l.parent.name)
			f.add("[ethernet]\ncloned-mac-address=%s", l.mac)
			f.addIf(l.parent.kind == card, "mac-address=%s", l.parent.mac)
		}
		f.addIf(l.mtu > 0, "mtu=%d", l.mtu)
		if l.master == nil {
			n.keyfileFamily(&f, "ipv4", l.v4)
			n.keyfileFamily(&f, "ipv6", l.v6)
		}
		files = append(files, File{fmt.Sprintf("hostlease-%d.nmconnection", i), f})
	}
	return files
}

func (n Network) keyfileFamily(f *ini, section string, of family) {
	method := "disabled"
	if of.dhcp || of.advertised {
		method = "auto"
	} else if len(of.addresses) > 0 {
		method = "manual"
	}
	f.add("[%s]\nmethod=%s", section, method)
	for i, address := range of.addresses {
		f.add("address%d=%s", i+1, address)
	}
	for i, r := range of.routes {
		if r.metric > 0 {
			f.add("route%d=%s,%s,%d", i+1, r.to, r.via, r.metric)
		} else {
			f.add("route%d=%s,%s", i+1, r.to, r.via)
		}
	}
	servers := slices.DeleteFunc(slices.Clone(n.dns), func(server string) bool { return strings.Contains(server, ":") != (section == "ipv6") })
	f.addIf(len(of.addresses) > 0 && len(servers) > 0, "dns=%s;", strings.Join(servers, ";"))
	f.addIf(len(of.addresses) > 0 && len(n.search) > 0, "dns-search=%s;", strings.Join(n.search, ";"))
}

// Networkd returns systemd-networkd's files.
func (n Network) Networkd() (files []File) {
	for i, l := range n.links {
		name := fmt.Sprint("05-hostlease-", i)
		var f, device ini
		if l.kind == card {
			f.add("[Match]\nPermanentMACAddress=%s", l.mac)
		} else {
			f.add("[Match]\nName=%s", l.name)
			device.add("[NetDev]\nName=%s\nKind=%s\nMACAddress=%s", l.name, l.kind, l.mac)
			device.addIf(l.kind == vlan, "[VLAN]\nId=%d", l.vlanID)
			device.addIf(l.kind == bond, "[Bond]")
			for _, option := range l.options {
				device.add("%s", option.networkd)
			}
			files = append(files, File{name + ".netdev", device})
		}
		f.addIf(l.mtu > 0, "[Link]\nMTUBytes=%d", l.mtu)
		n.networkdSettings(&f, l)
		files = append(files, File{name + ".network", f})
	}
	return files
}

func (n Network) networkdSettings(f *ini, l *link) {
	// An advertisement starts DHCPv6 where the network has it.
	f.add("[Network]\nIPv6AcceptRA=%t", l.v6.advertised || l.v6.dhcp)
	f.addIf(l.v4.dhcp, "DHCP=ipv4")
	if l.master != nil {
		f.add("Bond=%s", l.master.name)
	}
	for _, child := range n.having(func(v *link) bool { return v.parent == l }) {
		f.add("VLAN=%s", child.name)
	}
	for _, address := range slices.Concat(l.v4.addresses, l.v6.addresses) {
		f.add("Address=%s", address)
	}
	f.addIf(l.static() && len(n.dns) > 0, "DNS=%s", strings.Join(n.dns, " "))
	f.addIf(l.static() && len(n.search) > 0, "Domains=%s", strings.Join(n.search, " "))
	for _, r := range slices.Concat(l.v4.routes, l.v6.routes) {
		f.add("[Route]\nDestination=%s\nGateway=%s", r.to, r.via)
		f.addIf(r.metric > 0, "Metric=%d", r.metric)
	}
	f.addIf(l.v4.dhcp, "[DHCPv4]\nClientIdentifier=mac")
}
