package process

import (
	"math/rand/v2"
	"net"
	"net/netip"
)

// FreeAddress returns a loopback address and port for a program to listen on.
// Each call picks its own IP, so that no other socket takes the port before
// the program binds it, or while the program restarts.
func FreeAddress() (string, error) {
	octet := func() byte { return byte(1 + rand.IntN(254)) }
	ip := netip.AddrFrom4([4]byte{127, octet(), octet(), octet()})
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, 0).String())
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
