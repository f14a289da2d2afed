package gate

import (
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
)

// A fleet's read-backs all arrive at once after a pause of the coordinator.
func TestABurstDoesNotJamTheConnectionToEtcd(t *testing.T) {
	r := newRig(t)
	key := strings.Repeat("k", 2000)
	must(r.direct.Put(t.Context(), key, strings.Repeat("v", 4000)))
	upstream := newRelay(r.direct.ActiveConnection())
	var calls errgroup.Group
	for range 5000 {
		calls.Go(func() error {
			return upstream.invoke(t.Context(), pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte(key)}, &pb.RangeResponse{})
		})
	}
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
}
