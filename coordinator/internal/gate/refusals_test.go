package gate

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

func TestRefusalsHaveTheirCauseAndAreBounded(t *testing.T) {
	r, other := newRig(t), must(pki.New(""))
	r.join(r.enroll("connected"), "connected")
	r.revoke(pki.Revocations{Hosts: map[string]pki.Generation{"revoked": 1}})
	key := func(ca *pki.Authority, host, enrolment string, lifetime time.Duration) *clientv3.Client {
		return r.dial(must(ca.IssueHost(pki.Identity{Host: host, Enrolment: enrolment}, lifetime)))
	}
	wary := func(host string) *clientv3.Client {
		config := &tls.Config{RootCAs: other.Pool()}
		lease.NameInHello(config, host)
		client := must(lease.Dial([]string{r.url}, config))
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	want := map[string]lease.Cause{
		"revoked": lease.KeyRevoked, "superseded": lease.KeySuperseded, "expired": lease.KeyExpired, "foreign": lease.KeyOfOtherCA, "wary": lease.GateUntrusted,
	}
	for host := range want {
		r.setEnrolment(host, "1")
	}
	var clients []*clientv3.Client
	for i := range 3 {
		absent := fmt.Sprint("absent-", i)
		clients = append(clients, key(other, absent, "1", time.Hour), wary(absent+"\x1b"), key(other, "connected", "1", time.Hour), wary("connected"),
			key(r.ca, "revoked", "1", time.Hour), key(r.ca, "superseded", "2", time.Hour), key(r.ca, "expired", "1", time.Nanosecond), key(other, "foreign", "1", time.Hour), wary("wary"))
	}
	for host, cause := range want {
		var got []lease.Knock
		r.wait("the refusal of "+host, func() bool {
			for _, client := range clients {
				_ = lease.Check(t.Context(), client, host)
			}
			got = r.mirror.Refusals(host)
			return len(got) > 0
		})
		if !slices.Equal(got, []lease.Knock{{Host: host, Cause: cause, Address: "127.0.0.1"}}) || len(r.mirror.Knocks(host)) > 0 {
			t.Errorf("%s: got %+v, want one of cause %s", host, got, cause)
		}
	}
	r.gate.knocks.mu.Lock()
	defer r.gate.knocks.mu.Unlock()
	for host, kept := range r.gate.knocks.byHost {
		if want[host] == "" || len(kept) > 1 {
			t.Errorf("%d knocks are kept for %q", len(kept), host)
		}
	}
}

func TestOnlyAnApprovalAnswersANewBoard(t *testing.T) {
	r, board := newRig(t), lease.Server{UUID: "new"}
	r.setEnrolment("a", "1")
	pair := must(r.ca.IssueHost(pki.Identity{Host: "a", Enrolment: "1"}, time.Hour))
	config := &tls.Config{RootCAs: r.ca.Pool(), Certificates: []tls.Certificate{must(tls.X509KeyPair(pair.Certificate, pair.Key))}}
	asking := lease.AsNewBoard(t.Context(), board, "")
	for range 2 * maxConnections {
		if a := <-lease.Survey(asking, []string{r.url}, config, "a"); a.BoardApproved || a.Err == nil {
			t.Fatalf("before the approval: %+v", a)
		}
	}
	r.board.Store(&board)
	if a := <-lease.Survey(asking, []string{r.url}, config, "a"); !a.BoardApproved {
		t.Errorf("after the approval: %+v", a)
	}
	// An older gate answers the question as this one does a plain check.
	if a := <-lease.Survey(t.Context(), []string{r.url}, config, "a"); a.BoardApproved || a.Err != nil {
		t.Errorf("a plain check: %+v", a)
	}
}

// A released agent sends no introduction.
func TestOlderAgentOnAReplacedBoardGivesTheNameBack(t *testing.T) {
	r := newRig(t)
	r.board.Store(&lease.Server{UUID: "new"})
	for uuid, wantKeys := range map[string]int64{"old": 0, "new": 2} {
		client, prefix := r.enroll(uuid), "/hostlease/hosts/"+uuid+"/"
		id := clientv3.LeaseID(leaseOf(uuid))
		must(clientv3.RetryLeaseClient(client).LeaseGrant(t.Context(), &pb.LeaseGrantRequest{ID: int64(id), TTL: 60}))
		must(client.Put(t.Context(), prefix+"owner", "i", clientv3.WithLease(id)))
		report := `{"version":1,"record":{"nonce":"n","journal":"j","state":"idle","server":{"uuid":"` + uuid + `"}}}`
		_, err := client.Txn(t.Context()).If(clientv3.Compare(clientv3.Value(prefix+"owner"), "=", "i")).Then(clientv3.OpPut(prefix+"report", report, clientv3.WithLease(id))).Commit()
		left := must(r.direct.Get(t.Context(), prefix+"owner")).Count + must(r.direct.Get(t.Context(), prefix+"report")).Count
		if left != wantKeys || (err == nil) != (wantKeys > 0) {
			t.Errorf("the %s board got %v, and has %d keys", uuid, err, left)
		}
	}
}

// leaseOf is a host's one lease, as released agents derive it.
func leaseOf(host string) uint64 {
	sum := sha256.Sum256([]byte("/hostlease/hosts/" + host + "/owner"))
	return binary.BigEndian.Uint64(sum[:])>>1 | 1
}

func TestRefusalIsForgottenOnceTheAgentGetsIn(t *testing.T) {
	r := newRig(t)
	if err := lease.WriteKnocks(t.Context(), r.direct, time.Hour, []lease.Knock{{Host: "a", Cause: lease.KeyExpired}}); err != nil {
		t.Fatal(err)
	}
	r.wait("the refusal", func() bool { return len(r.mirror.Refusals("a")) == 1 })
	r.join(r.enroll("a"), "a")
	if left := r.mirror.Refusals("a"); len(left) > 0 {
		t.Errorf("%+v is still shown", left)
	}
}
