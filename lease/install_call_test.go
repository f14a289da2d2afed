package lease

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

func someTicket() Ticket {
	return Ticket{
		Version: TicketVersion, Host: "h", Installation: "i", Serial: "S1", Network: Network{Address: "192.0.2.7/24", Gateway: "192.0.2.1"},
		Expires: time.Unix(1e9, 0).UTC(), URLs: []string{"https://gate.example:2379"}, Pin: [32]byte{1}, Secret: []byte("a secret of some thirty-two bytes"),
	}
}

func TestTicketsAreReadWholeOrRefused(t *testing.T) {
	want := someTicket()
	text := want.Encode()
	if got, err := ParseTicket([]byte("\ufeff" + string(text) + "\r\n")); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("with a BOM and CRLF: %+v, %v", got, err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range text {
		if _, err := ParseTicket(text[:i]); err == nil {
			t.Fatalf("its first %d bytes pass", i)
		}
		damaged := bytes.Clone(text)
		damaged[i] = byte(random.IntN(256))
		if _, err := ParseTicket(damaged); err != nil && strings.Contains(err.Error(), base64.StdEncoding.EncodeToString(want.Secret)[:12]) {
			t.Fatalf("the error has the secret: %v", err)
		}
	}
	for text, cause := range map[string]string{`{"version":2,"host":1}`: "later format", `{"version":1}`: "incomplete", `null`: "no ticket"} {
		if _, err := ParseTicket([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v, want %q", text, err, cause)
		}
	}
}

func TestNetworkCheck(t *testing.T) {
	const a, b = "52:54:00:00:00:0a", "52-54-00-00-00-0B"
	for _, tc := range []struct {
		Network
		field string
	}{
		{Network{}, ""},
		{Network{MACs: []string{a, b}, BondMode: "802.3ad", VLAN: 7, Address: "2001:db8::7/64", Gateway: "fe80::1"}, ""},
		{Network{MACs: []string{a, b}}, "macs"},
		{Network{MACs: []string{a, strings.ToUpper(a)}, BondMode: "802.3ad"}, "macs"},
		{Network{BondMode: "802.3ad"}, "bondMode"},
		{Network{Address: "192.0.2.7"}, "address"},
		{Network{Address: "192.0.2.0/24"}, "address"},
		{Network{Address: "192.0.2.255/24"}, "address"},
		{Network{Address: "192.0.2.0/31"}, ""},
		{Network{Address: "192.0.2.7/32", Gateway: "192.0.3.1"}, ""},
		{Network{Gateway: "192.0.2.1"}, "gateway"},
		{Network{Address: "192.0.2.7/24", Gateway: "2001:db8::1"}, "gateway"},
		{Network{DNS: []string{"ns.example"}}, "dns"},
	} {
		if err := tc.Check(); (err == nil) != (tc.field == "") || err != nil && !strings.HasPrefix(err.Error(), tc.field) {
			t.Errorf("%+v: %v, want a fault in %q", tc.Network, err, tc.field)
		}
	}
}

func TestATicketCrossesEtcdOnlySealed(t *testing.T) {
	key, err := newNonceKey()
	if err != nil {
		t.Fatal(err)
	}
	want := InstallOrder{Request: "r", Target: "h", Ticket: someTicket()}
	sealed, err := seal(key.nonce, want)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := encode(fenceSlot, sealed)
	if err != nil || strings.Contains(stored, "gate.example") {
		t.Fatalf("stored %s, %v", stored, err)
	}
	in := inbox{key: key}
	if in.receive(fenceSlot, []byte(stored)); !reflect.DeepEqual(in.order, want) {
		t.Errorf("got %+v (%s)", in.order, in.problem)
	}
}
