package lease

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

var (
	fenceOff    = FenceOrder{Request: "r", Target: "other", Action: ActionOff}
	deprovision = DeprovisionOrder{Binding: "b"}
)

func fencing(message string) Report {
	r := idle(message)
	r.Fencer = &Fencer{Instance: "i"}
	return r
}

func (r *rig) joinAsFencer() (*Presence, Agent) {
	p, _ := r.join("h", "idle")
	p.Publish(fencing("fencer"), scripts)
	return p, r.seen("h", "fencer")
}

func (r *rig) takenForFencer(p *Presence) (o Order) {
	r.Helper()
	r.wait("an order for the fencer", func() (ok bool) { o, ok = p.TakeForFencer(); return ok })
	return o
}

func TestOneInboxNeitherBlocksNorOutdatesTheOther(t *testing.T) {
	r := newRig(t)
	p, seen := r.joinAsFencer()
	r.must(r.mirror.Send(t.Context(), "h", seen, deprovision))
	r.wait("the host's order to show", func() bool { return r.mirror.Agent("h").Order != nil })
	if r.mirror.Agent("h").FencerBusy() {
		t.Error("the host's own order leaves no room for a fencer's")
	}
	r.must(r.mirror.Send(t.Context(), "h", seen, fenceOff))
	if o := r.takenForFencer(p); o != fenceOff {
		t.Errorf("the fencer took %+v", o)
	}
	p.Publish(fencing("fenced"), scripts)
	if seen = r.seen("h", "fenced"); seen.Order != deprovision || seen.FencerBusy() {
		t.Errorf("after the fencer took its order: %+v", seen)
	}

	withdraw := WithdrawOrder{Request: "r", Target: "other"}
	r.must(r.mirror.Send(t.Context(), "h", seen, withdraw))
	r.taken(p)
	p.Publish(fencing("released"), scripts)
	if seen = r.seen("h", "released"); seen.Order != nil || !seen.FencerBusy() {
		t.Errorf("after the host took its order: %+v", seen)
	}
	if o := r.takenForFencer(p); o != withdraw {
		t.Errorf("the fencer took %+v", o)
	}
}

// Rule 2, for the fencer's inbox.
func TestAFencersNonceEndsWithItsOrderAndItsLease(t *testing.T) {
	r := newRig(t)
	p, seen := r.joinAsFencer()
	r.must(r.mirror.Send(t.Context(), "h", seen, fenceOff))
	replay := string(r.stored(key("h", fenceSlot)).Kvs[0].Value)
	r.takenForFencer(p)
	p.Publish(fencing("after"), scripts)
	after := r.seen("h", "after")

	r.put(key("h", fenceSlot), replay)
	r.must(r.mirror.Ignore(t.Context(), "h", after, "marker"))
	r.wait("the marker", func() bool { return p.Link().Ignored == "marker" })
	if o, ok := p.TakeForFencer(); ok || r.mirror.Agent("h").FencerBusy() {
		t.Errorf("the replay is pending, or the agent took %+v again", o)
	}
	r.revoke("h")
	r.wait("another nonce", func() bool {
		nonce := r.mirror.Agent("h").Report.fencerNonce()
		return nonce != "" && nonce != after.Report.Fencer.Nonce
	})
}

// Rule 12.
func TestReadBackCoversTheFencersInbox(t *testing.T) {
	if (expected{}).holds(map[slot]string{fenceSlot: "an order that the watch missed"}, 0) {
		t.Error("the session is content")
	}
}

func TestAnAgentOnlyReadsItsFencersInbox(t *testing.T) {
	k := []byte(key("h", fenceSlot))
	if err := Allow("h", &pb.RangeRequest{Key: k}); err != nil {
		t.Error(err)
	}
	for _, err := range []error{Allow("h", &pb.PutRequest{Key: k, Lease: int64(leaseID("h"))}), Allow("other", &pb.RangeRequest{Key: k})} {
		if !errors.Is(err, errOthersKey) {
			t.Errorf("got %v", err)
		}
	}
}

// A released agent has no second nonce, and a released coordinator sees none.
func TestAReleasedFencerSharesItsHostsInbox(t *testing.T) {
	r := newRig(t)
	p, seen := r.joinAsFencer()
	seen.Report = &Report{Nonce: seen.Report.Nonce, Fencer: &Fencer{Instance: "i"}}
	if seen.Order = deprovision; !seen.FencerBusy() {
		t.Error("a fencer's order would replace the host's own")
	}
	r.must(r.mirror.Send(t.Context(), "h", seen, fenceOff))
	r.wait("the order to show", func() bool { return r.mirror.Agent("h").FencerBusy() })
	if own := r.mirror.Agent("h").Order; own != nil {
		t.Errorf("%+v shows as the host's own", own)
	}
	if o := r.taken(p); o != fenceOff {
		t.Errorf("the agent took %+v", o)
	}
}

func TestOnlyAKnownVerbIsSent(t *testing.T) {
	released, current := &Report{}, within(&Report{Verbs: Verbs()}, boundsToTry[len(boundsToTry)-1])
	for _, v := range Verbs() {
		if released.Knows(v) != !slices.Contains([]Verb{CleanKeeping, Challenge, Shutdown, SetBIOS, Erase, FenceInstall, FenceEject}, v) || !current.Knows(v) {
			t.Errorf("%s: a released agent knows it: %t; this one, in its shortest report: %t", v, released.Knows(v), current.Knows(v))
		}
	}
	err := (&Mirror{}).Send(t.Context(), "h", Agent{Report: released}, CleanOrder{KeepFor: "p"})
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

// Read as its plainer sibling, such an order would wipe data or run in place.
func TestAnOrderThatLacksWhatItsVerbNeedsIsRefused(t *testing.T) {
	for _, record := range []string{
		`null`, `{}`, `{"verb":"dance"}`, `{"verb":"adopt"}`, `{"verb":"provision","binding":"b"}`,
		`{"verb":"reinstall","binding":"b","sealed":"AQ=="}`, `{"verb":"provision","binding":"b","sealed":"AQ==","sealedImage":"AQ=="}`,
		`{"verb":"deprovisionKeeping","binding":"b"}`, `{"verb":"cleanKeeping","request":"r","expires":"2030-01-02T03:04:05Z"}`,
		`{"verb":"powerOff","request":"r"}`, `{"verb":"fenceOff","request":"r"}`, `{"verb":"withdraw","target":"h"}`,
	} {
		if o, err := decode[sealedOrder](orderSlot, []byte(`{"version":1,"record":`+record+`}`)); err == nil {
			t.Errorf("%s was read as %+v", record, o)
		}
	}
}

func TestTheMirrorShowsAnOrderOnceItIsSent(t *testing.T) {
	r := newRig(t)
	r.join("h", "idle")
	seen := r.seen("h", "idle")
	for i := range 300 {
		o := DeprovisionOrder{Binding: BindingID(fmt.Sprint(i))}
		began := time.Now()
		r.must(r.mirror.Send(t.Context(), "h", seen, o))
		if shown := r.mirror.Agent("h").Order; shown != o && time.Since(began) < r.mirror.timeout()/8 {
			t.Fatalf("after %+v was sent, the Mirror shows %+v", o, shown)
		}
	}
}
