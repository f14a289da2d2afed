package join

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

// roundPause is the least time between two writes of one token.
const roundPause = 100 * time.Millisecond

// change is given a token and the revocations, both read after it was asked
// for. It may be called again, and must leave the record alone if it fails.
type change func(*record, pki.Revocations) error

// ledger gathers the changes to each token, so that many joins share one read and one write.
type ledger struct {
	Tokens

	mu sync.Mutex
	// waiting has a key for each token whose rounds run.
	waiting map[string][]entry
}

type entry struct {
	change change
	done   chan error
}

// apply returns once the change is stored.
func (l *ledger) apply(ctx context.Context, id string, c change) error {
	e := entry{c, make(chan error, 1)}
	l.mu.Lock()
	if _, running := l.waiting[id]; !running {
		go l.run(id)
	}
	l.waiting[id] = append(l.waiting[id], e)
	l.mu.Unlock()
	select {
	case err := <-e.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *ledger) run(id string) {
	for batch := l.take(id); len(batch) > 0; batch = l.take(id) {
		l.round(id, batch)
		time.Sleep(roundPause)
	}
}

func (l *ledger) take(id string) []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.waiting[id]
	if l.waiting[id] = nil; len(batch) == 0 {
		delete(l.waiting, id)
	}
	return batch
}

func (l *ledger) round(id string, batch []entry) {
	ctx, cancel := context.WithTimeout(context.Background(), lease.JoinTimeout)
	defer cancel()
	// The gate's own copy may not yet have a retirement that has just ended.
	loadCA := sync.OnceValues(func() (pki.Stored, error) { return pki.Load(ctx, l.Client, l.Namespace, nil) })
	results := make([]error, len(batch))
	err := l.edit(ctx, id, func(r *record) error {
		ca, err := loadCA()
		for i := 0; err == nil && i < len(batch); i++ {
			results[i] = batch[i].change(r, ca.Revoked)
		}
		return err
	})
	if store.Absent(err) {
		err = unknownToken(id)
	}
	for i, e := range batch {
		e.done <- cmp.Or(err, results[i])
	}
}
