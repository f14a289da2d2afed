package lease

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
)

const (
	// routeTimeout is how long the address in use may be silent before others are tried.
	routeTimeout = 2 * time.Second
	// The pause between two searches grows while no gate admits the host.
	firstSearchPause, lastSearchPause = 250 * time.Millisecond, 4 * time.Second
)

// Route is an agent's way to etcd. It uses one address at a time, since two may
// lead to different etcds, as they do during a move to another cluster.
//
// It stays with an address for as long as the gate there admits the host. To a
// Presence, a change is a broken connection: its lease lasts if the etcd is the same.
type Route struct {
	client *clientv3.Client
	// load is nil for plain text, which has no gate. Its addresses are members of one etcd.
	load func() (*tls.Config, error)
	// throttle is Run's alone.
	throttle throttle

	mu   sync.Mutex
	urls []string
	conn net.Conn
}

// NewRoute starts with the first address, and does not wait for it. Each connection
// asks load for its config, so that new files need no restart. A nil config means plain text.
func NewRoute(urls []string, load func() (*tls.Config, error)) (*Route, error) {
	config, err := load()
	if err != nil {
		return nil, err
	}
	r := &Route{urls: urls}
	if config == nil {
		r.client, err = Dial(urls, nil)
		return r, err
	}
	r.load = load
	r.client, err = Dial(urls[:1], config, grpc.WithTransportCredentials(routeCredentials{credentials.NewTLS(nil), r}))
	return r, err
}

// Client is for the Presence. Close it once Run has ended.
func (r *Route) Client() *clientv3.Client { return r.client }

// SetURLs replaces the addresses to search. The one in use is kept until it fails.
func (r *Route) SetURLs(urls []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.urls = urls
}

// Run searches for a gate that admits p's host whenever p is in trouble, until ctx ends.
func (r *Route) Run(ctx context.Context, p *Presence, moved func(url string)) {
	for wait := firstSearchPause; r.load != nil && ctx.Err() == nil; pause(ctx, wait) {
		url, settled := r.search(p.introduced(ctx), p.host, time.Now())
		if url != "" {
			r.moveTo(url)
			p.rerouted.raise()
			moved(url)
		}
		if wait = min(2*wait, lastSearchPause); settled {
			wait, r.throttle = firstSearchPause, throttle{}
			r.awaitTrouble(ctx, p)
		}
	}
}

func (r *Route) awaitTrouble(ctx context.Context, p *Presence) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		r.client.ActiveConnection().WaitForStateChange(ctx, connectivity.Ready)
		cancel()
	}()
	select {
	case <-p.failed:
	case <-ctx.Done():
	}
}

// search returns a better address than the one in use, or "". A gate that refuses the
// host is better than none, because it names the remedy, but nothing is settled by it.
func (r *Route) search(ctx context.Context, host string, now time.Time) (better string, settled bool) {
	r.mu.Lock()
	urls := r.urls
	r.mu.Unlock()
	inUse := func(url string) bool { return url == r.client.Endpoints()[0] }
	if len(slices.DeleteFunc(slices.Clone(urls), inUse)) == 0 {
		return "", true
	}
	bounded, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	fault := Check(bounded, r.client, host)
	if fault == nil {
		return "", true
	}
	config, err := r.load()
	if err != nil {
		return "", false // the Presence reports it
	}
	ctx, cancel = context.WithCancel(ctx)
	defer cancel()
	for answer := range Survey(ctx, slices.DeleteFunc(r.throttle.due(urls, fault, now), inUse), config, host) {
		r.throttle.postpone(answer, now)
		switch {
		case answer.Err == nil:
			return answer.URL, true
		case isRefusal(answer.Err) && !isRefusal(fault):
			better, fault = answer.URL, answer.Err
		}
	}
	// The dead ones took a while, in which the address in use may have come back.
	bounded, cancel = context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	if better != "" && Check(bounded, r.client, host) == nil {
		return "", true
	}
	return better, false
}

func isRefusal(err error) bool {
	_, is := errors.AsType[Refusal](err)
	return is
}

// moveTo closes the old connection, on which gRPC would let the watch and the renewals go on.
func (r *Route) moveTo(url string) {
	r.mu.Lock()
	old := r.conn
	r.mu.Unlock()
	if r.client.SetEndpoints(url); old != nil {
		_ = old.Close() // it may be closed already
	}
}

// routeCredentials is TLS by the files of the moment. It tells the Route of each connection.
type routeCredentials struct {
	credentials.TransportCredentials
	route *Route
}

func (c routeCredentials) Clone() credentials.TransportCredentials { return c }

func (c routeCredentials) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := c.route.load()
	if err != nil {
		return nil, nil, err
	}
	c.route.mu.Lock()
	c.route.conn = raw
	c.route.mu.Unlock()
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, raw)
}
