package boot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

const macA, macB = "02:00:00:00:00:0a", "02:00:00:00:00:0b"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// onServer runs the test again in a network namespace, and reports whether this is
// that run. It has the cards eth0 and eth1, whose cables end in port0 and port1.
func onServer(t *testing.T) bool {
	const marker = "HOSTLEASE_TEST_SERVER"
	if os.Getenv(marker) == "" {
		t.Parallel()
		again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env, again.SysProcAttr = append(os.Environ(), marker+"=1"), &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
		out, err := again.CombinedOutput()
		if _, ran := errors.AsType[*exec.ExitError](err); ran {
			t.Fatalf("%s", out)
		}
		testneed.Met(t, "root, for a network namespace", err)
		return false
	}
	isCard = func(l netlink.Link) bool { return l.Type() == "veth" && strings.HasPrefix(l.Attrs().Name, "eth") }
	for i, mac := range []string{macA, macB} {
		card := &netlink.Veth{LinkAttrs: attributes(fmt.Sprint("eth", i)), PeerName: fmt.Sprint("port", i)}
		card.HardwareAddr = must(net.ParseMAC(mac))
		check(t, netlink.LinkAdd(card), netlink.LinkSetUp(must(netlink.LinkByName(card.PeerName))))
	}
	return true
}

// wantNetwork compares the addresses and the routes that are not the kernel's own.
func wantNetwork(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, link := range must(netlink.LinkList()) {
		for _, a := range must(netlink.AddrList(link, netlink.FAMILY_ALL)) {
			if a.IP.IsGlobalUnicast() {
				got = append(got, fmt.Sprintf("%s %s permanent=%t", link.Attrs().Name, a.IPNet, a.Flags&unix.IFA_F_PERMANENT != 0))
			}
		}
		for _, r := range must(netlink.RouteList(link, netlink.FAMILY_ALL)) {
			if r.Protocol != unix.RTPROT_KERNEL {
				got = append(got, fmt.Sprintf("%s %s via %s %s", link.Attrs().Name, r.Dst, r.Gw, r.Protocol))
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStaticAddressWithAGatewayOutsideItsSubnet(t *testing.T) {
	if !onServer(t) {
		return
	}
	root, n := t.TempDir(), lease.Network{MACs: []string{strings.ToUpper(macB)}, MTU: 1400, Address: "192.0.2.7/32", Gateway: "198.51.100.1", DNS: []string{"192.0.2.53"}}
	check(t, connect(t.Context(), root, lease.Ticket{Network: n}, slog.Default()))
	wantNetwork(t, "eth1 192.0.2.7/32 permanent=true", "eth1 0.0.0.0/0 via 198.51.100.1 static")
	if other, own := must(netlink.LinkByName("eth0")).Attrs(), must(netlink.LinkByName("eth1")).Attrs(); other.Flags&net.FlagUp != 0 || own.MTU != 1400 {
		t.Errorf("eth0 is %s, and eth1 has an MTU of %d", other.Flags, own.MTU)
	}
	for _, ip := range []string{"192.0.2.7", "198.51.100.1", "192.0.2.53"} {
		if !netconfig.Written(root)[netip.MustParseAddr(ip)] {
			t.Errorf("the new system would not get %s", ip)
		}
	}
}

func TestStaticAddressGoesToTheCardThatReachesTheGate(t *testing.T) {
	if !onServer(t) {
		return
	}
	// The gate has a namespace of its own, at the end of eth1's cable.
	listening := make(chan net.Listener)
	go inOwnNamespace("port1", func(port netlink.Link) {
		must(0, netlink.AddrAdd(port, &netlink.Addr{IPNet: ipNet(netip.MustParsePrefix("2001:db8::1/64")), Flags: unix.IFA_F_NODAD}))
		listening <- must(net.Listen("tcp6", "[::]:9443"))
	})
	defer (<-listening).Close()
	ticket := lease.Ticket{URLs: []string{"https://[2001:db8::1]:9443"}, Network: lease.Network{Address: "2001:db8::7/64", Gateway: "fe80::1"}}
	check(t, connect(t.Context(), t.TempDir(), ticket, slog.Default()))
	wantNetwork(t, "eth1 2001:db8::7/64 permanent=true", "eth1 ::/0 via fe80::1 static")
}

func inOwnNamespace(name string, work func(netlink.Link)) {
	runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
	outside := must(netlink.NewHandle(unix.NETLINK_ROUTE))
	defer outside.Close()
	must(0, unix.Unshare(unix.CLONE_NEWNET))
	must(0, outside.LinkSetNsPid(must(outside.LinkByName(name)), unix.Gettid()))
	port := must(netlink.LinkByName(name))
	must(0, netlink.LinkSetUp(port))
	work(port)
}

func TestAnUnknownCardListsThoseThereAre(t *testing.T) {
	if !onServer(t) {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := connect(ctx, t.TempDir(), lease.Ticket{Network: lease.Network{MACs: []string{"02:00:00:00:00:0c"}}}, slog.Default())
	if want := "no card has the MAC address 02:00:00:00:00:0c; the server has eth0 (" + macA; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestDHCPWithAnEndlessLease(t *testing.T) {
	if !onServer(t) {
		return
	}
	conn := must(nclient4.NewRawUDPConn("port1", dhcpv4.ServerPort))
	defer conn.Close()
	go serveDHCP(conn)
	root := t.TempDir()
	check(t, connect(t.Context(), root, lease.Ticket{Network: lease.Network{MACs: []string{macB}}}, slog.Default()))
	wantNetwork(t, "eth1 192.0.2.7/24 permanent=false", "eth1 0.0.0.0/0 via 192.0.2.1 dhcp")
	if got := string(must(os.ReadFile(root + "/etc/resolv.conf"))); !strings.HasSuffix(got, ".\nnameserver 192.0.2.53\n") {
		t.Errorf("got %q", got)
	}
}

func serveDHCP(conn net.PacketConn) {
	router, packet := net.IPv4(192, 0, 2, 1), make([]byte, 1500)
	for {
		n, _, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		request, kind := must(dhcpv4.FromBytes(packet[:n])), dhcpv4.MessageTypeAck
		if request.MessageType() == dhcpv4.MessageTypeDiscover {
			kind = dhcpv4.MessageTypeOffer
		}
		reply := must(dhcpv4.NewReplyFromRequest(request, dhcpv4.WithMessageType(kind), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(router)),
			dhcpv4.WithYourIP(net.IPv4(192, 0, 2, 7)), dhcpv4.WithNetmask(net.CIDRMask(24, 32)), dhcpv4.WithRouter(router), dhcpv4.WithLeaseTime(math.MaxUint32),
			dhcpv4.WithDNS(net.IPv4(192, 0, 2, 53)), dhcpv4.WithOption(dhcpv4.OptDomainName("example\nnameserver 203.0.113.1"))))
		_, _ = conn.WriteTo(reply.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}) // the client asks again
	}
}

func TestConsoleKeepsLongLinesAndDropsControls(t *testing.T) {
	var out strings.Builder
	console{&out}.show("\x1b[2J" + strings.Repeat("é", 1000))
	for line := range strings.Lines(out.String()) {
		if len(line) > 900 || strings.Contains(line, "\x1b") {
			t.Errorf("got %q", line)
		}
	}
	if got := strings.Count(out.String(), "é"); got != 1000 {
		t.Errorf("%d of 1000 letters are shown", got)
	}
}
