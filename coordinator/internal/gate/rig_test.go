package gate

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hostlease/hostlease/coordinator/internal/etcdserver"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

// rig is a real etcd behind a Gate.
type rig struct {
	*testing.T
	ca      *pki.Authority
	trust   atomic.Pointer[pki.Trust]
	board   atomic.Pointer[lease.Server]
	gate    *Gate
	url     string
	direct  *clientv3.Client
	mirror  *lease.Mirror
	changed chan struct{}

	mu         sync.Mutex
	enrolments map[string]string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, ca: must(pki.New("")), enrolments: map[string]string{}, changed: make(chan struct{}, 1)}
	etcd := must(etcdserver.Start(t.Context(), t.TempDir()))
	t.Cleanup(etcd.Close)
	r.direct = must(lease.Dial([]string{etcdserver.Endpoint}, nil, etcd.Pipe...))
	t.Cleanup(func() { _ = r.direct.Close() })
	r.trust.Store(&pki.Trust{Authority: r.ca, Gate: must(r.ca.IssueGate([]string{"127.0.0.1"}))})
	r.gate = New(Config{
		Etcd: r.direct, Namespace: "fleet", Trust: r.trust.Load,
		Enrolment: func(host string) (string, bool) {
			r.mu.Lock()
			defer r.mu.Unlock()
			id, exists := r.enrolments[host]
			return id, exists
		},
		AdmitsBoard: func(_ string, s lease.Server, isNew bool) bool {
			approved := r.board.Load()
			return approved == nil && !isNew || approved != nil && *approved == s
		},
	})
	r.gate.knocks.ttl = 3 * time.Second
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	r.url = "https://" + listener.Addr().String()
	r.mirror = lease.NewMirror(r.direct, lease.MirrorConfig{ProbeInterval: time.Second, OnChange: func(string) {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}})
	r.background(r.mirror.Run)
	r.serve(listener)
	return r
}

func (r *rig) serve(listener net.Listener) {
	gate := r.gate // which a test may replace
	r.background(func(ctx context.Context) { _ = gate.Serve(ctx, listener) })
}

func (r *rig) background(f func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { f(r.Context()) })
	r.Cleanup(running.Wait)
}

func (r *rig) setEnrolment(host, id string) {
	r.mu.Lock()
	r.enrolments[host] = id
	r.mu.Unlock()
	r.gate.Recheck(host)
}

func (r *rig) revoke(revoked pki.Revocations) {
	next := *r.trust.Load()
	next.Revoked = revoked
	r.trust.Store(&next)
	r.gate.RecheckAll()
}

// wait returns once the Mirror shows what done looks for.
func (r *rig) wait(what string, done func() bool) {
	r.Helper()
	deadline := time.After(30 * time.Second)
	for !done() {
		select {
		case <-r.changed:
		case <-deadline:
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) dial(pair pki.Pair) *clientv3.Client {
	client := must(lease.Dial([]string{r.url}, &tls.Config{
		RootCAs: r.ca.Pool(),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.X509KeyPair(pair.Certificate, pair.Key)
			return &certificate, err
		},
	}))
	r.Cleanup(func() { _ = client.Close() })
	return client
}

func (r *rig) enroll(host string) *clientv3.Client {
	r.setEnrolment(host, "1")
	return r.dial(must(r.ca.IssueHost(pki.Identity{Host: host, Enrolment: "1"}, time.Hour)))
}

// join runs a real agent's side of the protocol, and returns its lease.
func (r *rig) join(client *clientv3.Client, host string) (*lease.Presence, int64) {
	p := lease.NewPresence(client, host, time.Minute)
	r.background(p.Run)
	r.say(p, host, "hello")
	return p, must(r.direct.Get(r.Context(), "/hostlease/hosts/"+host+"/report")).Kvs[0].Lease
}

// say returns once the coordinator's side has the message.
func (r *rig) say(p *lease.Presence, host, message string) {
	r.Helper()
	p.Publish(lease.Report{Journal: "j", State: lease.Idle, Message: message}, &lease.Claim{Formats: []lease.Format{lease.Script}})
	r.wait(host+" to say "+message, func() bool {
		a := r.mirror.Agent(host)
		return a.Report != nil && a.Report.Message == message
	})
}
