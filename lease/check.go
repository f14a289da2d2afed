package lease

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Check reads the host's own keys once, to show that etcd can be reached with
// this client's credentials. It writes nothing.
func Check(ctx context.Context, client *clientv3.Client, host string) error {
	_, err := client.Get(ctx, key(host, ""), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	return err
}
