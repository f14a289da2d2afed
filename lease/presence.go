package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrNameTaken means that another agent, or this one before a crash, holds a
// live lease under the same name.
var ErrNameTaken = errors.New("another agent holds a live lease under this name; " +
	"waiting for it to end (after a crash that takes one lease TTL; if it lasts, give each host its own name)")

// Link is how a Presence stands with etcd and the coordinator.
type Link struct {
	// Connected says that the lease is held and a report is published.
	Connected bool
	// Err is why not. It is nil until the first attempt ends.
	Err error
	// Ignored is the coordinator's reason for ignoring this agent, if it does.
	Ignored string
}

// Presence keeps an agent's records in etcd and receives its orders. Only Run
// blocks, so an outage never holds up the agent's work.
type Presence struct {
	client *clientv3.Client
	host   string
	ttl    time.Duration
	// instance tells this process from others that use the same name.
	instance string

	published, changed signal
	// failed tells a Route that a session has ended, and rerouted is its word that it has moved.
	failed, rerouted      signal
	logsAsked, logsStored signal

	mu          sync.Mutex
	report      *Report
	claim       *Claim
	own, fencer inbox
	entries     entryDesk
	// spent holds from taking an order until the next Publish.
	spent bool
	link  Link
	// flushed is the report that was last written.
	flushed       string
	sessionsEnded int
	linger        bool
	logs          logDesk

	gateClock   GateClock
	expires     time.Time
	renewing    []byte
	renewed     chan []byte
	certificate *certificate
	gateURLs    []string
}

// NewPresence returns the Presence of the named host. It joins once it is
// running and has something to publish.
func NewPresence(client *clientv3.Client, host string, ttl time.Duration) *Presence {
	return &Presence{
		client: client, host: host, ttl: ttl, instance: rand.Text(),
		published: newSignal(), changed: newSignal(), failed: newSignal(), rerouted: newSignal(),
		logsAsked: newSignal(), logsStored: newSignal(),
	}
}

// Publish replaces the report, and the claim, which is nil for a host that
// stays out. A claim keeps its place in line for as long as it is not nil.
// Publishing the same again writes nothing.
func (p *Presence) Publish(r Report, c *Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logs.withheld.takeFrom(&r)
	p.report, p.claim, p.spent = &r, c, false
	p.published.raise()
}

// Changed fires when an inbox or Link may have something new.
func (p *Presence) Changed() <-chan struct{} { return p.changed }

// Take returns the order that is addressed to the current nonce, if there is
// one, and spends that nonce. Journal the order and then call Publish: no other
// order arrives before that, and this one is sent again unless the new report
// answers it. An older coordinator sends a fencer's orders this way too.
func (p *Presence) Take() (Order, bool) { return p.take(&p.own) }

// TakeForFencer is Take for the fencer's inbox, which has a nonce of its own.
func (p *Presence) TakeForFencer() (Order, bool) { return p.take(&p.fencer) }

func (p *Presence) take(in *inbox) (Order, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := in.order
	if o != nil {
		*in, p.spent = inbox{}, true
	}
	return o, o != nil
}

// Link returns the current standing.
func (p *Presence) Link() Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.link
}

// Flushed reports whether etcd has what was last published. Changed fires when
// that becomes true.
func (p *Presence) Flushed() bool {
	want, ready, _ := p.wanted()
	p.mu.Lock()
	defer p.mu.Unlock()
	return ready && p.link.Connected && want.report == p.flushed
}

// Linger says whether Run leaves the lease to run out when it ends. The coordinator
// then has a TTL in which to read the last report, and a new agent waits that long.
func (p *Presence) Linger(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.linger = on
}

// Run holds the lease, taking it again whenever it is lost, until ctx ends.
// Then it gives the lease up, unless it is to [Presence.Linger].
func (p *Presence) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { p.answerLogRequests(ctx) })
	select {
	case <-p.published:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		err := runSession(ctx, p)
		// Together, or a Tenure that begins in between would vouch for the old session's order.
		p.update(func() {
			p.sessionsEnded, p.own, p.fencer = p.sessionsEnded+1, inbox{}, inbox{}
			p.entries.spend()
		})
		p.failed.raise()
		err = p.cause(ctx, err)
		p.update(func() { p.link = Link{Err: err} })
		pause(ctx, min(p.ttl/4, time.Second))
	}
}

func (p *Presence) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.raise()
}

// records are a host's own values as they should stand in etcd. An empty
// value is an absent key.
type records struct {
	nonce         Nonce
	report, claim string
}

// wanted returns false between Take and Publish, when the report is outdated.
func (p *Presence) wanted() (records, bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spent || p.report == nil {
		return records{}, false, nil
	}
	err := errors.Join(p.own.renew(), p.fencer.renew())
	if err != nil {
		return records{}, false, err
	}
	report := *p.report
	report.CertificateExpires, report.Renew, report.Logs = p.expires, p.renewing, p.logs.status()
	report.Nonce, report.OrderProblem = p.own.key.nonce, cmp.Or(p.own.problem, p.fencer.problem)
	if report.Fencer, err = p.entries.announce(report.Fencer); err != nil {
		return records{}, false, err
	}
	if report.Fencer != nil {
		report.Fencer = new(*report.Fencer)
		report.Fencer.Nonce = p.fencer.key.nonce
	}
	want := records{nonce: report.Nonce}
	if want.report, err = encode(reportSlot, report); err == nil && p.claim != nil {
		want.claim, err = encode(claimSlot, p.claim)
	}
	return want, err == nil, err
}

// deliver takes in one inbox key. An empty value is a deleted key.
func (p *Presence) deliver(s slot, value []byte) {
	p.update(func() {
		switch s {
		case noticeSlot:
			p.link.Ignored = ""
			if n, err := decode[notice](s, value); err == nil {
				p.link.Ignored = n.Message
			}
		case certificateSlot:
			p.certificate, _ = decode[certificate](s, value) // a bad one is none, and the Mirror replaces it
			p.answerRenewal()
		case gatesSlot:
			if g, err := decode[Gates](s, value); err == nil { // the addresses outlast the lease
				p.gateURLs = g.URLs
			}
		case entriesSlot:
			p.entries.receive(value)
		case logRequestSlot:
			p.receiveLogRequest(value)
		case orderSlot:
			p.own.receive(s, value)
		case fenceSlot:
			p.fencer.receive(s, value)
		}
	})
}
