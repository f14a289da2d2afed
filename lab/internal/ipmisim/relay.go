package ipmisim

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// RefusalCode is a status with which a BMC declines to open a session.
type RefusalCode byte

// From table 13-15 of IPMI 2.0.
const (
	InsufficientResources RefusalCode = 0x01
	InvalidRole           RefusalCode = 0x09
)

// Offsets and values in an RMCP+ packet, from sections 13.6 and 22.15.
const (
	formatAt, payloadTypeAt, payloadAt = 4, 5, 16

	rmcpPlus                          = 0x06
	ipmiMessage, openSessionRequest   = 0x00, 0x10
	appRequest, getChannelCipherSuite = 0x06 << 2, 0x54
)

// Relay stands before a Sim. It answers Get Channel Cipher Suites, as real BMCs
// do and ipmi_sim does not, and passes all else on.
type Relay struct {
	front *net.UDPConn
	sim   netip.AddrPort
	ended sync.WaitGroup

	mu       sync.Mutex
	refusals []RefusalCode
}

// StartRelay serves until Close.
func StartRelay(s *Sim) (*Relay, error) {
	front, err := net.ListenUDP("udp", &net.UDPAddr{IP: s.Endpoint.Addr().AsSlice()})
	if err != nil {
		return nil, err
	}
	r := &Relay{front: front, sim: s.Endpoint}
	r.ended.Go(r.serve)
	return r, nil
}

// Close stops the relay.
func (r *Relay) Close() {
	r.front.Close()
	r.ended.Wait()
}

// Address is the BMC's address through the relay.
func (r *Relay) Address() string { return "ipmi://" + r.front.LocalAddr().String() }

// Refuse declines the next requests for a session, one with each code.
func (r *Relay) Refuse(codes ...RefusalCode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusals = codes
}

// RefusalsLeft counts the codes that no request has met yet.
func (r *Relay) RefusalsLeft() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.refusals)
}

func (r *Relay) serve() {
	backs := map[netip.AddrPort]*net.UDPConn{}
	for packet := make([]byte, 1500); ; {
		n, from, err := r.front.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		// A write that fails is a lost packet, which UDP allows.
		if reply := r.answer(packet[:n]); reply != nil {
			_, _ = r.front.WriteToUDPAddrPort(reply, from)
			continue
		}
		if backs[from] == nil {
			back, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(r.sim))
			if err != nil {
				continue
			}
			defer back.Close()
			backs[from] = back
			r.ended.Go(func() { r.passBack(back, from) })
		}
		_, _ = backs[from].Write(packet[:n])
	}
}

func (r *Relay) passBack(back *net.UDPConn, to netip.AddrPort) {
	for packet := make([]byte, 1500); ; {
		n, err := back.Read(packet)
		if err != nil {
			return
		}
		_, _ = r.front.WriteToUDPAddrPort(packet[:n], to)
	}
}

// answer returns nil for a packet that is ipmi_sim's to answer.
func (r *Relay) answer(packet []byte) []byte {
	if len(packet) < payloadAt+8 || packet[formatAt] != rmcpPlus {
		return nil
	}
	reply := func(payloadType byte, payload []byte) []byte {
		header := slices.Clone(packet[:payloadAt-2])
		header[payloadTypeAt] = payloadType
		return append(binary.LittleEndian.AppendUint16(header, uint16(len(payload))), payload...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch kind, request := packet[payloadTypeAt], packet[payloadAt:]; {
	case kind == ipmiMessage && request[1]&^3 == appRequest && request[5] == getChannelCipherSuite:
		const done, channel = 0, 1
		suite3 := []byte{0xc0, 3, 0x01, 0x41, 0x81}
		return reply(kind, slices.Concat(
			withChecksum([]byte{request[3], appRequest | 1<<2}),
			withChecksum(append([]byte{request[0], request[4], request[5], done, channel}, suite3...))))
	case kind == openSessionRequest && len(r.refusals) > 0:
		code := r.refusals[0]
		r.refusals = r.refusals[1:]
		return reply(kind+1, append([]byte{request[0], byte(code), 0, 0}, request[4:8]...))
	}
	return nil
}
