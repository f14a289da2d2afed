package lease

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// InstallProtocol chooses, by ALPN, the gate's door for a booted medium.
// One InstallCall and one InstallAnswer follow, in JSON.
const InstallProtocol = "hostlease-install/1"

const (
	// MaxTicketBytes bounds a ticket's file.
	MaxTicketBytes = 32 << 10
	// MaxInstallCallBytes bounds an InstallCall, and MaxInstallDisks the disks that it lists.
	MaxInstallCallBytes, MaxInstallDisks = 64 << 10, 32

	maxDiskText, maxProblemBytes = 64, 1 << 10
)

// Encode returns the text of a ticket's file.
func (t Ticket) Encode() []byte {
	text, _ := json.Marshal(t) // its time is a clock's
	return text
}

// ParseTicket reads what Encode wrote. No error quotes the secret. It does not
// look at the expiry, since an empty server's clock is often wrong.
func ParseTicket(text []byte) (Ticket, error) {
	const remedy = "give the file that 'hostlease-coordinator host install --ticket-out' writes"
	var t Ticket
	if len(text) > MaxTicketBytes {
		return t, fmt.Errorf("the ticket has over %d bytes; %s", MaxTicketBytes, remedy)
	}
	switch err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &t); {
	case t.Version > TicketVersion:
		return Ticket{}, errors.New("the ticket is of a later format; install a newer agent")
	case err != nil || t.Version != TicketVersion:
		return Ticket{}, errors.New("it is no ticket, or one that is cut short; " + remedy)
	case t.Host == "", t.Installation == "", t.Serial == "", t.Expires.IsZero(), len(t.Secret) == 0, t.Pin == Ticket{}.Pin, CheckGateURLs(t.URLs) != nil:
		return Ticket{}, errors.New("the ticket is incomplete; " + remedy)
	}
	if err := t.Network.Check(); err != nil {
		return Ticket{}, fmt.Errorf("the ticket's network.%w", err)
	}
	return t, nil
}

// Check returns an error that starts with the name of the field at fault.
func (n Network) Check() error {
	var cards []string
	for _, text := range n.MACs {
		mac, err := net.ParseMAC(text)
		if err != nil || len(mac) != 6 || slices.Contains(cards, mac.String()) {
			return fmt.Errorf("macs: %.64q is no MAC address, or is listed twice; write it as in 52:54:00:12:34:56", text)
		}
		cards = append(cards, mac.String())
	}
	for _, text := range n.DNS {
		if _, err := netip.ParseAddr(text); err != nil {
			return fmt.Errorf("dns: %.64q is no IP address", text)
		}
	}
	address, badAddress := netip.ParsePrefix(n.Address)
	gateway, badGateway := netip.ParseAddr(n.Gateway)
	switch {
	case !slices.Contains([]string{"", "active-backup", "802.3ad"}, n.BondMode):
		return errors.New("bondMode must be active-backup or 802.3ad")
	case n.BondMode == "" && len(cards) > 1:
		return errors.New("macs names several cards; set bondMode, or name one")
	case n.BondMode != "" && len(cards) == 0:
		return errors.New("bondMode needs the bond's cards in macs")
	case n.VLAN < 0 || n.VLAN > 4094:
		return errors.New("vlan must be from 1 to 4094")
	case n.MTU != 0 && (n.MTU < 1280 || n.MTU > 65535):
		return errors.New("mtu must be from 1280 to 65535")
	case n.Address != "" && (badAddress != nil || !address.Addr().IsGlobalUnicast()):
		return fmt.Errorf("address: %.64q is no server's address with a prefix length; write it as in 192.0.2.7/24", n.Address)
	case address.Addr().Is4() && address.Bits() < 31 && (address == address.Masked() || !address.Contains(address.Addr().Next())):
		return fmt.Errorf("address: %s is the first or the last of its network, which no server may have", address)
	case n.Gateway == "":
	case n.Address == "":
		return errors.New("gateway needs an address; for DHCP leave both out")
	case badGateway != nil || gateway.Is4() != address.Addr().Is4() || gateway == address.Addr():
		return fmt.Errorf("gateway: %.64q is no router's IP address of the same family as address", n.Gateway)
	}
	return nil
}

// InstallCall is an InstallRequest with the proof of its ticket.
type InstallCall struct {
	Host         string         `json:"host"`
	Installation RequestID      `json:"installation"`
	Secret       []byte         `json:"secret"`
	Request      InstallRequest `json:"request"`
}

// ReadInstallCall reads at most MaxInstallCallBytes.
func ReadInstallCall(from io.Reader) (c InstallCall, _ error) {
	err := json.NewDecoder(io.LimitReader(from, MaxInstallCallBytes)).Decode(&c)
	c.Request = c.Request.bounded()
	return c, err
}

// bounded is fit for a Host and an operator's terminal.
func (r InstallRequest) bounded() InstallRequest {
	r.Server, r.Problem = r.Server.bounded(), shorten(Printable(Mask(r.Problem)), maxProblemBytes)
	r.Disk, r.Disks = shorten(Printable(r.Disk), maxDiskText), slices.Clone(r.Disks[:min(len(r.Disks), MaxInstallDisks)])
	for i := range r.Disks {
		d := &r.Disks[i]
		for _, field := range []*string{&d.Name, &d.Model, &d.Serial, &d.WWN} {
			*field = shorten(Printable(*field), maxDiskText)
		}
	}
	return r
}

// InstallAnswer has Refused, Later or Job. Its other fields mean what they do in a [JoinAnswer].
type InstallAnswer struct {
	Refused       string      `json:"refused,omitempty"`
	Later         string      `json:"later,omitempty"`
	UnknownTicket bool        `json:"unknownTicket,omitempty"`
	Job           *InstallJob `json:"job,omitempty"`
}

func (a InstallAnswer) verdict() verdict {
	return verdict{taken: a.Job != nil, refused: a.Refused, later: a.Later, unknown: a.UnknownTicket}
}

// Call asks at the ticket's addresses until ctx ends. A [Refusal] is final.
// No server but a gate with the pinned CA gets to see the secret.
func (t Ticket) Call(ctx context.Context, r InstallRequest) (InstallJob, error) {
	d := door{
		protocol: InstallProtocol, urls: t.URLs, pin: t.Pin, gap: time.Second,
		unanswered: "no gate has answered; check the Host's spec.network, and that the coordinator runs",
	}
	answer, _, err := askDoor[InstallAnswer](ctx, d, InstallCall{t.Host, t.Installation, t.Secret, r.bounded()})
	if err != nil {
		return InstallJob{}, err
	}
	return *answer.Job, nil
}
