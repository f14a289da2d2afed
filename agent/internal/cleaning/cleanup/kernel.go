package cleanup

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/clock"
	"github.com/hostlease/hostlease/agent/internal/system/network"
)

// settleLimit is how long the kernel gets to free what dead processes held.
const settleLimit = 2 * time.Second

// kernelState names all that only a reboot is sure to remove. Names that stay
// the same from boot to boot are what lets a baseline outlast one. What the
// operator's processes hold is left out, unless held is set.
func (h Host) kernelState(held bool) (names []string) {
	_ = h.sys.Do(func() error {
		table, _ := os.ReadFile("/proc/net/ip_vs") // absent without the module
		links, _ := network.Links()                // cleaning the interfaces reports that
		names = slices.Concat(h.programs(held), pinnedObjects(pinFolder), ipvsServices(string(table)), switchPorts(links), h.networkDisks("/sys", held))
		return nil
	})
	return names
}

func (h Host) surveyKernel(_ context.Context, b *Baseline) error {
	b.Kernel = append([]string{}, h.kernelState(true)...)
	return nil
}

// TenantsKernelState names what is left of it. Without a baseline, that is all.
func (h Host) TenantsKernelState() []string {
	before := setOf(h.before.Kernel)
	found := slices.DeleteFunc(h.kernelState(false), func(name string) bool { return before[name] })
	if !h.before.Known {
		found = append(found, h.strayAddresses(func(ip netip.Addr) bool { return slices.Contains(h.node.Addresses, ip) })...)
	}
	return union(nil, found)
}

// SettledKernelState is TenantsKernelState after the tenant's processes have ended.
func (h Host) SettledKernelState(ctx context.Context) (left []string) {
	_ = clock.Poll(ctx, settleLimit, 100*time.Millisecond, func() error { // left says how it ended
		if left = h.TenantsKernelState(); len(left) > 0 {
			return unix.EBUSY
		}
		return nil
	})
	return left
}

func ipvsServices(table string) (names []string) {
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if len(words) < 2 || !slices.Contains([]string{"TCP", "UDP", "SCTP", "FWM"}, words[0]) {
			continue
		}
		var a, b, c, d byte
		var port uint16
		if _, err := fmt.Sscanf(words[1], "%02X%02X%02X%02X:%04X", &a, &b, &c, &d, &port); err == nil {
			words[1] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{a, b, c, d}), port).String()
		}
		names = append(names, "IPVS service "+words[0]+" "+words[1])
	}
	return names
}

func switchPorts(links []netlink.Link) (names []string) {
	for _, link := range links {
		if link.Type() == "openvswitch" {
			names = append(names, "Open vSwitch interface "+link.Attrs().Name)
		}
	}
	return names
}

// strayAddresses names the new addresses that look like virtual IPs, beside
// another address of the host.
func (h Host) strayAddresses(wanted func(netip.Addr) bool) (names []string) {
	addresses, _ := h.sys.Addresses() // cleaning the virtual IPs reports that
	for _, address := range addresses {
		ip := network.Addr(address.IP)
		beside := func(other netlink.Addr) bool {
			return network.Addr(other.IP) != ip && network.Addr(other.IP).Is4() == ip.Is4() && network.Addr(other.IP).IsGlobalUnicast() && other.LinkIndex == address.LinkIndex
		}
		if isVirtualIP(address, Baseline{Known: true, Addresses: h.before.Addresses}, []netip.Addr{ip}) && ip.IsGlobalUnicast() && wanted(ip) &&
			(h.before.Known || slices.ContainsFunc(addresses, beside)) {
			names = append(names, "address "+address.IPNet.String())
		}
	}
	return names
}

// listRoutes names those that a program added and that do not expire.
func (h Host) listRoutes() (names []string, _ error) {
	// One at a time, since a routing daemon of the operator's may have a million.
	add := func(r netlink.Route) bool {
		if slices.Contains([]netlink.RouteProtocol{unix.RTPROT_BOOT, unix.RTPROT_BIRD, calicoRoutes}, r.Protocol) {
			names = append(names, "route to "+r.Dst.String())
		}
		return len(names) < maxRoutes
	}
	err := h.sys.Do(func() error { return netlink.RouteListFilteredIter(netlink.FAMILY_ALL, &netlink.Route{}, 0, add) })
	return names, err
}

const calicoRoutes netlink.RouteProtocol = 80

const maxRoutes = 10_000

func (h Host) surveyRoutes(_ context.Context, b *Baseline) error {
	// They are only listed, so a table that keeps changing holds nothing up.
	if routes, err := network.Retry(h.listRoutes); err == nil {
		b.Routes = append([]string{}, routes...)
	}
	return nil
}

// shutdownLimit is how long systemd has to get as far as stopping the agent.
const shutdownLimit = 10 * time.Minute

// Reboot reboots the host. Unless it is under a test root, it returns only if
// that fails or ctx ends.
func (h Host) Reboot(ctx context.Context) error {
	return h.sys.Do(func() error { return h.reboot(ctx) })
}

func (h Host) reboot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shutdownLimit)
	defer cancel()
	err := h.sys.Systemd().Reboot(ctx)
	if err == nil {
		<-ctx.Done()
		err = fmt.Errorf("the host is still up after %s", shutdownLimit)
	}
	return fmt.Errorf("clean.reboot: %w; see 'systemctl list-jobs', or turn the key off", err)
}
