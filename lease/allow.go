package lease

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"
)

// maxTTL bounds a lease, and so how long a revoked key can keep a host's name.
const maxTTL = 10 * time.Minute

const maxTxnParts = 8

var (
	writableSlots  = []slot{ownerSlot, reportSlot, claimSlot, logSlot}
	deletableSlots = append(slices.Clip(writableSlots), orderSlot)
	readableSlots  = append(slices.Clip(deletableSlots), fenceSlot, noticeSlot, certificateSlot, gatesSlot, entriesSlot)

	errOthersKey   = errors.New("the key is not one of this host's own")
	errOthersLease = errors.New("the lease is not this host's own")
)

// Allow returns nil if the host's agent may make this request of etcd. It knows
// only what a Presence needs, and refuses all else.
func Allow(host string, request proto.Message) error {
	switch r := request.(type) {
	case *pb.RangeRequest:
		return allowRead(host, r.GetKey(), r.GetRangeEnd())
	case *pb.PutRequest:
		return allowPut(host, r)
	case *pb.DeleteRangeRequest:
		return allowKey(host, deletableSlots, r.GetKey(), r.GetRangeEnd())
	case *pb.TxnRequest:
		return allowTxn(host, r)
	case *pb.WatchRequest:
		if create := r.GetCreateRequest(); create != nil {
			return allowRead(host, create.GetKey(), create.GetRangeEnd())
		}
		if r.GetCancelRequest() != nil {
			return nil
		}
	case *pb.LeaseGrantRequest:
		if r.GetTTL() > int64(maxTTL/time.Second) {
			return fmt.Errorf("a lease's TTL is at most %s", maxTTL)
		}
		return allowLease(host, r.GetID())
	case *pb.LeaseKeepAliveRequest:
		return allowLease(host, r.GetID())
	case *pb.LeaseRevokeRequest:
		return allowLease(host, r.GetID())
	}
	return errors.New("an agent has no use for this request")
}

func allowLease(host string, id int64) error {
	if id != int64(leaseID(host)) {
		return errOthersLease
	}
	return nil
}

func allowKey(host string, slots []slot, k, end []byte) error {
	if len(end) > 0 || !slices.ContainsFunc(slots, func(s slot) bool { return string(k) == key(host, s) }) {
		return errOthersKey
	}
	return nil
}

func allowRead(host string, k, end []byte) error {
	for _, prefix := range []string{key(host, ""), key(host, inboxSlots)} {
		if string(k) == prefix && string(end) == clientv3.GetPrefixRangeEnd(prefix) {
			return nil
		}
	}
	return allowKey(host, readableSlots, k, end)
}

func allowPut(host string, r *pb.PutRequest) error {
	if len(r.GetValue()) > maxReportBytes {
		return fmt.Errorf("a record has at most %d bytes", maxReportBytes)
	}
	if r.GetIgnoreLease() || r.GetIgnoreValue() {
		return errors.New("a put must give its value and its lease")
	}
	return errors.Join(allowKey(host, writableSlots, r.GetKey(), nil), allowLease(host, r.GetLease()))
}

func allowTxn(host string, r *pb.TxnRequest) error {
	ops := slices.Concat(r.GetSuccess(), r.GetFailure())
	if len(ops)+len(r.GetCompare()) > maxTxnParts {
		return fmt.Errorf("a transaction has at most %d parts", maxTxnParts)
	}
	var errs []error
	for _, c := range r.GetCompare() {
		errs = append(errs, allowKey(host, readableSlots, c.GetKey(), c.GetRangeEnd()))
	}
	for _, op := range ops {
		switch op := op.GetRequest().(type) {
		case *pb.RequestOp_RequestRange:
			errs = append(errs, Allow(host, op.RequestRange))
		case *pb.RequestOp_RequestPut:
			errs = append(errs, Allow(host, op.RequestPut))
		case *pb.RequestOp_RequestDeleteRange:
			errs = append(errs, Allow(host, op.RequestDeleteRange))
		default:
			errs = append(errs, errors.New("a transaction cannot hold another"))
		}
	}
	return errors.Join(errs...)
}
