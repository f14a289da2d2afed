package node

import (
	"context"
	"maps"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

const (
	defaultLeaseSeconds = 40
	// forgetAfter is far longer than the time between two looks at one Lease.
	forgetAfter = 10 * time.Minute
)

// heartbeats times each Lease by this process's clock, since a host's may be hours off.
type heartbeats struct {
	mu   sync.Mutex
	seen map[types.UID]sighting
}

type sighting struct {
	renewed time.Time
	// since is when the Lease was last known to change, and at when it was last looked at.
	since, at time.Time
}

// Heartbeat says whether the kubelet still renews the Node's Lease.
func (c *Cluster) Heartbeat(ctx context.Context, n *binding.Node) (binding.Heartbeat, error) {
	var l coordinationv1.Lease
	err := c.client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: n.Name}, &l)
	if err != nil || l.Spec.RenewTime == nil {
		return binding.Heartbeat{}, client.IgnoreNotFound(err)
	}
	return c.heartbeats.observe(&l, readiness(Object(n)), time.Now()), nil
}

func (h *heartbeats) observe(l *coordinationv1.Lease, ready corev1.ConditionStatus, now time.Time) binding.Heartbeat {
	h.mu.Lock()
	defer h.mu.Unlock()
	duration := time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, defaultLeaseSeconds)) * time.Second
	s, known := h.seen[l.UID]
	if !known {
		maps.DeleteFunc(h.seen, func(_ types.UID, s sighting) bool { return now.Sub(s.at) > forgetAfter })
	}
	if changed := !s.renewed.Equal(l.Spec.RenewTime.Time); changed {
		s.renewed = l.Spec.RenewTime.Time
		// A Lease that has not been watched is old only if the node controller and the API server both say so.
		if s.since = now; now.Sub(s.at) > duration && ready == corev1.ConditionUnknown {
			s.since = lastWritten(l, now)
		}
	}
	if s.at = now; h.seen == nil {
		h.seen = map[types.UID]sighting{}
	}
	h.seen[l.UID] = s
	return binding.Heartbeat{Alive: now.Sub(s.since) < duration, Renewed: s.renewed}
}

// lastWritten is by the API server's clock, rounded up, and no later than now.
func lastWritten(l *coordinationv1.Lease, now time.Time) time.Time {
	var last time.Time
	for _, entry := range l.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() || now.Sub(last) < time.Second {
		return now
	}
	return last.Add(time.Second)
}
