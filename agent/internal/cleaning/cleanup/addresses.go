package cleanup

import (
	"context"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/network"
)

func (h Host) surveyAddresses(_ context.Context, b *Baseline) error {
	addresses, err := h.sys.Addresses()
	for _, address := range addresses {
		b.Addresses = append(b.Addresses, network.Addr(address.IP))
	}
	return err
}

// VirtualIPs removes those that the bootstrap added, which would go on taking
// the cluster's traffic.
func (h Host) VirtualIPs() Task {
	return h.onMachine(func(context.Context) ([]change, error) {
		addresses, err := h.sys.Addresses()
		named := slices.Concat(h.before.Named, h.node.Addresses)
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
	ip := network.Addr(address.IP)
	ones, bits := address.Mask.Size()
	leased := address.Flags&unix.IFA_F_PERMANENT == 0
	carriesSubnet := ones != bits && (ip.Is6() || address.Flags&unix.IFA_F_SECONDARY == 0)
	return before.Known && !slices.Contains(before.Addresses, ip) && slices.Contains(named, ip) && !leased && !carriesSubnet
}
