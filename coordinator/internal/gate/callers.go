package gate

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// A host's limits, over all its connections. An agent needs one connection, two
// streams, and a few small requests for each Machine.
const (
	maxConnections, maxStreams = 8, 8
	requestRate, requestBurst  = 10, 200
	byteRate, byteBurst        = 32 << 10, 1 << 20
	// lastWords is the time that a refused connection has to learn why.
	lastWords = time.Second
)

// caller is what the gate keeps for one enrolment of a host.
type caller struct {
	enrolment       string
	requests, bytes *rate.Limiter
	streams         *semaphore.Weighted
	connections     *semaphore.Weighted

	revoked context.Context
	revoke  context.CancelFunc
}

func newCaller(enrolment string) *caller {
	c := &caller{
		enrolment: enrolment,
		requests:  rate.NewLimiter(requestRate, requestBurst), bytes: rate.NewLimiter(byteRate, byteBurst),
		streams: semaphore.NewWeighted(maxStreams), connections: semaphore.NewWeighted(maxConnections),
	}
	c.revoked, c.revoke = context.WithCancel(context.Background())
	return c
}

type callers struct {
	enrolment func(host string) string

	mu     sync.Mutex
	byHost map[string]*caller
}

// of returns a revoked caller for an identity that is not the Host's. That one
// shares no limit with the real host, so a stolen key cannot starve it.
func (cs *callers) of(id pki.Identity) *caller {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.dropOutdated(id.Host) != id.Enrolment {
		c := newCaller(id.Enrolment)
		c.revoke()
		return c
	}
	if cs.byHost[id.Host] == nil {
		cs.byHost[id.Host] = newCaller(id.Enrolment)
	}
	return cs.byHost[id.Host]
}

func (cs *callers) recheck(host string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.dropOutdated(host)
}

// dropOutdated returns the Host's enrolment.
func (cs *callers) dropOutdated(host string) string {
	current := cs.enrolment(host)
	if c := cs.byHost[host]; c != nil && c.enrolment != current {
		c.revoke()
		delete(cs.byHost, host)
	}
	return current
}

// identifying adds to TLS the step from a certificate to its caller.
type identifying struct {
	credentials.TransportCredentials
	callers *callers
}

func (i identifying) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := i.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	id, err := pki.IdentityOf(info.(credentials.TLSInfo).State.PeerCertificates[0])
	if err != nil {
		return nil, nil, err
	}
	c := &connection{Conn: secured, AuthInfo: info, id: id, caller: i.callers.of(id)}
	if !c.connections.TryAcquire(1) {
		return nil, nil, errors.New("too many connections")
	}
	// Closing has the agent connect again, and so read its files again.
	stop := context.AfterFunc(c.revoked, func() { time.AfterFunc(lastWords, func() { _ = secured.Close() }) })
	c.release = sync.OnceFunc(func() {
		stop()
		c.connections.Release(1)
	})
	return c, c, nil
}

// connection is one from a host, and also its calls' AuthInfo.
type connection struct {
	net.Conn
	credentials.AuthInfo
	*caller
	id      pki.Identity
	release func()
}

func (c *connection) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *connection) admit() error {
	if c.revoked.Err() != nil {
		return refused("this certificate is revoked, since Host %s is gone or was enrolled anew; %s", c.id.Host, lease.EnrolAgain(c.id.Host))
	}
	return nil
}

func (c *connection) charge(bytes int) error {
	if !c.requests.Allow() || !c.bytes.AllowN(time.Now(), bytes) {
		return overLimit("requests")
	}
	return c.admit()
}
