package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const dialLimit = 3 * time.Second

// setAddress gives the static address to the only link, or else to the first by which a gate answers.
func (p plan) setAddress(ctx context.Context, links []netlink.Link, log *slog.Logger) error {
	return poll(ctx, networkLimit, func() error {
		problem := errors.New("no card for the address has a link; check the cable and the switch port")
		for _, link := range links {
			if !hasCarrier(link) {
				continue
			}
			undo, err := p.assign(link)
			if err == nil && (len(links) == 1 || p.reachesGate(ctx)) {
				log.Info("The network is up", "link", link.Attrs().Name, "address", p.address)
				return nil
			}
			undo()
			problem = cmp.Or(err, fmt.Errorf("no card reaches the gate from %s; check the Host's spec.network", p.address))
		}
		return problem
	})
}

func (p plan) assign(link netlink.Link) (undo func(), _ error) {
	address := &netlink.Addr{IPNet: ipNet(p.address)}
	if p.address.Addr().Is6() {
		address.Flags = unix.IFA_F_NODAD
	}
	route := routeVia(link, p.address, p.gateway, unix.RTPROT_STATIC)
	undo = func() { _, _ = netlink.RouteDel(route), netlink.AddrDel(link, address) } // either may be absent
	if err := netlink.AddrAdd(link, address); err != nil {
		return undo, fmt.Errorf("set the address %s: %w", p.address, err)
	}
	if p.gateway.IsValid() {
		if err := netlink.RouteAdd(route); err != nil {
			return undo, fmt.Errorf("set the gateway %s: %w", p.gateway, err)
		}
	}
	return undo, nil
}

func (p plan) reachesGate(ctx context.Context) bool {
	for _, gate := range p.gates {
		u, err := url.Parse(gate)
		if err != nil {
			continue
		}
		if conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", u.Host); err == nil {
			conn.Close()
			return true
		}
	}
	return false
}
