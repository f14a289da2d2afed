// Package network reads the kernel's interfaces and addresses.
package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"

	"github.com/vishvananda/netlink"
)

// Retry repeats a netlink listing that a change has interrupted.
func Retry[T any](list func() (T, error)) (T, error) {
	for tries := 1; ; tries++ {
		items, err := list()
		if tries == 10 || !errors.Is(err, netlink.ErrDumpInterrupted) {
			return items, err
		}
	}
}

// Links lists the interfaces.
func Links() ([]netlink.Link, error) {
	links, err := Retry(netlink.LinkList)
	if err != nil {
		return nil, fmt.Errorf("list interfaces: %w", err)
	}
	return links, nil
}

// Addresses lists those of every interface.
func Addresses() ([]netlink.Addr, error) {
	addresses, err := Retry(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	return addresses, nil
}

// Addr gives an IPv4 address its short form.
func Addr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

// Prefix keeps the address's host bits.
func Prefix(n *net.IPNet) netip.Prefix {
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(Addr(n.IP), bits)
}

// addressLike finds what may be an IPv4 or IPv6 address.
var addressLike = regexp.MustCompile(`\d+(\.\d+){3}|[[:xdigit:]]*(:[[:xdigit:]]*){2,7}`)

// AddressesIn returns the addresses that a text spells out, each once.
func AddressesIn(text []byte) (found []netip.Addr) {
	seen := map[netip.Addr]bool{}
	for _, word := range addressLike.FindAll(text, -1) {
		if ip, err := netip.ParseAddr(string(word)); err == nil && !seen[ip] {
			found, seen[ip] = append(found, ip), true
		}
	}
	return found
}
