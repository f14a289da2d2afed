package lease

import (
	"context"
	"crypto/hpke"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// The coordinator keeps a fencer's list up to date by changes. Each is sealed to a
// key that is spent with it, so it applies once, and only to the list that it was made for.

// The limits of an Entry. One that keeps to them fits into a change.
const (
	MaxLoginBytes = 1024
	MaxCABytes    = 16 << 10
)

// maxChangeBytes leaves room for the seal and its encoding.
const maxChangeBytes = maxReportBytes*3/4 - 1024

var entriesInfo = []byte("hostlease fence entries")

// Entry is one of a fence list that the coordinator gives. One with no address
// only lets the fencer answer for an open attempt.
type Entry struct {
	Host string `json:"host"`
	// Revision changes whenever the rest does. It is public, so no password goes into it.
	Revision           string `json:"revision"`
	Address            string `json:"address,omitempty"`
	Username           string `json:"username,omitempty"`
	Password           string `json:"password,omitempty"`
	CA                 string `json:"ca,omitempty"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
}

// String keeps the password out of logs and errors.
func (e Entry) String() string { return e.Host + "@" + e.Revision }

// EntryChange takes entries back, and then adds or replaces others.
type EntryChange struct {
	Drop []string `json:"drop,omitempty"`
	Put  []Entry  `json:"put,omitempty"`
}

// Empty says that nothing changes.
func (c EntryChange) Empty() bool { return len(c.Drop)+len(c.Put) == 0 }

// Batch returns as much of the change as one record holds.
func (c EntryChange) Batch() EntryChange {
	batch := EntryChange{Drop: c.Drop}
	for i := range c.Put {
		more := EntryChange{Drop: c.Drop, Put: c.Put[:i+1]}
		if len(more.plain()) > maxChangeBytes {
			break
		}
		batch = more
	}
	return batch
}

func (c EntryChange) plain() []byte {
	text, _ := json.Marshal(c) // strings always encode
	return text
}

// sealedEntries is an EntryChange as stored.
type sealedEntries struct {
	Key    Nonce  `json:"key"`
	Sealed []byte `json:"sealed"`
}

func (s sealedEntries) validate() error { return required(s.Key, "key") }

func sealEntries(to Nonce, c EntryChange) (sealedEntries, error) {
	public, err := to.public()
	if err != nil {
		return sealedEntries{}, fmt.Errorf("read the fencer's key: %w", err)
	}
	sealed, err := hpke.Seal(public, kdf, aead, entriesInfo, c.plain())
	return sealedEntries{Key: to, Sealed: sealed}, err
}

// openEntries quotes nothing of what it has opened.
func (k *nonceKey) openEntries(s sealedEntries) (c EntryChange, _ error) {
	text, err := hpke.Open(k.private, kdf, aead, entriesInfo, s.Sealed)
	if err != nil {
		return c, fmt.Errorf("open the fence entries: %w", err)
	}
	if json.Unmarshal(text, &c) != nil || slices.ContainsFunc(c.Put, func(e Entry) bool { return e.Host == "" || e.Revision == "" }) {
		return EntryChange{}, errors.New("the fence entries are malformed")
	}
	return c, nil
}

// entryDesk is the agent's side.
type entryDesk struct {
	// instance is the fencer's, and empty while the agent takes no entries.
	instance string
	key      *nonceKey
	// waiting is addressed to key, and stays sealed until it is taken.
	waiting *sealedEntries
}

func (d *entryDesk) spend() { d.key, d.waiting = nil, nil }

func (d *entryDesk) receive(value []byte) {
	d.waiting = nil
	if s, err := decode[sealedEntries](entriesSlot, value); err == nil && d.key != nil && s.Key == d.key.nonce {
		d.waiting = s
	}
}

// announce returns the Fencer to report, which an agent with no list then has too.
func (d *entryDesk) announce(f *Fencer) (_ *Fencer, err error) {
	if d.instance == "" {
		return f, nil
	}
	if d.key == nil {
		if d.key, err = newNonceKey(); err != nil {
			return nil, err
		}
	}
	shown := Fencer{Instance: d.instance}
	if f != nil {
		shown = *f
	}
	shown.EntryKey = d.key.nonce
	return &shown, nil
}

// OfferEntries says, from the next Publish on, that the fencer of this instance
// takes entries. An empty instance takes that back, and what waits is never opened.
func (p *Presence) OfferEntries(instance string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries.instance != instance {
		p.entries = entryDesk{instance: instance}
	}
}

// TakeEntries returns the change that waits, or an empty one. Apply it, and then call Publish.
func (p *Presence) TakeEntries() (EntryChange, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.entries
	if d.waiting == nil {
		return EntryChange{}, nil
	}
	p.entries.spend()
	p.spent = true
	return d.key.openEntries(*d.waiting)
}

// TakesEntries is false for an older agent, and for one on a system that a team has had.
func (r *Report) TakesEntries() bool { return r != nil && r.Fencer != nil && r.Fencer.EntryKey != "" }

// SendEntries writes a [EntryChange.Batch] for the agent as it was seen. As with
// [Mirror.Send], read the Agent first, and then the facts uncached.
func (m *Mirror) SendEntries(ctx context.Context, host string, seen Agent, c EntryChange) error {
	if !seen.Report.TakesEntries() {
		return errors.New("the agent takes no fence entries")
	}
	sealed, err := sealEntries(seen.Report.Fencer.EntryKey, c)
	if err != nil {
		return err
	}
	return m.put(ctx, host, seen, entriesSlot, sealed)
}
