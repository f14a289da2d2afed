package lease

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// Check reads one of the host's own keys, to show that etcd can be reached with
// this client's credentials. It writes nothing.
//
// etcd's client waits for a connection, and then reports only a timeout. This
// fails at once, with the cause: a refused port, say, or a bad certificate.
func Check(ctx context.Context, client *clientv3.Client, host string) error {
	_, err := pb.NewKVClient(client.ActiveConnection()).Range(ctx, &pb.RangeRequest{Key: []byte(key(host, ownerSlot))}, grpc.WaitForReady(false))
	if err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}

// cause returns what is behind err, if Check can tell.
func (p *Presence) cause(ctx context.Context, err error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if why := Check(ctx, p.client, p.host); why != nil && ctx.Err() == nil {
		return why
	}
	return err
}
