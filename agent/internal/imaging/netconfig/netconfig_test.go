package netconfig

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/testneed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600))
}

func attrs(index int, name string, master int) netlink.LinkAttrs {
	return netlink.LinkAttrs{Index: index, Name: name, MasterIndex: master, MTU: defaultMTU, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, byte(index)}}
}

func address(index int, prefix string, flags int) netlink.Addr {
	return netlink.Addr{LinkIndex: index, IPNet: must(netlink.ParseIPNet(prefix)), Flags: flags}
}

func staticRoute(index int, to, via string) netlink.Route {
	return netlink.Route{
		LinkIndex: index, Dst: must(netlink.ParseIPNet(to)), Gw: net.ParseIP(via),
		Type: unix.RTN_UNICAST, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_STATIC,
	}
}

// server has a static VLAN on a bond, and a VLAN on a card with DHCP.
func server() *state {
	bonded := netlink.NewLinkBond(attrs(3, "bond7", 0))
	bonded.Mode, bonded.Miimon, bonded.LacpRate, bonded.XmitHashPolicy = netlink.BOND_MODE_802_3AD, 100, netlink.BOND_LACP_RATE_FAST, netlink.BOND_XMIT_HASH_POLICY_LAYER3_4
	bonded.MTU = 9000
	s := &state{
		links: []netlink.Link{
			&netlink.Device{LinkAttrs: attrs(1, "eth0", 3)}, &netlink.Device{LinkAttrs: attrs(2, "eth1", 3)}, bonded,
			&netlink.Vlan{LinkAttrs: attrs(4, "public", 0), VlanId: 40},
			&netlink.Device{LinkAttrs: attrs(5, "enp129s0f1np1", 0)}, &netlink.Vlan{LinkAttrs: attrs(6, "storage", 0), VlanId: 1000},
		},
		addresses: []netlink.Addr{address(4, "192.0.2.7/24", unix.IFA_F_PERMANENT), address(4, "2001:db8::7/64", unix.IFA_F_PERMANENT), address(6, "198.51.100.7/24", 0)},
		routes:    []netlink.Route{staticRoute(4, "0.0.0.0/0", "192.0.2.1"), staticRoute(4, "::/0", "fe80::1")},
		written:   map[netip.Addr]bool{},
	}
	for _, port := range s.links[:2] {
		port.Attrs().Slave = &netlink.BondSlave{PermHardwareAddr: port.Attrs().HardwareAddr}
		port.Attrs().HardwareAddr = bonded.HardwareAddr
	}
	s.links[3].Attrs().ParentIndex, s.links[5].Attrs().ParentIndex, s.routes[1].Priority = 3, 5, 1024
	for _, ip := range []string{"192.0.2.7", "192.0.2.1", "2001:db8::7", "fe80::1", "203.0.113.0"} {
		s.written[netip.MustParseAddr(ip)] = true
	}
	return s
}

func rendered(s *state) string {
	n := must(s.network())
	n.dns, n.search = []string{"192.0.2.53", "2001:db8::53"}, []string{"example"}
	form := must(n.ForCloudInit(Netplan))
	text := strings.ReplaceAll(fmt.Sprintf("%s\n%s\n", form.NetworkData, form.Settings), "},{", "},\n{")
	for _, f := range slices.Concat(n.Keyfiles(), n.Networkd()) {
		text += "\n# " + f.Name + "\n" + string(f.Data)
	}
	return text
}

func TestBondsAndVLANsInEachForm(t *testing.T) {
	if diff := cmp.Diff(string(must(os.ReadFile("testdata/server.txt"))), rendered(server())); diff != "" {
		t.Error(diff)
	}
}

func TestWhatAClusterMadeIsLeftBehind(t *testing.T) {
	s := server()
	s.links = append(s.links, &netlink.Bridge{LinkAttrs: attrs(7, "cni0", 0)}, &netlink.Veth{LinkAttrs: attrs(8, "pod", 7)},
		&netlink.GenericLink{LinkType: "openvswitch", LinkAttrs: attrs(9, "ovs-system", 0)},
		&netlink.GenericLink{LinkType: "openvswitch", LinkAttrs: attrs(10, "br-ex", 0)})
	s.links[3].Attrs().MasterIndex, s.links[9].Attrs().HardwareAddr = 9, s.links[3].Attrs().HardwareAddr
	s.addresses[0].LinkIndex, s.addresses[1].LinkIndex, s.routes[0].LinkIndex, s.routes[1].LinkIndex = 10, 10, 10, 10
	s.addresses = append(s.addresses, address(7, "10.244.0.1/24", unix.IFA_F_PERMANENT), address(10, "192.0.2.9/32", unix.IFA_F_PERMANENT),
		address(10, "192.0.2.10/24", unix.IFA_F_PERMANENT|unix.IFA_F_SECONDARY), address(10, "fd69::2/112", unix.IFA_F_PERMANENT))
	s.routes = append(s.routes, staticRoute(10, "10.244.1.0/24", "192.0.2.8"))
	if diff := cmp.Diff(rendered(server()), rendered(s)); diff != "" {
		t.Error(diff)
	}
}

func TestDeclines(t *testing.T) {
	for want, change := range map[string]func(*state){
		"explains the address 192.0.2.7/24": func(s *state) { clear(s.written) },
		"point-to-point":                    func(s *state) { s.addresses[0].Peer = s.addresses[2].IPNet },
		"by ARP":                            func(s *state) { s.links[2].(*netlink.Bond).ArpInterval = 100 },
		"stacked VLAN":                      func(s *state) { s.links[5].Attrs().ParentIndex = 4 },
		"bond7 is of type bridge":           func(s *state) { s.links[2] = &netlink.Bridge{LinkAttrs: attrs(3, "bond7", 0)} },
		"default route is on public":        func(s *state) { s.links[3] = &netlink.Wireguard{LinkAttrs: attrs(4, "public", 0)} },
		"changed MAC":                       func(s *state) { s.links[4].Attrs().PermHWAddr = net.HardwareAddr{2, 1, 1, 1, 1, 1} },
		"no fixed Ethernet address":         func(s *state) { s.fleeting = []string{"eth1"} },
		"in table 100":                      func(s *state) { s.routes[0].Table = 100 },
		"comes from bird":                   func(s *state) { s.routes[0].Protocol = unix.RTPROT_BIRD },
		"several next hops":                 func(s *state) { s.routes[0].MultiPath = []*netlink.NexthopInfo{{}, {}} },
		"on public has no gateway":          func(s *state) { s.routes[0].Gw = nil },
		"no address of that family":         func(s *state) { s.routes[1].LinkIndex = 6 },
	} {
		s := server()
		change(s)
		if _, err := s.network(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReadsTheKernel(t *testing.T) {
	runtime.LockOSThread() // never unlocked, so the thread ends with the test
	testneed.Met(t, "root, for a network namespace", unix.Unshare(unix.CLONE_NEWNET))
	eth := &netlink.Veth{LinkAttrs: attrs(10, "eth0", 0), PeerName: "switch"}
	leased := address(10, "198.51.100.7/24", 0)
	leased.ValidLft, leased.PreferedLft = 3600, 3600
	check(t, netlink.LinkAdd(eth), netlink.LinkSetUp(eth), netlink.LinkSetUp(must(netlink.LinkByName("switch"))), netlink.LinkSetUp(must(netlink.LinkByName("lo"))),
		netlink.AddrAdd(eth, &leased), netlink.AddrAdd(eth, new(address(10, "192.0.2.7/24", 0))), netlink.AddrAdd(eth, new(address(10, "192.0.2.9/32", 0))),
		netlink.RouteAdd(new(staticRoute(10, "0.0.0.0/0", "192.0.2.1"))), netlink.RouteAdd(new(staticRoute(10, "10.244.1.0/24", "192.0.2.8"))))
	given := func(path, settings string) *state {
		root := t.TempDir()
		write(t, filepath.Join(root, path), settings)
		s := must(look(root))
		s.links[slices.IndexFunc(s.links, func(l netlink.Link) bool { return l.Attrs().Name == "eth0" })] = &netlink.Device{LinkAttrs: eth.LinkAttrs}
		return &s
	}
	read := func(path, settings string) (Network, error) { return given(path, settings).network() }
	for ip, want := range map[string]string{"203.0.113.1": "<nil>", "192.0.2.8": "<nil>", "10.244.1.1": "route to 10.244.1.0/24", "127.0.0.1": "over lo"} {
		if got := fmt.Sprint(given("etc/network/interfaces", "192.0.2.7 192.0.2.1").checkRoute(netip.MustParseAddr(ip))); !strings.Contains(got, want) {
			t.Errorf("the way to %s: got %q, want %q", ip, got, want)
		}
	}
	for path, settings := range map[string]string{
		"etc/netplan/a.yaml":                      "addresses: [192.0.2.7/24]\r\ngateway4: 192.0.2.1\r\n",
		"etc/systemd/network/a.network":           "Address=192.0.2.7/24\nGateway=192.0.2.1\n#Address=192.0.2.9/32",
		"etc/NetworkManager/system-connections/a": "address1=192.0.2.7/24,192.0.2.1",
		"etc/network/interfaces":                  "address 192.0.2.7\ngateway 192.0.2.1",
	} {
		const want = "[ipv4]\nmethod=auto\naddress1=192.0.2.7/24\nroute1=0.0.0.0/0,192.0.2.1\n[ipv6]"
		if files := must(read(path, settings)).Keyfiles(); len(files) != 1 || !strings.Contains(string(files[0].Data), want) {
			t.Errorf("%s: got %s", path, files)
		}
	}
	if _, err := read("run/NetworkManager/system-connections/a.nmconnection", "address1=192.0.2.7/24\nexternal=true"); err == nil {
		t.Error("an address set by hand is carried over")
	}
}

func TestResolversBehindAStub(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/etc/resolv.conf", "nameserver 127.0.0.53\nsearch .\n")
	write(t, root+"/run/systemd/resolve/resolv.conf", "# nameserver 192.0.2.1\nnameserver 192.0.2.53\r\nsearch a.example b.example")
	if servers, search := resolvers(root); !slices.Equal(servers, []string{"192.0.2.53"}) || len(search) != 2 {
		t.Errorf("got %v and %v", servers, search)
	}
}
