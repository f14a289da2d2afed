package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

var watchedSlots = []slot{orderSlot, fenceSlot, noticeSlot, certificateSlot, gatesSlot, entriesSlot}

var errLeaseLost = errors.New("the lease in etcd was lost")

// revokeTimeout keeps an unreachable etcd from holding up an agent's exit.
const revokeTimeout = 2 * time.Second

// session is one tenure of a host's lease.
//
// The lease's ID comes from the host's name, so a renewal cannot tell whose it
// is. The owner key can, and guards every write.
type session struct {
	*Presence
	lease clientv3.LeaseID

	expected
	watch     clientv3.WatchChan
	stopWatch context.CancelFunc
}

// runSession returns why the session ended.
func runSession(parent context.Context, p *Presence) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(parent))
	defer cancel()
	s := &session{Presence: p, lease: leaseID(p.host), stopWatch: func() {}}
	defer func() {
		if parent.Err() != nil {
			s.leave(context.WithoutCancel(ctx))
		}
	}()
	if err := s.acquire(ctx); err != nil {
		return err
	}
	renewals, err := s.client.KeepAlive(ctx, s.lease)
	if err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}
	if err := s.readBack(ctx); err != nil {
		return err
	}
	check := time.NewTicker(s.ttl)
	defer check.Stop()
	for {
		if err := s.publish(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.published:
		case _, alive := <-renewals:
			if !alive {
				return errLeaseLost
			}
		case <-check.C:
			err = s.recheck(ctx)
		case <-s.rerouted: // this may be another etcd
			err = s.recheck(ctx)
		case changes, open := <-s.watch:
			err = s.receive(ctx, changes, open)
		}
		if err != nil {
			return err
		}
	}
}

// recheck forgives a slow etcd, since joining anew would only add to its load. A dead one renews
// nothing. Nor is it news that a connection ended, as each does with its certificate.
func (s *session) recheck(ctx context.Context) error {
	err := s.readBack(ctx)
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.Unavailable {
		return nil
	}
	return err
}

func (s *session) acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.ttl)
	defer cancel()
	// The client's own Grant cannot choose the ID.
	var header metadata.MD
	_, err := clientv3.RetryLeaseClient(s.client).LeaseGrant(s.introduced(ctx),
		&pb.LeaseGrantRequest{ID: int64(s.lease), TTL: int64((s.ttl + time.Second - 1) / time.Second)}, grpc.Header(&header))
	s.setGateClock(readGateClock(header))
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrLeaseExist) {
		return fmt.Errorf("take a lease in etcd at %v: %w", s.client.Endpoints(), err)
	}
	owner := key(s.host, ownerSlot)
	got, err := s.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(owner), "=", 0)).
		Then(clientv3.OpPut(owner, s.instance, clientv3.WithLease(s.lease))).
		Else(clientv3.OpGet(owner)).Commit()
	if err != nil {
		return fmt.Errorf("take the name %q in etcd: %w", s.host, err)
	}
	if !got.Succeeded && string(got.Responses[0].GetResponseRange().Kvs[0].Value) != s.instance {
		return ErrNameTaken
	}
	return nil
}

// asOwner runs ops only if the name is still ours.
func (p *Presence) asOwner(ctx context.Context, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, p.ttl)
	defer cancel()
	got, err := p.client.Txn(ctx).If(clientv3.Compare(clientv3.Value(key(p.host, ownerSlot)), "=", p.instance)).Then(ops...).Commit()
	if err != nil {
		return nil, fmt.Errorf("reach etcd at %v: %w", p.client.Endpoints(), err)
	}
	if !got.Succeeded {
		return nil, errLeaseLost
	}
	return got, nil
}

func (s *session) leave(ctx context.Context) {
	s.mu.Lock()
	linger := s.linger
	s.mu.Unlock()
	if linger {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	if _, err := s.asOwner(ctx); err == nil {
		_, _ = s.client.Revoke(ctx, s.lease) // it expires anyway
	}
}

func (s *session) publish(ctx context.Context) error {
	want, ready, err := s.wanted()
	if !ready || want == s.written {
		return err
	}
	ops := []clientv3.Op{clientv3.OpPut(key(s.host, reportSlot), want.report, clientv3.WithLease(s.lease))}
	if want.claim == "" {
		ops = append(ops, clientv3.OpDelete(key(s.host, claimSlot)))
	} else if want.claim != s.written.claim {
		ops = append(ops, clientv3.OpPut(key(s.host, claimSlot), want.claim, clientv3.WithLease(s.lease)))
	}
	// A fencer's spent order stays. It holds no secret, and an older gate would refuse its deletion.
	if want.nonce != s.written.nonce {
		ops = append(ops, clientv3.OpDelete(key(s.host, orderSlot)))
	}
	if _, err := s.asOwner(ctx, ops...); err != nil {
		return err
	}
	s.written = want
	s.update(func() { s.link.Connected, s.link.Err, s.flushed = true, nil, want.report })
	return nil
}

// readBack compares etcd with what this session believes. After a restore the
// lease still renews and the watch stays silent, so nothing else would notice.
func (s *session) readBack(ctx context.Context) error {
	got, err := s.asOwner(ctx, clientv3.OpGet(key(s.host, ""), clientv3.WithPrefix()))
	if err != nil {
		return err
	}
	stored := map[slot]string{}
	for _, kv := range got.Responses[0].GetResponseRange().Kvs {
		_, name, _ := parseKey(string(kv.Key))
		stored[name] = string(kv.Value)
	}
	same := s.watch != nil && s.holds(stored, got.Header.Revision)
	s.revision = got.Header.Revision
	if same {
		return nil
	}
	s.written.report, s.written.claim = stored[reportSlot], stored[claimSlot]
	s.inbox = map[slot]string{}
	for _, name := range watchedSlots {
		s.note(name, stored[name])
	}
	s.deliver(logRequestSlot, []byte(stored[logRequestSlot])) // it changes too often to be compared

	s.stopWatch()
	ctx, s.stopWatch = context.WithCancel(ctx)
	s.watch = s.client.Watch(ctx, key(s.host, inboxSlots), clientv3.WithPrefix(), clientv3.WithRev(s.revision+1))
	return nil
}

func (s *session) receive(ctx context.Context, changes clientv3.WatchResponse, open bool) error {
	if err := changes.Err(); err != nil || !open {
		s.watch = nil
		if errors.Is(err, rpctypes.ErrCompacted) {
			return s.readBack(ctx)
		}
		return refusalIn(err) // else the next read-back opens another, so a watch that fails cannot spin
	}
	for _, e := range changes.Events {
		_, name, _ := parseKey(string(e.Kv.Key))
		s.note(name, string(e.Kv.Value))
		s.revision = max(s.revision, e.Kv.ModRevision)
	}
	return nil
}

func (s *session) note(name slot, value string) {
	s.inbox[name] = value
	s.deliver(name, []byte(value))
}
