package etcdserver

import (
	"context"
	"net"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"
)

const (
	// window is fixed: one that adapts costs a ping for each renewal.
	window = 4 << 20
	// pipeSize holds a whole window, so no writer blocks. gRPC stops reading while
	// its own frames wait, and a socket's small buffer let both ends do so at once.
	pipeSize = 2 * window
)

// servePipe serves etcd's protocol in memory, until Close.
func (s *Server) servePipe() {
	pipe := bufconn.Listen(pipeSize)
	s.Pipe = []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
	}
	s.rpc = v3rpc.Server(s.etcd.Server, nil, nil,
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}))
	go func() { _ = s.rpc.Serve(pipe) }() // a pipe fails only when it is closed
}
