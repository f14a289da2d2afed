package boot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

const (
	// An endless lease is cut to maxLease, or its address would pass for a static one.
	minLease, maxLease = 10 * time.Second, 24 * time.Hour
	// The new system keeps only the links that have a lease, so the others get this long.
	nextLeaseLimit = 5 * time.Second
)

var domainName = regexp.MustCompile(`^[\w.-]+$`)

// dhcp holds a lease on each link that is offered one.
type dhcp struct {
	root string
	// ownDNS keeps the operator's name servers.
	ownDNS bool
	log    *slog.Logger

	mu              sync.Mutex
	servers, search []string
}

// start returns soon after the first lease. The gate may be behind a much slower link, so the others go on asking.
func (d *dhcp) start(ctx context.Context, links []netlink.Link) error {
	// The library polls for randomness, which a kernel that has just booted gathers only for a blocking read.
	rand.Read(make([]byte, 1))
	leased := make(chan struct{}, len(links))
	for _, link := range links {
		go d.hold(ctx, link, sync.OnceFunc(func() { leased <- struct{}{} }))
	}
	limit := time.After(networkLimit)
	problem := fmt.Errorf("no DHCP server answered in %.0f s; check the VLAN, or give an address in the Host's spec.network", networkLimit.Seconds())
	for range links {
		select {
		case <-leased:
			limit, problem = time.After(nextLeaseLimit), nil
		case <-limit:
			return problem
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (d *dhcp) hold(ctx context.Context, link netlink.Link, leased func()) {
	var held *nclient4.Lease
	var warned sync.Once
	for wait := time.Duration(0); pause(ctx, wait); {
		if !hasCarrier(link) {
			wait = pollEvery
			continue
		}
		var err error
		if held, err = ask(ctx, link, held); err != nil {
			if wait = time.Second; !errors.Is(err, nclient4.ErrNoResponse) && ctx.Err() == nil {
				warned.Do(func() { d.log.Warn("DHCP failed, and is tried again", "link", link.Attrs().Name, "error", err) })
			}
			continue
		}
		lifetime := min(max(held.ACK.IPAddressLeaseTime(maxLease), minLease), maxLease)
		wait = lifetime / 2
		if err := d.apply(link, held.ACK, lifetime); err != nil {
			d.log.Warn("A lease cannot be used in full", "link", link.Attrs().Name, "error", err)
		}
		leased()
	}
}

// ask renews a lease, or gets one if none is held.
func ask(ctx context.Context, link netlink.Link, held *nclient4.Lease) (*nclient4.Lease, error) {
	client, err := nclient4.New(link.Attrs().Name, nclient4.WithTimeout(2*time.Second), nclient4.WithRetry(3))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	options := dhcpv4.WithRequestedOptions(dhcpv4.OptionClasslessStaticRoute, dhcpv4.OptionDNSDomainSearchList)
	if held != nil {
		return client.Renew(ctx, held, options)
	}
	return client.Request(ctx, options)
}

func (d *dhcp) apply(link netlink.Link, ack *dhcpv4.DHCPv4, lifetime time.Duration) error {
	subnet := &net.IPNet{IP: ack.YourIPAddr.To4(), Mask: ack.SubnetMask()}
	if subnet.Mask == nil {
		subnet.Mask = subnet.IP.DefaultMask()
	}
	seconds := int(lifetime.Seconds())
	if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: subnet, ValidLft: seconds, PreferedLft: seconds}); err != nil {
		return err
	}
	if err := d.addResolvers(ack); err != nil {
		return err
	}
	routes := ack.ClasslessStaticRoute() // they replace the router
	if routers := ack.Router(); len(routes) == 0 && len(routers) > 0 {
		routes = []*dhcpv4.Route{{Router: routers[0]}}
	}
	for _, r := range routes {
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK, Protocol: unix.RTPROT_DHCP}
		if gateway := network.Addr(r.Router); gateway != netip.IPv4Unspecified() {
			route = routeVia(link, network.Prefix(subnet), gateway, unix.RTPROT_DHCP)
		}
		route.Dst, route.Priority = r.Dest, 100+link.Attrs().Index
		if err := netlink.RouteReplace(route); err != nil {
			return fmt.Errorf("add the route by %s: %w", r.Router, err)
		}
	}
	d.log.Info("The network is up", "link", link.Attrs().Name, "address", subnet)
	return nil
}

func (d *dhcp) addResolvers(ack *dhcpv4.DHCPv4) error {
	if d.ownDNS {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, ip := range ack.DNS() {
		if !slices.Contains(d.servers, ip.String()) {
			d.servers = append(d.servers, ip.String())
		}
	}
	domains := []string{ack.DomainName()}
	if list := ack.DomainSearch(); list != nil {
		domains = list.Labels
	}
	for _, domain := range domains {
		if domainName.MatchString(domain) && !slices.Contains(d.search, domain) {
			d.search = append(d.search, domain)
		}
	}
	return writeResolvers(d.root, d.servers, d.search)
}
