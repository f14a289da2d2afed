package lease

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

const (
	testTTL  = 2 * time.Second
	patience = 30 * time.Second
)

// rig is a real etcd with a Mirror on it.
type rig struct {
	*testing.T
	dir     string
	server  *embed.Etcd
	mirror  *Mirror
	changed signal

	stopMirror func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir(), changed: newSignal(), stopMirror: func() {}}
	r.start()
	t.Cleanup(func() { r.server.Close() })
	r.useMirror(r.dial())
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) data() string { return filepath.Join(r.dir, "data") }

func (r *rig) socket(name string) []url.URL {
	return []url.URL{{Scheme: "unix", Path: filepath.Join(r.dir, name)}}
}

func (r *rig) start() {
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.EnableGRPCGateway = r.data(), true, false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls, config.ListenPeerUrls = r.socket("c"), r.socket("p")
	var err error
	r.server, err = embed.StartEtcd(config)
	r.must(err)
	<-r.server.Server.ReadyNotify()
}

// restart stops etcd, lets meanwhile at its data, and starts it again.
func (r *rig) restart(meanwhile func() error) {
	r.server.Close()
	r.must(meanwhile())
	r.start()
}

func (r *rig) snapshot() (restore func()) {
	copied := filepath.Join(r.TempDir(), "snapshot")
	r.restart(func() error { return os.CopyFS(copied, os.DirFS(r.data())) })
	return func() {
		r.restart(func() error {
			r.must(os.RemoveAll(r.data()))
			return os.CopyFS(r.data(), os.DirFS(copied))
		})
	}
}

func (r *rig) dial(options ...grpc.DialOption) *clientv3.Client {
	client, err := Dial([]string{r.socket("c")[0].String()}, nil, options...)
	r.must(err)
	r.Cleanup(func() { _ = client.Close() })
	return client
}

// background runs f until stop is called or the test ends.
func (r *rig) background(f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

// useMirror replaces the rig's Mirror.
func (r *rig) useMirror(client *clientv3.Client) {
	r.stopMirror()
	r.mirror = NewMirror(client, MirrorConfig{
		ProbeInterval: 200 * time.Millisecond,
		OnChange:      func(string) { r.changed.raise() },
		OnHealth:      func(error) { r.changed.raise() },
	})
	r.stopMirror = r.background(r.mirror.Run)
	r.wait("the mirror to sync", func() bool { return r.mirror.Err() == nil })
}

func idle(message string) Report { return Report{Journal: "j", State: Idle, Message: message} }

var scripts = &Claim{Formats: []Format{Script}}

// join starts an agent whose report carries message.
func (r *rig) join(host, message string, options ...grpc.DialOption) (p *Presence, stop func()) {
	p = NewPresence(r.dial(options...), host, testTTL)
	p.changed = r.changed
	p.Publish(idle(message), scripts)
	return p, r.background(p.Run)
}

func (r *rig) wait(what string, done func() bool) {
	r.Helper()
	deadline := time.After(patience)
	for !done() {
		select {
		case <-r.changed:
		case <-deadline:
			r.Fatalf("waited %s for %s", patience, what)
		}
	}
}

// seen waits until the mirror shows the host's report with the message.
func (r *rig) seen(host, message string) (a Agent) {
	r.Helper()
	r.wait("report "+message, func() bool {
		a = r.mirror.Agent(host)
		return r.mirror.Err() == nil && a.Report != nil && a.Report.Message == message
	})
	return a
}

func (r *rig) taken(p *Presence) (o Order) {
	r.Helper()
	r.wait("an order", func() (ok bool) { o, ok = p.Take(); return ok })
	return o
}

func (r *rig) stored(prefix string) *clientv3.GetResponse {
	r.Helper()
	got, err := r.dial().Get(r.Context(), prefix, clientv3.WithPrefix())
	r.must(err)
	return got
}

func (r *rig) put(k, value string) {
	r.Helper()
	_, err := r.dial().Put(r.Context(), k, value)
	r.must(err)
}

func (r *rig) revoke(host string) {
	r.Helper()
	_, err := r.dial().Revoke(r.Context(), leaseID(host))
	r.must(err)
}
