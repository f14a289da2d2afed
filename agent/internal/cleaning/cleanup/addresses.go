package cleanup

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// addressLike finds what may be an IPv4 or IPv6 address.
var addressLike = regexp.MustCompile(`\d+(\.\d+){3}|[[:xdigit:]]*(:[[:xdigit:]]*){2,7}`)

// AddressesIn returns the addresses that a text spells out.
func AddressesIn(text []byte) (found []netip.Addr) {
	for _, word := range addressLike.FindAll(text, -1) {
		if ip, err := netip.ParseAddr(string(word)); err == nil {
			found = append(found, ip)
		}
	}
	return union(nil, found)
}

// whole repeats a netlink listing that a change has interrupted.
func whole[T any](list func() ([]T, error)) ([]T, error) {
	for tries := 1; ; tries++ {
		items, err := list()
		if tries == 10 || !errors.Is(err, netlink.ErrDumpInterrupted) {
			return items, err
		}
	}
}

func listAddresses() ([]netlink.Addr, error) {
	addresses, err := whole(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	return addresses, nil
}

func ipOf(address netlink.Addr) netip.Addr {
	ip, _ := netip.AddrFromSlice(address.IP)
	return ip.Unmap()
}

func surveyAddresses(_ context.Context, b *Baseline) error {
	addresses, err := listAddresses()
	for _, address := range addresses {
		b.Addresses = append(b.Addresses, ipOf(address))
	}
	return err
}

// VirtualIPs removes those that the bootstrap added, which would go on taking
// the cluster's traffic.
func (h Host) VirtualIPs() Chore {
	return h.systemWide(func(context.Context) ([]change, error) {
		addresses, err := listAddresses()
		named := slices.Concat(h.before.Named, h.clues.Addresses)
		var changes []change
		for _, address := range addresses {
			if isVirtualIP(address, h.before, named) {
				changes = append(changes, change{"remove virtual IP " + address.IPNet.String(), func(context.Context) error {
					return netlink.AddrDel(nil, &address)
				}})
			}
		}
		return changes, err
	})
}

// isVirtualIP errs towards no: removing the host's own address cuts it off.
func isVirtualIP(address netlink.Addr, before Baseline, named []netip.Addr) bool {
	ip := ipOf(address)
	ones, bits := address.Mask.Size()
	leased := address.Flags&unix.IFA_F_PERMANENT == 0
	carriesSubnet := ones != bits && (ip.Is6() || address.Flags&unix.IFA_F_SECONDARY == 0)
	return before.Known && !slices.Contains(before.Addresses, ip) && slices.Contains(named, ip) && !leased && !carriesSubnet
}

// readRegular returns a small, plain file's content, or else nothing.
func readRegular(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxConfigSize {
		return nil
	}
	data, _ := os.ReadFile(path) // what cannot be read names nothing
	return data
}
