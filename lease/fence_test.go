package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// Rule 8: a fencer that has lost its lease has lost its orders, even once it is back.
func TestTenureEndsWithTheLease(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "idle")
	nonce := r.seen("h", "idle").Report.Nonce
	old := p.Tenure()
	r.must(old(t.Context()))

	r.revoke("h")
	r.wait("the agent to join again", func() bool {
		report := r.mirror.Agent("h").Report
		return report != nil && report.Nonce != nonce
	})
	if err := old(t.Context()); !errors.Is(err, errLeaseLost) {
		t.Errorf("the tenure from before the break says %v", err)
	}
	r.must(p.Tenure()(t.Context()))
}

// A tenure that begins between two sessions counts for the second.
func TestNoOrderOutlastsItsSession(t *testing.T) {
	r := newRig(t)
	between, resume := newSignal(), make(chan struct{})
	defer close(resume)
	var broken atomic.Bool
	holdTheCheck := grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		switch {
		case method == pb.KV_Txn_FullMethodName && broken.Load():
			return errors.New("the link is broken")
		case method == pb.KV_Range_FullMethodName: // an agent's only bare read asks why its session has ended
			between.raise()
			r.changed.raise()
			<-resume
		}
		return invoke(ctx, method, request, reply, conn, options...)
	})
	p, _ := r.join("h", "idle", holdTheCheck)
	seen := r.seen("h", "idle")
	r.must(r.mirror.Send(t.Context(), "h", seen, DeprovisionOrder{Binding: "b"}))
	r.wait("the order to arrive", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.own.order != nil
	})

	// Not a revocation: the watch would bring the order's deletion first.
	broken.Store(true)
	p.Publish(idle("changed"), scripts)
	r.wait("the session to end", func() bool { return len(between) > 0 })
	if o, ok := p.Take(); ok {
		t.Errorf("the agent took %+v after its session", o)
	}
}

// A pause can fall between etcd's answer and its reading.
func TestTenureTrustsNoOldAnswer(t *testing.T) {
	type paused struct{}
	r := newRig(t)
	holdTheAnswer := grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if ctx.Value(paused{}) != nil {
			<-ctx.Done()
		}
		return err
	})
	p, _ := r.join("h", "idle", holdTheAnswer)
	r.seen("h", "idle")
	if err := p.Tenure()(context.WithValue(t.Context(), paused{}, true)); err == nil {
		t.Error("the tenure holds on an answer that is a whole TTL old")
	}
}
