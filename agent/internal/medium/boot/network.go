package boot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
	"github.com/hostlease/hostlease/lease"
)

const (
	// networkLimit allows for a slow link, and a switch port that waits for spanning tree.
	networkLimit = 2 * time.Minute
	cardLimit    = 20 * time.Second
	pollEvery    = 100 * time.Millisecond
)

// NetworkDrivers names the modules that a network needs, besides those of its cards.
func NetworkDrivers(n lease.Network) (names []string) {
	if n.BondMode != "" {
		names = append(names, "bonding")
	}
	if n.VLAN != 0 {
		names = append(names, "8021q")
	}
	return names
}

// plan is a ticket's network, parsed.
type plan struct {
	lease.Network
	macs    []net.HardwareAddr
	address netip.Prefix
	gateway netip.Addr
	gates   []string
}

// planFor takes a ticket that lease.ParseTicket has checked.
func planFor(t lease.Ticket) plan {
	p := plan{Network: t.Network, gates: t.URLs}
	for _, text := range p.MACs {
		mac, _ := net.ParseMAC(text)
		p.macs = append(p.macs, mac)
	}
	p.address, _ = netip.ParsePrefix(p.Address)
	p.gateway, _ = netip.ParseAddr(p.Gateway)
	return p
}

// connect returns once the server has an address, and keeps any lease until ctx ends.
// It leaves the kernel, and the files under root, as package netconfig expects them.
func connect(ctx context.Context, root string, t lease.Ticket, log *slog.Logger) error {
	p := planFor(t)
	cards, err := p.findCards(ctx)
	if err != nil {
		return err
	}
	links, err := p.makeLinks(cards)
	if err = cmp.Or(err, p.record(root)); err != nil {
		return err
	}
	log.Info("Waiting for the network", "cards", describe(cards))
	if p.address.IsValid() {
		err = p.setAddress(ctx, links, log)
	} else {
		err = (&dhcp{root: root, ownDNS: len(p.DNS) > 0, log: log}).start(ctx, links)
	}
	if err != nil {
		cards, _ = allCards() // only for the message
		return fmt.Errorf("%w; the server has %s", err, describe(cards))
	}
	return nil
}

func allCards() ([]netlink.Link, error) {
	links, err := network.Retry(netlink.LinkList)
	return slices.DeleteFunc(links, func(l netlink.Link) bool { return !isCard(l) }), err
}

// isCard is a variable for tests, whose cards are veths.
var isCard = func(l netlink.Link) bool { return l.Type() == "device" && l.Attrs().EncapType == "ether" }

func describe(cards []netlink.Link) string {
	var words []string
	for _, card := range cards {
		words = append(words, fmt.Sprintf("%s (%s, %s)", card.Attrs().Name, card.Attrs().HardwareAddr, card.Attrs().OperState))
	}
	return cmp.Or(strings.Join(words, ", "), "no network card that the medium has a driver and firmware for")
}

// findCards returns those that the plan names, or all if it names none.
func (p plan) findCards(ctx context.Context) (cards []netlink.Link, err error) {
	err = poll(ctx, cardLimit, func() error {
		all, err := allCards()
		if cards = all; err != nil {
			return err
		}
		if len(p.macs) > 0 {
			cards = nil
		}
		for _, mac := range p.macs {
			i := slices.IndexFunc(all, func(l netlink.Link) bool { return bytes.Equal(l.Attrs().HardwareAddr, mac) })
			if i < 0 {
				return fmt.Errorf("no card has the MAC address %s; the server has %s", mac, describe(all))
			}
			cards = append(cards, all[i])
		}
		if len(cards) == 0 {
			return errors.New("the server has " + describe(nil))
		}
		return nil
	})
	return cards, err
}

// makeLinks brings up the cards with any bond and VLAN, and returns the links that take addresses.
func (p plan) makeLinks(cards []netlink.Link) ([]netlink.Link, error) {
	links := slices.Clone(cards)
	if p.BondMode != "" {
		bond := netlink.NewLinkBond(attributes("bond0"))
		bond.Mode, bond.Miimon = netlink.StringToBondMode(p.BondMode), 100
		if err := netlink.LinkAdd(bond); err != nil {
			return nil, fmt.Errorf("make a bond: %w", err)
		}
		for _, card := range cards {
			if err := netlink.LinkSetMaster(card, bond); err != nil {
				return nil, fmt.Errorf("add %s to the bond: %w", card.Attrs().Name, err)
			}
		}
		links = []netlink.Link{bond}
	}
	for i, link := range links {
		if err := p.bringUp(link, p.VLAN == 0); err != nil {
			return nil, err
		}
		if p.VLAN != 0 {
			vlan := &netlink.Vlan{LinkAttrs: attributes(fmt.Sprintf("%s.%d", link.Attrs().Name, p.VLAN)), VlanId: int(p.VLAN)}
			vlan.ParentIndex, links[i] = link.Attrs().Index, vlan
			if err := netlink.LinkAdd(vlan); err != nil {
				return nil, fmt.Errorf("make the VLAN %s: %w", vlan.Name, err)
			}
			if err := p.bringUp(vlan, true); err != nil {
				return nil, err
			}
		}
	}
	return links, netlink.LinkSetUp(&netlink.Device{LinkAttrs: attributes("lo")})
}

func attributes(name string) netlink.LinkAttrs {
	a := netlink.NewLinkAttrs()
	a.Name = name
	return a
}

func (p plan) bringUp(link netlink.Link, takesAddress bool) error {
	name := link.Attrs().Name
	if !takesAddress || p.address.IsValid() {
		// Or the new system would inherit an address that nobody asked for.
		_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+name+"/accept_ra", []byte("0"), 0) // a kernel may lack IPv6
	}
	if p.MTU != 0 {
		if err := netlink.LinkSetMTU(link, int(p.MTU)); err != nil {
			return fmt.Errorf("give %s an MTU of %d: %w", name, p.MTU, err)
		}
	}
	// Among all of a server's cards, one that lacks its firmware stops no other.
	if err := netlink.LinkSetUp(link); err != nil && len(p.macs) > 0 {
		return fmt.Errorf("start %s: %w; the host that built the medium may lack its firmware", name, err)
	}
	return nil
}

func hasCarrier(link netlink.Link) bool {
	now, err := netlink.LinkByIndex(link.Attrs().Index)
	return err == nil && now.Attrs().RawFlags&unix.IFF_LOWER_UP != 0
}

// routeVia returns a default route, for a link that has that address.
func routeVia(link netlink.Link, address netip.Prefix, gateway netip.Addr, protocol netlink.RouteProtocol) *netlink.Route {
	route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway.AsSlice(), Protocol: protocol}
	if onEveryLink := gateway.Is6() && gateway.IsLinkLocalUnicast(); !onEveryLink && !address.Contains(gateway) {
		route.SetFlag(netlink.FLAG_ONLINK)
	}
	return route
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// record spells out what the operator chose, since netconfig carries nothing that no file explains.
func (p plan) record(root string) error {
	settings := fmt.Sprintf("[Network]\nAddress=%s\nGateway=%s\nDNS=%s\n", p.Address, p.Gateway, strings.Join(p.DNS, " "))
	return cmp.Or(writeFile(root, "run/systemd/network/hostlease.network", settings), writeResolvers(root, p.DNS, nil))
}

func writeResolvers(root string, servers, search []string) error {
	var text strings.Builder
	text.WriteString("# Generated by Hostlease.\n")
	for _, server := range servers {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if len(search) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(search, " "))
	}
	return writeFile(root, "etc/resolv.conf", text.String())
}

func writeFile(root, name, text string) error {
	file := filepath.Join(root, name)
	return cmp.Or(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644))
}

// poll returns the last error of a check that does not pass within the limit.
func poll(ctx context.Context, limit time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if err := check(); err == nil || !pause(ctx, pollEvery) {
			return err
		}
	}
}

// pause reports whether ctx outlasted the time.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
