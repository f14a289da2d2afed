package nspawn

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"

	"github.com/hostlease/hostlease/lab/internal/isolate"
)

const bridge = "hosts0"

var (
	network = netip.MustParsePrefix("192.0.2.0/24")
	// Gateway is the lab's own address on the hosts' network. It leads nowhere else.
	Gateway = network.Addr().Next()

	addressLock sync.Mutex
	lastAddress = Gateway
)

// MakeNetwork adds the bridge that the hosts are plugged into.
func MakeNetwork() error {
	if !isolate.Inside() {
		return errors.New("the hosts' bridge must not be on this machine's network; call isolate.Enter first")
	}
	// Without an address of its own, a bridge changes it as ports come and go.
	link := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridge, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}, TxQLen: -1}}
	address := &netlink.Addr{IPNet: &net.IPNet{IP: Gateway.AsSlice(), Mask: net.CIDRMask(network.Bits(), Gateway.BitLen())}}
	if err := cmp.Or(netlink.LinkAdd(link), netlink.AddrAdd(link, address), netlink.LinkSetUp(link)); err != nil {
		return fmt.Errorf("make the hosts' bridge: %w", err)
	}
	return nil
}

// NextAddress returns an address on that network that nobody has had.
func NextAddress() netip.Addr {
	addressLock.Lock()
	defer addressLock.Unlock()
	lastAddress = lastAddress.Next()
	return lastAddress
}

// Plug connects an interface to the bridge.
func Plug(link netlink.Link) error {
	master, err := netlink.LinkByName(bridge)
	if err != nil {
		return err
	}
	return cmp.Or(netlink.LinkSetMaster(link, master), netlink.LinkSetUp(link))
}
