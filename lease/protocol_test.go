package lease

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
)

func TestClaimsLineUp(t *testing.T) {
	r := newRig(t)
	first, _ := r.join("first", "hello")
	r.seen("first", "hello")
	_, leave := r.join("second", "hello")
	second := r.seen("second", "hello")

	first.Publish(idle("news"), scripts)
	if a := r.seen("first", "news"); a.Place >= second.Place {
		t.Error("a new report cost the claim its place")
	}
	first.Publish(idle("out"), nil)
	if r.seen("first", "out").Claim != nil {
		t.Error("a withdrawn claim still stands")
	}
	first.Publish(idle("back"), scripts)
	if a := r.seen("first", "back"); a.Place <= second.Place {
		t.Error("a new claim jumped the line")
	}
	leave()
	r.wait("the second host's records to go", func() bool { return r.mirror.Agent("second") == Agent{} })
}

func TestALingeringReportOutlastsItsAgent(t *testing.T) {
	r := newRig(t)
	p, leave := r.join("h", "rebooting")
	r.seen("h", "rebooting")
	p.Linger(true)
	leave()
	if len(r.stored(key("h", reportSlot)).Kvs) == 0 {
		t.Error("the report went with the agent")
	}
	r.wait("the lease to run out", func() bool { return r.mirror.Agent("h") == Agent{} })
}

// Rule 2: a paused coordinator or a restored snapshot replays an old order.
func TestReplayedOrderIsIgnored(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "before")
	r.must(r.mirror.Send(t.Context(), "h", r.seen("h", "before"), DeprovisionOrder{Binding: "old"}))
	replay := string(r.stored(key("h", orderSlot)).Kvs[0].Value)
	r.taken(p)
	p.Publish(idle("after"), scripts)
	after := r.seen("h", "after")

	r.put(key("h", orderSlot), replay)
	// The notice comes through the same watch, so the replay has arrived by then.
	r.must(r.mirror.Ignore(t.Context(), "h", after, "marker"))
	r.wait("the marker", func() bool { return p.Link().Ignored == "marker" })
	if o, ok := p.Take(); ok {
		t.Errorf("the agent took %+v again", o)
	}
	if a := r.mirror.Agent("h"); a.Order != nil {
		t.Errorf("the mirror shows the replay as pending: %+v", a.Order)
	}
}

// Rule 10.
func TestSecondAgentWaits(t *testing.T) {
	r := newRig(t)
	first, leave := r.join("h", "first")
	nonce := r.seen("h", "first").Report.Nonce
	second, _ := r.join("h", "second")
	r.wait("the second agent to try", func() bool { return second.Link() != Link{} })
	if link := second.Link(); !errors.Is(link.Err, ErrNameTaken) {
		t.Fatalf("the second agent's link is %+v, want it to wait", link)
	}
	first.Publish(idle("still first"), scripts)
	if r.seen("h", "still first").Report.Nonce != nonce {
		t.Error("the first agent lost its session")
	}
	leave()
	r.seen("h", "second")
}

// Rule 11, at the size limit.
func TestBootstrapDataIsSealed(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "idle")
	secret := bytes.Repeat([]byte("CAKEY!"), MaxBootstrapBytes/6+1)[:MaxBootstrapBytes]
	seen := r.seen("h", "idle")
	if err := r.mirror.Send(t.Context(), "h", seen, ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Bootstrap: append(secret, 0)}); err == nil {
		t.Error("data over the limit was sent")
	}
	r.must(r.mirror.Send(t.Context(), "h", seen, ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Format: Script, Bootstrap: secret}))
	if !bytes.Equal(r.taken(p).(ProvisionOrder).Bootstrap, secret) {
		t.Error("the agent got other data")
	}
	value := string(r.stored(key("h", orderSlot)).Kvs[0].Value)
	if strings.Contains(value, "CAKEY!") || strings.Contains(value, base64.StdEncoding.EncodeToString(secret[:12])) {
		t.Error("etcd holds the bootstrap data in the clear")
	}
	p.Publish(idle("taken"), nil)
	r.seen("h", "taken")
	if len(r.stored(key("h", orderSlot)).Kvs) > 0 {
		t.Error("the taken order is still in etcd")
	}
}

func TestBadRecordStopsNoOtherHost(t *testing.T) {
	r := newRig(t)
	bad := map[string]struct{ value, want string }{
		"garbage": {"{", "malformed"},
		"newer":   {`{"version":2,"record":[]}`, "version 2"},
		"unknown": {`{"version":1,"record":{"nonce":"n","journal":"j","state":"dancing"}}`, "dancing"},
		"huge":    {strings.Repeat(" ", maxReportBytes+1), "limit"},
	}
	for host, tc := range bad {
		r.put(key(host, reportSlot), tc.value)
	}
	r.put(hostsPrefix+"no-slot", "x")
	p, _ := r.join("good", "hello")
	r.seen("good", "hello")
	for host, tc := range bad {
		if a := r.mirror.Agent(host); a.Report != nil || a.Problem == nil || !strings.Contains(a.Problem.Error(), tc.want) {
			t.Errorf("%s: got %+v, want a problem with %q", host, a, tc.want)
		}
	}

	r.put(key("good", orderSlot), `{"version":9}`)
	r.wait("the agent to report the order", func() bool { return strings.Contains(r.mirror.Agent("good").Report.OrderProblem, "version 9") })
	if _, ok := p.Take(); ok {
		t.Error("an unreadable order was taken")
	}
}
