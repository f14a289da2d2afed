package lease

import (
	"context"
	"crypto/hpke"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/time/rate"
)

// Answers take at most half of the bytes and requests that the gate allows a
// host, so that its report and its lease always get through.
const (
	answerRate, answerBurst = 16 << 10, 512 << 10
	leastAnswerCharge       = 8 << 10
	// maxPackedAnswer fits into a record once it is sealed and in base64.
	maxPackedAnswer = 46 << 10
)

// logDesk is a Presence's side of the requests for logs.
type logDesk struct {
	read           func() []Log
	failed, stored StepID
	// awaited has held up a cleaning already.
	awaited  StepID
	withheld withheld
	request  *logRequest
}

func (d *logDesk) status() *LogStatus {
	s := &LogStatus{Withheld: d.withheld.ID}
	if d.failed != d.stored {
		s.Unstored = d.failed
	}
	return s
}

// OfferLogs gives the source of the logs, and the last step that failed or was
// cancelled, if any. The next Publish asks for that one's log to be stored.
func (p *Presence) OfferLogs(read func() []Log, failed StepID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logs.read, p.logs.failed = read, failed
}

// AwaitLogsStored returns when no failure's log waits to be stored, or ctx ends. It serves one caller
// at a time. Each failure is awaited once, since a coordinator may be unable to store any.
func (p *Presence) AwaitLogsStored(ctx context.Context) {
	for {
		p.mu.Lock()
		unstored, awaited := p.logs.status().Unstored, p.logs.awaited
		if ctx.Err() != nil {
			p.logs.awaited = unstored
		}
		p.mu.Unlock()
		if unstored == "" || unstored == awaited || ctx.Err() != nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-p.logsStored:
		}
	}
}

// receiveLogRequest needs the lock. A malformed request is none.
func (p *Presence) receiveLogRequest(value []byte) {
	p.logs.request, _ = decode[logRequest](logRequestSlot, value)
	if r := p.logs.request; r != nil && r.Query != nil && r.Query.Stored != "" {
		p.logs.stored = r.Query.Stored
		p.logsStored.raise()
		p.published.raise()
	}
	p.logsAsked.raise()
}

// answerLogRequests runs beside the sessions. An answer that is lost costs only its asker's patience.
func (p *Presence) answerLogRequests(ctx context.Context) {
	allowance := rate.NewLimiter(answerRate, answerBurst)
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.logsAsked:
		}
		p.mu.Lock()
		desk := p.logs
		p.logs.request = nil
		p.mu.Unlock()
		if desk.request == nil {
			continue
		}
		if value, err := desk.answer(); err == nil && allowance.WaitN(ctx, max(len(value), leastAnswerCharge)) == nil {
			_, _ = p.asOwner(ctx, clientv3.OpPut(key(p.host, logSlot), value, clientv3.WithLease(leaseID(p.host))))
		}
	}
}

func (d logDesk) answer() (string, error) {
	to, err := d.request.Key.public()
	if err != nil {
		return "", err
	}
	packed, err := d.packAnswer()
	if err != nil {
		return "", err
	}
	sealed, err := hpke.Seal(to, kdf, aead, logInfo, packed)
	if err != nil {
		return "", err
	}
	return encode(logSlot, sealedAnswer{Key: d.request.Key, Sealed: sealed})
}

// packAnswer gives as much output as fits once it is compressed.
func (d logDesk) packAnswer() ([]byte, error) {
	q := d.request.Query
	if q == nil || d.read == nil {
		return pack(logAnswer{Withheld: d.withheld})
	}
	var news []Log
	for _, l := range d.read() {
		if q.covers(l) {
			news = append(news, l.Since(q.Have))
		}
	}
	for room := StepLogBytes; ; room /= 2 {
		if packed, err := pack(logAnswer{Logs: page(news, room)}); err != nil || len(packed) <= maxPackedAnswer || room == 0 {
			return packed, err
		}
	}
}
