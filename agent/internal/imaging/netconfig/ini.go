package netconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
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
		f.add("[connection]\nid=hostlease-%d\nautoconnect-priority=1", i) // before the image's own
		switch l.kind {
		case card:
			f.add("uuid=%s\ntype=ethernet", l.profile())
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
			f.addIf(l.parent.kind == card, "parent=%s", l.parent.profile())
			f.add("[ethernet]\ncloned-mac-address=%s", l.mac)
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

// profile names a card to its VLANs, since its name in the new system is unknown.
// OpenShift's configure-ovs takes no VLAN that finds its parent by MAC address.
func (l *link) profile() uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("hostlease:"+l.mac))
}

func (n Network) keyfileFamily(f *ini, section string, of family) {
	method := "disabled"
	if of.dynamic() {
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
		f.addIf(r.onLink, "route%d_options=onlink=true", i+1)
	}
	servers := ofFamily(n.nameServers(of), section == "ipv6")
	f.addIf(len(servers) > 0, "dns=%s;", strings.Join(servers, ";"))
	f.addIf(len(of.addresses)+len(servers) > 0 && len(n.search) > 0, "dns-search=%s;", strings.Join(n.search, ";"))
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
	f.add("[Network]\nIPv6AcceptRA=%t", l.v6.dynamic())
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
	servers := n.nameServers(l.v4, l.v6)
	f.addIf(len(servers) > 0, "DNS=%s", strings.Join(servers, " "))
	f.addIf(len(servers) > 0 && len(n.search) > 0, "Domains=%s", strings.Join(n.search, " "))
	for _, r := range slices.Concat(l.v4.routes, l.v6.routes) {
		f.add("[Route]\nDestination=%s\nGateway=%s", r.to, r.via)
		f.addIf(r.onLink, "GatewayOnLink=yes")
		f.addIf(r.metric > 0, "Metric=%d", r.metric)
	}
	f.addIf(l.v4.dhcp, "[DHCPv4]\nClientIdentifier=mac")
}
