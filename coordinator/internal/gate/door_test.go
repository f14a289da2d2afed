package gate

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// withDoor starts a second gate on the rig's etcd, and has the rig dial that one.
func (r *rig) withDoor(join JoinFunc) lease.Token {
	config := r.gate.Config
	config.Join = join
	r.gate = New(config)
	listener := must(new(net.ListenConfig).Listen(r.Context(), "tcp", "127.0.0.1:0"))
	r.url = "https://" + listener.Addr().String()
	r.serve(listener)
	return lease.Token{Pin: r.ca.Pin(), URLs: []string{r.url}}
}

func (r *rig) dialDoor() (net.Conn, error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: r.ca.Pool(), NextProtos: []string{lease.JoinProtocol}}}
	return dialer.DialContext(r.Context(), "tcp", strings.TrimPrefix(r.url, "https://"))
}

func TestAFullDoorStallsNoEnrolledHost(t *testing.T) {
	r := newRig(t)
	inside, leave := make(chan struct{}, maxVisits+1), make(chan struct{})
	token := r.withDoor(func(context.Context, *pki.Trust, lease.JoinRequest, string) lease.JoinAnswer {
		inside <- struct{}{}
		<-leave
		return lease.JoinAnswer{Namespace: "fleet"}
	})
	for range maxVisits {
		conn := must(r.dialDoor())
		t.Cleanup(func() { _ = conn.Close() })
		must(conn.Write([]byte("{}")))
		<-inside
	}
	if _, err := r.dialDoor(); err == nil || !strings.Contains(err.Error(), "tls: internal error") {
		t.Errorf("one more than the limit got %v", err)
	}
	joined := make(chan error)
	go func() {
		_, _, err := token.Join(t.Context(), "late", nil, lease.Introduction{})
		joined <- err
	}()
	r.join(r.enroll("h"), "h")

	close(leave)
	if err := <-joined; err != nil {
		t.Errorf("a server that came while the door was full got %v", err)
	}
}

func TestTheDoorHearsOnlySmallRequestsFromThoseWhoPinIt(t *testing.T) {
	r := newRig(t)
	var heard atomic.Int32
	token := r.withDoor(func(context.Context, *pki.Trust, lease.JoinRequest, string) lease.JoinAnswer {
		heard.Add(1)
		return lease.JoinAnswer{}
	})
	conn := must(r.dialDoor())
	defer conn.Close()
	must(conn.Write(must(json.Marshal(lease.JoinRequest{Host: strings.Repeat("a", lease.MaxJoinBytes)}))))
	var answer lease.JoinAnswer
	if err := json.NewDecoder(conn).Decode(&answer); err != nil || !strings.Contains(answer.Refused, "at most") {
		t.Errorf("a large request got %+v, %v", answer, err)
	}

	// Anybody can show the pinned CA's certificate.
	impostor := must(must(pki.New("")).IssueGate([]string{"127.0.0.1"}))
	for _, trust := range []*pki.Trust{{Authority: must(pki.New("")), Gate: impostor}, {Authority: r.ca, Gate: impostor}} {
		r.trust.Store(trust)
		if _, _, err := token.Join(t.Context(), "h", nil, lease.Introduction{}); err == nil || !strings.Contains(err.Error(), "wrong gate") {
			t.Errorf("another CA's gate gave %v", err)
		}
	}
	if heard.Load() > 0 {
		t.Error("a request got through")
	}
}

// After a move, a token has the addresses of two clusters with one CA.
func TestATokenThatOneGateLacksIsTriedAtTheOthers(t *testing.T) {
	r := newRig(t)
	answering := func(answer lease.JoinAnswer) lease.Token {
		return r.withDoor(func(context.Context, *pki.Trust, lease.JoinRequest, string) lease.JoinAnswer { return answer })
	}
	token := answering(lease.JoinAnswer{Refused: "no such token", UnknownToken: true})
	if _, _, err := token.Join(t.Context(), "h", nil, lease.Introduction{}); err == nil || err.Error() != "no such token" {
		t.Errorf("the old gate alone gave %v", err)
	}
	token.URLs = append(token.URLs, answering(lease.JoinAnswer{Namespace: "fleet"}).URLs...)
	if _, at, err := token.Join(t.Context(), "h", nil, lease.Introduction{}); err != nil || at != r.url {
		t.Errorf("both gates gave %q, %v", at, err)
	}
}
