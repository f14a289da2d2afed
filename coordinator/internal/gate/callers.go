package gate

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
)

// A host's limits, over all its connections. An agent needs one connection, two
// streams, and a few small requests for each Machine.
const (
	maxConnections, maxStreams = 8, 8
	requestRate, requestBurst  = 10, 200
	byteRate, byteBurst        = 32 << 10, 1 << 20
	// refusedGrace is the time that a refused connection has to learn why. Closing it
	// has the agent connect again, and so read its files again.
	refusedGrace = time.Second
	// pendingGrace is that time for a key that needs no new files. It spares the
	// gate most handshakes of a fleet that waits for approval.
	pendingGrace = 5 * time.Second
)

// limits are those of one enrolment of a host. A refused key shares none with the
// real host, so it cannot starve it.
type limits struct {
	enrolment       string
	requests, bytes *rate.Limiter
	streams         *semaphore.Weighted
}

func newLimits(enrolment string) *limits {
	return &limits{enrolment, rate.NewLimiter(requestRate, requestBurst), rate.NewLimiter(byteRate, byteBurst), semaphore.NewWeighted(maxStreams)}
}

// callers are the open connections, by host.
type callers struct {
	Config
	knocks *knocks

	mu          sync.Mutex
	connections map[string][]*connection
	limits      map[string]*limits
}

func newCallers(c Config) *callers {
	return &callers{Config: c, knocks: newKnocks(c.Etcd), connections: map[string][]*connection{}, limits: map[string]*limits{}}
}

// add judges a new connection.
func (cs *callers) add(c *connection) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	enrolment, exists := cs.Enrolment(c.Host)
	c.verdict = judge(c.key, cs.Trust(), enrolment, exists)
	open := 0
	for _, other := range cs.connections[c.Host] {
		if other.verdict == c.verdict && (other.fingerprint == c.fingerprint || c.verdict == admitted && other.ended.Err() == nil) {
			open++
		}
	}
	if open >= maxConnections {
		return errors.New("too many connections")
	}
	cs.connections[c.Host] = append(cs.connections[c.Host], c)
	switch c.verdict {
	case admitted:
		if l := cs.limits[c.Host]; l == nil || l.enrolment != enrolment {
			cs.limits[c.Host] = newLimits(enrolment)
		}
		c.limits = cs.limits[c.Host]
		c.closeAfter(time.Until(c.notAfter))
	case pending, noHost:
		c.end(c.verdict.explain(c.key, cs.Namespace))
		c.closeAfter(pendingGrace)
	default:
		c.end(c.verdict.explain(c.key, cs.Namespace))
		c.closeAfter(refusedGrace)
	}
	return nil
}

func (cs *callers) remove(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.closing.Stop()
	cs.forget(c)
}

// turnAway ends an admitted connection, which then takes up none of its host's.
func (cs *callers) turnAway(c *connection, why error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.forget(c)
	c.end(why)
	c.closeAfter(refusedGrace)
}

func (cs *callers) forget(c *connection) {
	if cs.connections[c.Host] = slices.DeleteFunc(cs.connections[c.Host], func(other *connection) bool { return other == c }); len(cs.connections[c.Host]) == 0 {
		delete(cs.connections, c.Host)
	}
}

// Recheck judges a host's connections anew. Call it when its Host has changed.
func (cs *callers) Recheck(host string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.endOutdated(host)
}

// RecheckAll judges every connection anew. Call it when Trust has changed.
func (cs *callers) RecheckAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for host := range cs.connections {
		cs.endOutdated(host)
	}
}

// endOutdated ends each connection whose verdict has changed.
func (cs *callers) endOutdated(host string) {
	enrolment, exists := cs.Enrolment(host)
	if !exists {
		delete(cs.limits, host)
	}
	for _, c := range slices.Clone(cs.connections[host]) {
		now := judge(c.key, cs.Trust(), enrolment, exists)
		if now == c.verdict {
			continue
		}
		cs.forget(c)
		if c.end(now.explain(c.key, cs.Namespace)); c.verdict == admitted && now != foreign {
			c.closeAfter(min(refusedGrace, time.Until(c.notAfter)))
		} else {
			c.closeAfter(0)
		}
	}
}

// connection is one from a host, and also its calls' AuthInfo.
type connection struct {
	net.Conn
	credentials.AuthInfo
	key
	notAfter time.Time
	callers  *callers

	// verdict is that at the handshake. Only an admitted connection has limits.
	verdict verdict
	*limits
	// introduced says that its server is known to be the Host's.
	introduced atomic.Bool
	// ended has the refusal as its cause.
	ended   context.Context
	end     context.CancelCauseFunc
	closing *time.Timer
}

// closeAfter needs the lock of callers.
func (c *connection) closeAfter(d time.Duration) {
	if c.closing != nil {
		c.closing.Stop()
	}
	c.closing = time.AfterFunc(d, func() { _ = c.Close() })
}

func (c *connection) Close() error {
	c.callers.remove(c)
	return c.Conn.Close()
}

func (c *connection) admit() error { return context.Cause(c.ended) }

func (c *connection) charge(bytes int) error {
	if !c.requests.Allow() || !c.bytes.AllowN(time.Now(), bytes) {
		return overLimit("requests")
	}
	return c.admit()
}
