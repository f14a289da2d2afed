package gate

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// The door's limits, over all callers. It shares none with enrolled hosts.
const (
	maxVisits           = 256
	joinRate, joinBurst = 100, 100
	joinReadTimeout     = 5 * time.Second
)

// JoinFunc answers a server that has come to a gate with this Trust, from an address.
type JoinFunc func(ctx context.Context, trust *pki.Trust, r lease.JoinRequest, address string) lease.JoinAnswer

// InstallFunc answers a server that has booted a medium.
type InstallFunc func(ctx context.Context, trust *pki.Trust, call lease.InstallCall) lease.InstallAnswer

// door is the one way in without a certificate. It leads to one of those two, and never to etcd.
type door struct {
	join    JoinFunc
	install InstallFunc
	visits  *semaphore.Weighted
	rate    *rate.Limiter
}

func newDoor(join JoinFunc, install InstallFunc) *door {
	return &door{join, install, semaphore.NewWeighted(maxVisits), rate.NewLimiter(joinRate, joinBurst)}
}

// visit is one handshake, which may ask for the door.
type visit struct {
	*door
	trust    *pki.Trust
	entered  bool
	protocol string
}

// offer adds the door to a handshake's config. Its limits apply before any key is used.
func (d *door) offer(config *tls.Config, trust *pki.Trust) *visit {
	v, others := &visit{door: d, trust: trust}, config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		for _, v.protocol = range []string{lease.JoinProtocol, lease.InstallProtocol} {
			if slices.Contains(hello.SupportedProtos, v.protocol) {
				return v.enter(hello.Context())
			}
		}
		if others != nil {
			return others(hello)
		}
		return nil, nil
	}
	return v
}

// enter's error reaches the server as TLS's "internal error", at which it comes again.
func (v *visit) enter(ctx context.Context) (*tls.Config, error) {
	if v.entered = v.visits.TryAcquire(1); !v.entered {
		return nil, errors.New("too many servers are joining")
	}
	return &tls.Config{
		Certificates: []tls.Certificate{v.trust.WithCA(v.trust.Gate)}, NextProtos: []string{v.protocol},
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
	}, v.rate.Wait(ctx)
}

// serve ends a visit that has entered. conn is nil if its handshake failed.
func (v *visit) serve(conn net.Conn) {
	defer v.visits.Release(1)
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lease.JoinTimeout)
	defer cancel()
	// A timer, since gRPC clears the connection's deadline once it lets go.
	hangUp := time.AfterFunc(joinReadTimeout, func() { _ = conn.Close() })
	defer hangUp.Reset(0)

	if v.protocol == lease.InstallProtocol {
		call, err := lease.ReadInstallCall(conn)
		hangUp.Reset(lease.JoinTimeout + joinReadTimeout)
		answer := lease.InstallAnswer{Refused: fmt.Sprintf("the call is not JSON of at most %d bytes; build the medium with this release", lease.MaxInstallCallBytes)}
		if err == nil {
			answer = v.install(ctx, v.trust, call)
		}
		_ = json.NewEncoder(conn).Encode(answer) // a server that gets none asks again
		return
	}
	request, err := lease.ReadJoinRequest(conn)
	hangUp.Reset(lease.JoinTimeout + joinReadTimeout)
	answer := lease.JoinAnswer{Refused: fmt.Sprintf("the request is not JSON of at most %d bytes; use 'hostlease-agent join'", lease.MaxJoinBytes)}
	if err == nil {
		address, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // one without a port is not shown
		answer = v.join(ctx, v.trust, request, address)
	}
	_ = json.NewEncoder(conn).Encode(answer) // a server that gets none asks again
}
