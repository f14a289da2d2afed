package lease

import (
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Output crosses etcd only as the answer to a request, sealed to a key that the
// asker makes for it. The two have slots of their own, and disturb no order.

// answerTimeout outlasts an agent's wait for its allowance.
const answerTimeout = 10 * time.Second

var logInfo = []byte("hostlease log")

// LogStatus is in the report of an agent that answers requests for its logs.
type LogStatus struct {
	// Unstored is a step whose log is to be kept, until a [LogQuery] calls it Stored.
	Unstored StepID `json:"unstored,omitempty"`
	// Withheld names the output that the report's messages lack. A Mirror puts that back.
	Withheld string `json:"withheld,omitempty"`
}

// LogQuery asks for the logs of one tenant.
type LogQuery struct {
	Tenant Tenant `json:"tenant,omitzero"`
	// Binding is the tenant's present one, if it has one.
	Binding BindingID    `json:"binding,omitempty"`
	Have    LogPositions `json:"have,omitempty"`
	// Stored answers [LogStatus.Unstored].
	Stored StepID `json:"stored,omitempty"`
}

func (q LogQuery) covers(l Log) bool {
	return l.Tenant == q.Tenant || l.Binding != "" && l.Binding == q.Binding
}

type logRequest struct {
	Key Nonce `json:"key"`
	// Query is nil in a request for what the report withholds.
	Query *LogQuery `json:"query,omitempty"`
}

func (logRequest) validate() error { return nil }

type logAnswer struct {
	Logs     []Log    `json:"logs,omitempty"`
	Withheld withheld `json:"withheld,omitzero"`
}

func (a logAnswer) validate() (err error) {
	if len(a.Logs) > KeptLogs {
		return fmt.Errorf("it has over %d logs", KeptLogs)
	}
	for _, l := range a.Logs {
		err = errors.Join(err, l.validate())
	}
	return err
}

// sealedAnswer is a logAnswer as stored.
type sealedAnswer struct {
	Key    Nonce  `json:"key"`
	Sealed []byte `json:"sealed"`
}

func (sealedAnswer) validate() error { return nil }

// Logs asks an agent whose report has a [LogStatus] for what q lacks, oldest log
// first. While one is Incomplete, merge it and ask again.
func (m *Mirror) Logs(ctx context.Context, host string, q LogQuery) (logs []Log, _ error) {
	answer, err := m.ask(ctx, host, &q)
	for _, l := range answer.Logs {
		if q.covers(l) {
			logs = append(logs, l)
		}
	}
	return logs, err
}

func (m *Mirror) ask(ctx context.Context, host string, q *LogQuery) (logAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := m.exchange(ctx, host, q)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the agent has not answered in %s", answerTimeout)
	}
	return answer, err
}

// exchange shares one slot with other askers. A request that lost its place is
// repeated only after an answer, and keeps its key, so each answer serves somebody.
func (m *Mirror) exchange(ctx context.Context, host string, q *LogQuery) (none logAnswer, _ error) {
	ours, err := newNonceKey()
	if err != nil {
		return none, err
	}
	value, err := encode(logRequestSlot, logRequest{Key: ours.nonce, Query: q})
	if err != nil {
		return none, err
	}
	request, answer := key(host, logRequestSlot), key(host, logSlot)
	changes := m.client.Watch(ctx, key(host, ""), clientv3.WithPrefix()) // it returns once the watch stands
	for {
		put, err := m.client.Put(ctx, request, value, clientv3.WithLease(leaseID(host)))
		if err != nil {
			return none, fmt.Errorf("write to etcd: %w", err)
		}
		for displaced, ourTurn := false, false; !ourTurn; {
			batch, open := <-changes
			if !open {
				return none, errors.New("the watch on etcd ended")
			}
			for _, e := range batch.Events {
				switch k := string(e.Kv.Key); {
				case k == request && e.Kv.ModRevision > put.Header.Revision:
					displaced, ourTurn = true, ourTurn || e.Type == clientv3.EventTypeDelete
				case k == answer:
					if sealed, err := decode[sealedAnswer](logSlot, e.Kv.Value); err == nil && sealed.Key == ours.nonce {
						// Or the agent would read it back once per TTL. It goes with the lease in any case.
						_, _ = m.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(request), "=", put.Header.Revision)).
							Then(clientv3.OpDelete(request), clientv3.OpDelete(answer)).Commit()
						return ours.openAnswer(sealed.Sealed)
					}
					ourTurn = displaced
				}
			}
		}
	}
}

func (k *nonceKey) openAnswer(sealed []byte) (logAnswer, error) {
	packed, err := hpke.Open(k.private, kdf, aead, logInfo, sealed)
	if err != nil {
		return logAnswer{}, fmt.Errorf("open the agent's answer: %w", err)
	}
	return unpack[logAnswer](packed)
}
