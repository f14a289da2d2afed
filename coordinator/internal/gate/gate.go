// Package gate is the only way from a host to etcd.
//
// It speaks etcd's client protocol behind mutual TLS. A certificate reaches its
// own host's records and lease, within limits, and only while its Host has the
// enrolment that it names. A key whose Host names none knocks, and waits for
// approval. A server with no certificate gets only to the door, with a token or a ticket.
// Whatever the gate does not know, it refuses.
package gate

import (
	"context"
	"net"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/lease"
)

const (
	maxRequestBytes      = 128 << 10
	maxHeaderBytes       = 16 << 10
	maxCallsOnConnection = 16
	handshakeTimeout     = 10 * time.Second
)

// Config is what a Gate needs.
type Config struct {
	// Etcd is the coordinator's own connection.
	Etcd      *clientv3.Client
	Namespace string
	Trust     func() *pki.Trust
	Join      JoinFunc
	Install   InstallFunc
	// Enrolment returns a Host's enrolment ID, which may be empty.
	Enrolment func(host string) (id string, hostExists bool)
	// AdmitsBoard says whether an agent with a Host's key may run on that server.
	AdmitsBoard func(host string, s lease.Server, isNew bool) bool
}

// Gate serves agents.
type Gate struct {
	server *grpc.Server
	*callers
}

// New returns a Gate that is yet to serve.
func New(c Config) *Gate {
	callers := newCallers(c)
	server := grpc.NewServer(
		grpc.Creds(serverCredentials{credentials.NewTLS(nil), callers, newDoor(c.Join, c.Install)}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxCallsOnConnection),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// Small buffers: there are thousands of connections, and they are quiet.
		grpc.ReadBufferSize(4<<10), grpc.WriteBufferSize(4<<10),
		// A window that adapts costs a ping for each renewal.
		grpc.StaticStreamWindowSize(maxRequestBytes), grpc.StaticConnWindowSize(maxRequestBytes),
		grpc.UnknownServiceHandler(newRelay(c.Etcd.ActiveConnection()).serve),
	)
	return &Gate{server, callers}
}

// Serve returns when ctx ends, or with an error if the listener fails.
func (g *Gate) Serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, g.server.Stop)()
	go g.knocks.run(ctx)
	if err := g.server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// method is an RPC that agents use.
type method struct {
	// request and response only give the types.
	request, response proto.Message
	streams           bool
}

var methods = map[string]method{
	pb.KV_Range_FullMethodName:             {&pb.RangeRequest{}, &pb.RangeResponse{}, false},
	pb.KV_Txn_FullMethodName:               {&pb.TxnRequest{}, &pb.TxnResponse{}, false},
	pb.KV_Put_FullMethodName:               {&pb.PutRequest{}, &pb.PutResponse{}, false},
	pb.KV_DeleteRange_FullMethodName:       {&pb.DeleteRangeRequest{}, &pb.DeleteRangeResponse{}, false},
	pb.Lease_LeaseGrant_FullMethodName:     {&pb.LeaseGrantRequest{}, &pb.LeaseGrantResponse{}, false},
	pb.Lease_LeaseRevoke_FullMethodName:    {&pb.LeaseRevokeRequest{}, &pb.LeaseRevokeResponse{}, false},
	pb.Lease_LeaseKeepAlive_FullMethodName: {&pb.LeaseKeepAliveRequest{}, &pb.LeaseKeepAliveResponse{}, true},
	pb.Watch_Watch_FullMethodName:          {&pb.WatchRequest{}, &pb.WatchResponse{}, true},
}

func refused(format string, args ...any) error {
	return status.Errorf(codes.PermissionDenied, "the gate refuses: "+format, args...)
}

func overLimit(what string) error {
	return status.Error(codes.ResourceExhausted, "the gate refuses: this host has too many "+what)
}
