package lease

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestEntriesAreSealedAndApplyOnce(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "older")
	change := EntryChange{Put: []Entry{{Host: "other", Revision: "1", Password: "swordfish"}}}
	if r.mirror.SendEntries(t.Context(), "h", r.seen("h", "older"), change) == nil {
		t.Error("entries were sent to an agent that takes none")
	}
	p.OfferEntries("i")
	p.Publish(idle("offers"), scripts)
	r.must(r.mirror.SendEntries(t.Context(), "h", r.seen("h", "offers"), change))
	r.wait("the change to show", func() bool { return r.mirror.Agent("h").EntriesWaiting })
	stored := r.stored(key("h", entriesSlot)).Kvs[0].Value
	record, err := decode[sealedEntries](entriesSlot, stored)
	if r.must(err); strings.Contains(string(stored)+string(record.Sealed)+fmt.Sprintf("%+v", change), "swordfish") {
		t.Error("the password can be read")
	}
	var got EntryChange
	r.wait("the change", func() bool { got, err = p.TakeEntries(); return !got.Empty() || err != nil })
	if !reflect.DeepEqual(got, change) {
		t.Errorf("took %+v, %v", got, err)
	}
	p.Publish(idle("took"), scripts)
	if r.seen("h", "took").EntriesWaiting {
		t.Error("the spent change still shows")
	}
	p.deliver(entriesSlot, stored) // as from a snapshot
	if got, err := p.TakeEntries(); !got.Empty() || err != nil {
		t.Errorf("took a spent change again: %+v, %v", got, err)
	}

	r.must(r.mirror.SendEntries(t.Context(), "h", r.seen("h", "took"), change))
	r.wait("the next change to arrive", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.entries.waiting != nil
	})
	p.OfferEntries("")
	if got, _ := p.TakeEntries(); !got.Empty() {
		t.Error("a change was opened after the offer had ended")
	}
}

func TestEveryBatchOfEntriesFits(t *testing.T) {
	k, err := newNonceKey()
	if err != nil {
		t.Fatal(err)
	}
	random, name := rand.New(rand.NewPCG(1, 2)), strings.Repeat("h", 253)
	text := func(limit int) string { return strings.Repeat("<", min(limit, random.IntN(2*limit))) } // six bytes each in JSON
	var c EntryChange
	for range MaxTargets {
		ca := base64.StdEncoding.EncodeToString([]byte(text(MaxCABytes * 3 / 4)))
		c.Drop = append(c.Drop, name)
		c.Put = append(c.Put, Entry{Host: name, Revision: "1", Address: text(512), Username: text(MaxLoginBytes), Password: text(MaxLoginBytes), CA: ca})
	}
	for !c.Empty() {
		batch := c.Batch()
		sealed, err := sealEntries(k.nonce, batch)
		if err == nil {
			_, err = encode(entriesSlot, sealed)
		}
		if got, _ := k.openEntries(sealed); err != nil || batch.Empty() || !reflect.DeepEqual(got, batch) {
			t.Fatalf("with %d entries left, a batch of %d: %v", len(c.Put), len(batch.Put), err)
		}
		c = EntryChange{Put: c.Put[len(batch.Put):]}
	}
}
