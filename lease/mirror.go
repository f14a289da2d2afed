package lease

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// MirrorConfig tunes a Mirror.
type MirrorConfig struct {
	// ProbeInterval is how often the Mirror proves that etcd is writable and
	// that its watch is live.
	ProbeInterval time.Duration
	// OnChange is called when a host's records changed. It is required, and must not block.
	OnChange func(host string)
	// OnHealth is called when Err changes between nil and not. It must not block.
	OnHealth func(err error)
}

// Mirror is the coordinator's copy of every agent's records. While etcd is out
// of reach it keeps what it last saw, so an outage makes no agent look dead.
type Mirror struct {
	client *clientv3.Client
	config MirrorConfig

	mu         sync.RWMutex
	hosts      map[string]*hostRecords
	retrievals map[string]*retrieval
	err        error
	// revision is the newest that the watch has delivered, and advanced closes when it changes.
	revision int64
	advanced chan struct{}
}

// errNotSynced is a Mirror's error until its first attempt to read etcd ends.
var errNotSynced = errors.New("etcd has not answered yet")

// NewMirror returns an empty Mirror, which Run fills.
func NewMirror(client *clientv3.Client, config MirrorConfig) *Mirror {
	return &Mirror{
		client: client, config: config, hosts: map[string]*hostRecords{}, retrievals: map[string]*retrieval{},
		err: errNotSynced, advanced: make(chan struct{}),
	}
}

// Run follows etcd until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	for {
		err := m.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		m.setErr(err)
		pause(ctx, min(m.config.ProbeInterval/4, 250*time.Millisecond))
	}
}

// Err is nil while etcd is writable and the Mirror is current.
func (m *Mirror) Err() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.err
}

// Agent returns what is known of the named host.
func (m *Mirror) Agent(host string) Agent {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if h := m.hosts[host]; h != nil {
		shown := *h
		shown.report = m.shownReport(host, h)
		return shown.agent()
	}
	return Agent{}
}

// Send writes an order for the agent as it was seen. Read the Agent first and
// only then, uncached, the facts that justify the order: the agent's nonce then
// proves that those facts are newer than everything it has done.
//
// It picks the inbox, and refuses a verb that the agent does not know. If the
// agent has moved on, nothing is written and OnChange follows.
func (m *Mirror) Send(ctx context.Context, host string, seen Agent, o Order) error {
	if seen.Report == nil {
		return errors.New("an order needs a connected agent")
	}
	inbox, nonce, err := seen.Report.address(o.Verb())
	if err != nil {
		return err
	}
	sealed, err := seal(nonce, o)
	if err != nil {
		return err
	}
	return m.put(ctx, host, seen, inbox, sealed)
}

// Ignore tells the agent why it is ignored. An empty reason takes that back.
func (m *Mirror) Ignore(ctx context.Context, host string, seen Agent, reason string) error {
	if reason != "" {
		return m.put(ctx, host, seen, noticeSlot, notice{Message: reason})
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	_, err := m.client.Delete(ctx, key(host, noticeSlot))
	return err
}

// Evict ends a host's lease, and with it its records.
func (m *Mirror) Evict(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	if _, err := m.client.Revoke(ctx, leaseID(host)); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	return nil
}

// TimeLeft returns the whole seconds that are left of a host's lease, or less than zero if it has none.
func (m *Mirror) TimeLeft(ctx context.Context, host string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	answer, err := m.client.TimeToLive(ctx, leaseID(host))
	if err != nil {
		return 0, err
	}
	return time.Duration(answer.TTL) * time.Second, nil
}

// put attaches the record to the agent's lease, so that it goes with the agent.
func (m *Mirror) put(ctx context.Context, host string, seen Agent, name slot, r record) error {
	value, err := encode(name, r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	written, err := m.client.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(key(host, reportSlot)), "=", seen.reportRevision)).
		Then(clientv3.OpPut(key(host, name), value, clientv3.WithLease(leaseID(host)))).Commit()
	if err == nil {
		m.awaitWatch(written.Header.Revision)
	}
	return err
}

// awaitWatch lets the Mirror show its own write, or the caller's next look would
// repeat it. That would only be waste, so a slow watch is not waited out.
func (m *Mirror) awaitWatch(revision int64) {
	for patience := time.After(m.timeout() / 8); ; {
		m.mu.RLock()
		seen, advanced := m.revision >= revision, m.advanced
		m.mu.RUnlock()
		if seen {
			return
		}
		select {
		case <-advanced:
		case <-patience:
			return
		}
	}
}

// timeout bounds one call to etcd.
func (m *Mirror) timeout() time.Duration { return max(m.config.ProbeInterval, 2*time.Second) }

func (m *Mirror) setErr(err error) {
	m.mu.Lock()
	flipped := (err == nil) != (m.err == nil) || errors.Is(m.err, errNotSynced)
	m.err = err
	m.mu.Unlock()
	if flipped && m.config.OnHealth != nil {
		m.config.OnHealth(err)
	}
}

// replace swaps in a full listing.
func (m *Mirror) replace(kvs []*mvccpb.KeyValue) {
	m.mu.Lock()
	touched := m.hosts
	m.hosts = map[string]*hostRecords{}
	for _, kv := range kvs {
		m.store(kv, false)
	}
	for host := range m.retrievals {
		if h := m.hosts[host]; h == nil || h.report.record == nil {
			m.retrieve(host, nil, stored[Report]{})
		}
	}
	maps.Copy(touched, m.hosts)
	m.mu.Unlock()
	for host := range touched {
		m.config.OnChange(host)
	}
}

// apply takes in a batch at once: a report and its claim change together.
func (m *Mirror) apply(events []*clientv3.Event) {
	var touched []string
	m.mu.Lock()
	for _, e := range events {
		if host, ok := m.store(e.Kv, e.Type == clientv3.EventTypeDelete); ok {
			touched = append(touched, host)
		}
		m.revision = e.Kv.ModRevision
	}
	close(m.advanced)
	m.advanced = make(chan struct{})
	m.mu.Unlock()
	for _, host := range slices.Compact(touched) {
		m.config.OnChange(host)
	}
}

func (m *Mirror) store(kv *mvccpb.KeyValue, deleted bool) (host string, ok bool) {
	host, name, ok := parseKey(string(kv.Key))
	if !ok || name == ownerSlot || name == logSlot || name == logRequestSlot {
		return "", false
	}
	h := m.hosts[host]
	if h == nil {
		h = &hostRecords{}
		m.hosts[host] = h
	}
	before := m.shownReport(host, h)
	if h.set(name, kv, deleted); name == reportSlot {
		m.retrieve(host, h.report.record, before)
	}
	if h.empty() {
		delete(m.hosts, host)
	}
	return host, true
}
