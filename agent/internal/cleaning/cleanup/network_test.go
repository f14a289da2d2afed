package cleanup

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

func TestIsVirtualIP(t *testing.T) {
	const static, secondary = unix.IFA_F_PERMANENT, unix.IFA_F_PERMANENT | unix.IFA_F_SECONDARY
	before := Baseline{Known: true, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	named := network.AddressesIn([]byte(`server: https://192.0.2.9:6443, value: "192.0.2.1", [2001:db8::9]:6443 192.0.2.77.`))
	for name, tc := range map[string]struct {
		address string
		flags   int
		before  Baseline
		want    bool
	}{
		"kube-vip's address":            {"192.0.2.9/32", static, before, true},
		"the same in IPv6":              {"2001:db8::9/128", static, before, true},
		"a second address in a subnet":  {"192.0.2.9/24", secondary, before, true},
		"the first address of a subnet": {"192.0.2.9/24", static, before, false},
		"an IPv6 subnet's address":      {"2001:db8::9/64", secondary, before, false},
		"a DHCP lease":                  {"192.0.2.9/32", 0, before, false},
		"one that was there before":     {"192.0.2.1/32", static, before, false},
		"one that only begins the same": {"192.0.2.7/32", static, before, false},
		"any, with no baseline":         {"192.0.2.9/32", static, Baseline{}, false},
	} {
		address, err := netlink.ParseAddr(tc.address)
		if err != nil {
			t.Fatal(err)
		}
		address.Flags = tc.flags
		if got := isVirtualIP(*address, tc.before, named); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}

func TestClusterLinks(t *testing.T) {
	var links []netlink.Link
	add := func(kind, name string, master int) int {
		index := len(links) + 1
		links = append(links, &netlink.GenericLink{LinkType: kind, LinkAttrs: netlink.LinkAttrs{Index: index, Name: name, MasterIndex: master}})
		return index
	}
	add("veth", "veth-pod", add("bridge", "cni0", 0))
	add("veth", "veth-docker", add("bridge", "docker0", 0))
	add("device", "eth0", add("bridge", "uplink", 0))
	add("bridge", "configured", 0)
	add("bridge", "lxcbr0", 0)
	add("veth", "lxc0123456789ab", 0)
	add("vxlan", "flannel.1", 0)

	for before, want := range map[*Baseline][]string{
		{Known: true, Interfaces: []string{"flannel.1"}}: {"veth-pod", "cni0", "configured", "lxc0123456789ab"},
		{}: {"veth-pod", "cni0", "lxc0123456789ab", "flannel.1"},
	} {
		var got []string
		for _, link := range clusterLinks(links, *before, []string{"uplink", "configured"}) {
			got = append(got, link.Attrs().Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("since %+v: got %v, want %v", *before, got, want)
		}
	}
}

func TestRuleEdits(t *testing.T) {
	const oldChains, oldRules = "*filter\n:INPUT ACCEPT [0:0]\n:CNI-PODMAN - [0:0]\n", "-A INPUT -j CNI-PODMAN\n"
	before := iptables("iptables").parse(oldChains + oldRules)
	now := iptables("iptables").parse(oldChains + ":KUBE-FIREWALL - [0:0]\n:SSH - [0:0]\n" + oldRules + `-A INPUT -j KUBE-FIREWALL
-A INPUT -m comment --comment "not -j KUBE-FIREWALL" -j SSH
-A INPUT -m comment --comment "cali:x" -j ACCEPT
-A INPUT -p tcp -m comment --comment "kubernetes api" -j ACCEPT
-A INPUT -m comment --comment "kubernetes service portals" -j KUBE-FIREWALL
-A KUBE-FIREWALL -j DROP
COMMIT
*nat
:OUTPUT ACCEPT [0:0]
-A OUTPUT -j DOCKER
COMMIT
`)
	var got strings.Builder
	for _, edit := range ruleEdits(now, before) {
		got.WriteString(edit.script())
	}
	want := `*filter
:KUBE-FIREWALL - [0:0]
-D INPUT -j KUBE-FIREWALL
-D INPUT -m comment --comment "cali:x" -j ACCEPT
-D INPUT -m comment --comment "kubernetes service portals" -j KUBE-FIREWALL
-X KUBE-FIREWALL
COMMIT
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", got.String(), want)
	}
}
