package gate

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

const (
	mine, theirs = "/hostlease/hosts/a/", "/hostlease/hosts/a-b/"
	maxValue     = 64 << 10
)

// call makes any RPC with the given requests, and returns the code that ends it
// or, if every request is answered, OK.
func call(ctx context.Context, client *clientv3.Client, method string, requests ...proto.Message) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.ActiveConnection().NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	for _, request := range requests {
		if err == nil {
			_ = stream.SendMsg(request) // RecvMsg has the error
			err = stream.RecvMsg(&emptypb.Empty{})
		}
	}
	return status.Code(err)
}

func watch(key, end string) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key), RangeEnd: []byte(end)}}}
}

func TestEveryRPCIsRefusedOnAnotherHostsRecords(t *testing.T) {
	r := newRig(t)
	client := r.enroll("a")
	_, own := r.join(client, "a")
	_, other := r.join(r.enroll("a-b"), "a-b")
	before := fmt.Sprint(must(r.direct.Get(t.Context(), "/hostlease/hosts/", clientv3.WithPrefix())).Kvs)

	get := func(key, end string) *pb.RangeRequest {
		return &pb.RangeRequest{Key: []byte(key), RangeEnd: []byte(end)}
	}
	put := func(key string, lease int64) *pb.PutRequest {
		return &pb.PutRequest{Key: []byte(key), Value: []byte("x"), Lease: lease}
	}
	putOp := []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: put(theirs+"report", other)}}}
	tries := map[string][]proto.Message{
		pb.KV_Range_FullMethodName: {get(theirs+"report", ""), get(mine, "\x00"), get("/hostlease/hosts/a", "/hostlease/hosts/b"), get("/hostlease/probe", "")},
		pb.KV_Put_FullMethodName: {
			put(theirs+"report", other), put(theirs+"report", own), put(mine+"report", other), put(mine+"report", 0),
			put(mine+"inbox/order", own), put(mine+"more", own), put(mine+"../a-b/report", own),
			&pb.PutRequest{Key: []byte(mine + "report"), Lease: own, Value: make([]byte, maxValue+1)},
		},
		pb.KV_DeleteRange_FullMethodName: {
			&pb.DeleteRangeRequest{Key: []byte(theirs + "claim")}, &pb.DeleteRangeRequest{Key: []byte(mine + "claim"), RangeEnd: []byte{0}},
		},
		pb.KV_Txn_FullMethodName: {
			&pb.TxnRequest{Success: putOp}, &pb.TxnRequest{Failure: putOp},
			&pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte(theirs + "owner")}}},
			&pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte(mine + "owner"), RangeEnd: []byte{0}}}},
			&pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: get(theirs+"report", "")}}}},
			&pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{}}}}},
		},
		pb.Watch_Watch_FullMethodName:          {watch(theirs+"report", ""), watch(mine, "\x00")},
		pb.Lease_LeaseGrant_FullMethodName:     {&pb.LeaseGrantRequest{ID: other, TTL: 5}, &pb.LeaseGrantRequest{TTL: 5}, &pb.LeaseGrantRequest{ID: own, TTL: 86400}},
		pb.Lease_LeaseRevoke_FullMethodName:    {&pb.LeaseRevokeRequest{ID: other}},
		pb.Lease_LeaseKeepAlive_FullMethodName: {&pb.LeaseKeepAliveRequest{ID: other}},
	}
	// Every other RPC that etcd defines is refused whatever it asks.
	services := pb.File_rpc_proto.Services()
	for i := range services.Len() {
		for j := range services.Get(i).Methods().Len() {
			if name := fmt.Sprintf("/%s/%s", services.Get(i).FullName(), services.Get(i).Methods().Get(j).Name()); tries[name] == nil {
				tries[name] = []proto.Message{&emptypb.Empty{}}
			}
		}
	}
	if len(tries) < 40 {
		t.Fatalf("only %d RPCs were found", len(tries))
	}
	for method, requests := range tries {
		for _, request := range requests {
			if got := call(t.Context(), client, method, request); got != codes.PermissionDenied {
				t.Errorf("%s %.200v: got %s", method, request, got)
			}
		}
	}
	if got := call(t.Context(), client, pb.Watch_Watch_FullMethodName, watch(mine+"report", ""), watch(theirs+"report", "")); got != codes.PermissionDenied {
		t.Errorf("a second watch on an allowed stream: got %s", got)
	}
	if after := fmt.Sprint(must(r.direct.Get(t.Context(), "/hostlease/hosts/", clientv3.WithPrefix())).Kvs); after != before {
		t.Errorf("the records changed from\n%s\nto\n%s", before, after)
	}
}

func TestOneHostCannotStallTheOthers(t *testing.T) {
	r := newRig(t)
	quiet, _ := r.join(r.enroll("quiet"), "quiet")
	client := r.enroll("a")
	_, own := r.join(client, "a")

	var watches []proto.Message
	for range 300 {
		watches = append(watches, watch(mine+"owner", ""))
	}
	if got := call(t.Context(), client, pb.Watch_Watch_FullMethodName, watches...); got != codes.ResourceExhausted {
		t.Errorf("hundreds of watches: got %s", got)
	}
	flood := func(what string, limit int, send func() codes.Code) {
		for range limit {
			if send() == codes.ResourceExhausted {
				return
			}
		}
		t.Errorf("%d %s were let through", limit, what)
	}
	flood("streams", 2*maxStreams, func() codes.Code {
		stream := must(pb.NewWatchClient(client.ActiveConnection()).Watch(t.Context()))
		_ = stream.Send(watch(mine+"owner", "")) // Recv has the error
		_, err := stream.Recv()
		return status.Code(err)
	})
	flood("large writes", 200, func() codes.Code {
		return call(t.Context(), client, pb.KV_Put_FullMethodName, &pb.PutRequest{Key: []byte(mine + "claim"), Lease: own, Value: make([]byte, maxValue)})
	})
	flood("reads", 5000, func() codes.Code {
		return call(t.Context(), client, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte(mine + "owner")})
	})
	r.say(quiet, "quiet", "still heard")
}

func TestRefusedCertificates(t *testing.T) {
	r := newRig(t)
	r.setEnrolment("a", "2")
	r.setEnrolment("c", "")
	r.setEnrolment("d", "2")
	r.revoke(pki.Revocations{Hosts: map[string]pki.Generation{"d": 1}})
	id := pki.Identity{Host: "a", Enrolment: "2"}
	for name, tc := range map[string]struct {
		pair pki.Pair
		want string
	}{
		"valid":                     {must(r.ca.IssueHost(id, time.Hour)), ""},
		"of an earlier Host":        {must(r.ca.IssueHost(pki.Identity{Host: "a", Enrolment: "1"}, time.Hour)), "revoked"},
		"of a Host that is absent":  {must(r.ca.IssueHost(pki.Identity{Host: "b", Enrolment: "2"}, time.Hour)), "no Host b in namespace fleet; apply it, and run 'hostlease-coordinator host approve b"},
		"of a Host that names none": {must(r.ca.IssueHost(pki.Identity{Host: "c", Enrolment: "2"}, time.Hour)), "pending approval"},
		"revoked, though named":     {must(r.ca.IssueHost(pki.Identity{Host: "d", Enrolment: "2"}, time.Hour)), "revoked for good"},
		"after a revoked one":       {must(r.ca.IssueHost(pki.Identity{Host: "d", Enrolment: "3.1"}, time.Hour)), "pending approval"},
		"expired":                   {must(r.ca.IssueHost(id, time.Nanosecond)), "has expired"},
		// TLS 1.3 tells a client only after the handshake, and the close may win.
		"foreign": {must(must(pki.New("")).IssueHost(id, time.Hour)), "error"},
	} {
		var got string
		if err := lease.Check(t.Context(), r.dial(tc.pair), "a"); err != nil {
			got = "error: " + err.Error()
		}
		if !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestOpenStreamsEnd(t *testing.T) {
	id := pki.Identity{Host: "a", Enrolment: "1"}
	for name, tc := range map[string]struct {
		lifetime time.Duration
		change   func(*rig)
	}{
		"when the Host names no enrolment": {time.Hour, func(r *rig) { r.setEnrolment("a", "") }},
		"when the enrolment is revoked":    {time.Hour, func(r *rig) { r.revoke(pki.Revocations{Hosts: map[string]pki.Generation{"a": 1}}) }},
		"with the certificate":             {6 * time.Second, func(*rig) {}},
		"with the CA": {time.Hour, func(r *rig) {
			r.trust.Store(&pki.Trust{Authority: must(pki.New(""))})
			r.gate.RecheckAll()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.setEnrolment(id.Host, id.Enrolment)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			stream := must(pb.NewWatchClient(r.dial(must(r.ca.IssueHost(id, tc.lifetime))).ActiveConnection()).Watch(ctx))
			_ = stream.Send(watch(mine+"inbox/order", "")) // Recv has the error
			must(stream.Recv())
			tc.change(r)
			if _, err := stream.Recv(); err == nil || ctx.Err() != nil {
				t.Error("the stream stayed open")
			}
		})
	}
}
