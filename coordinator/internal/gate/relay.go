package gate

import (
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/hostlease/hostlease/lease"
)

const (
	maxWatchesOnStream = 8
	// maxJoining has a returning fleet wait here, where it holds no lease yet. In
	// etcd's own queue, new leases would expire before their first renewal.
	maxJoining = 16
	// maxCalls keeps a burst from filling the connection to an external etcd in
	// both directions, which gRPC does not recover from.
	maxCalls = 256
)

// relay passes allowed requests on, one call upstream for each from a host. It
// caches and shares nothing, so a host sees etcd's failures as they are.
type relay struct {
	etcd           *grpc.ClientConn
	joining, calls *semaphore.Weighted
}

func newRelay(etcd *grpc.ClientConn) relay {
	return relay{etcd, semaphore.NewWeighted(maxJoining), semaphore.NewWeighted(maxCalls)}
}

// serve handles every call, so that there is no way around its checks.
func (r relay) serve(_ any, down grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(down)
	from, _ := peer.FromContext(down.Context())
	conn := from.AuthInfo.(*connection)
	m, known := methods[name]
	if name == pb.Lease_LeaseGrant_FullMethodName || name == pb.KV_Range_FullMethodName {
		_ = down.SetHeader(lease.TellTime()) // fails only once a header is sent
	}
	if err := conn.admitCall(down.Context()); err != nil {
		return err
	}
	if !known {
		return refused("an agent has no use for %.80s", name)
	}
	// The host's own metadata stays behind: etcd would take a token from it.
	ctx, cancel := context.WithCancelCause(clientv3.WithRequireLeader(down.Context()))
	defer cancel(nil)
	if m.streams {
		return r.stream(ctx, cancel, conn, name, m, down)
	}
	request, err := receive(conn, m, down)
	if err != nil {
		return err
	}
	response := m.response.ProtoReflect().New().Interface()
	if !conn.introduced.Load() {
		if said, giveBack := lease.IntroductionIn(conn.Host, request); giveBack != nil && !conn.admitBoard(said, false) {
			_ = r.invoke(ctx, name, giveBack, response) // it tries again, and so does this
			return conn.admit()
		}
	}
	if err := r.invoke(ctx, name, request, response); err != nil {
		return err
	}
	return down.SendMsg(response)
}

func (r relay) invoke(ctx context.Context, name string, request, response proto.Message) error {
	if name == pb.Lease_LeaseGrant_FullMethodName {
		if err := r.joining.Acquire(ctx, 1); err != nil {
			return err
		}
		defer r.joining.Release(1)
	}
	if err := r.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.calls.Release(1)
	return r.etcd.Invoke(ctx, name, request, response)
}

func receive(conn *connection, m method, down grpc.ServerStream) (proto.Message, error) {
	request := m.request.ProtoReflect().New().Interface()
	if err := down.RecvMsg(request); err != nil {
		return nil, err
	}
	if err := conn.charge(proto.Size(request)); err != nil {
		return nil, err
	}
	if len(request.ProtoReflect().GetUnknown()) > 0 {
		return nil, refused("the request has fields that it does not know")
	}
	if err := lease.Allow(conn.Host, request); err != nil {
		return nil, refused("%v", err)
	}
	return request, nil
}

func (r relay) stream(ctx context.Context, cancel context.CancelCauseFunc, conn *connection, name string, m method, down grpc.ServerStream) error {
	if !conn.streams.TryAcquire(1) {
		return overLimit("streams")
	}
	defer conn.streams.Release(1)
	defer context.AfterFunc(conn.ended, func() { cancel(conn.admit()) })()
	up, err := r.etcd.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name)
	if err != nil {
		return err
	}
	go func() {
		if err := forward(conn, m, down, up); errors.Is(err, io.EOF) {
			_ = up.CloseSend() // RecvMsg has any error
		} else {
			cancel(err)
		}
	}()
	for {
		response := m.response.ProtoReflect().New().Interface()
		switch err := up.RecvMsg(response); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if err := down.SendMsg(response); err != nil {
			return err
		}
	}
}

func forward(conn *connection, m method, down grpc.ServerStream, up grpc.ClientStream) error {
	for watches := 0; ; {
		request, err := receive(conn, m, down)
		if err != nil {
			return err
		}
		if w, ok := request.(*pb.WatchRequest); ok && w.GetCreateRequest() != nil {
			if watches++; watches > maxWatchesOnStream {
				return overLimit("watches")
			}
		}
		if err := up.SendMsg(request); err != nil {
			return err
		}
	}
}
