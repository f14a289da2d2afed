package reconcile

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// listenInterval is how often a deleted Host's agent is listened for.
const listenInterval = 500 * time.Millisecond

// renewals are what a host's two leases showed when its Host was first seen deleted.
// Both outlast a server that dies, so only a renewal is a sign of life.
type renewals struct {
	host     types.UID
	deletion v1alpha1.Deletion
	// agentEnds is no earlier than the end of the agent's lease.
	agentEnds time.Time
	// kubeletRenewed is by the host's clock.
	kubeletRenewed time.Time
}

// readHeartbeat fills in what no watch shows: whether the kubelet still renews its Lease.
func (p *pass) readHeartbeat(ctx context.Context) (err error) {
	f := &p.facts
	if f.Node == nil {
		return nil
	}
	if p.heardNode != f.Node && (f.Listening() || f.NeedsHeartbeat()) {
		if p.heartbeat, err = p.nodes.Heartbeat(ctx, f.Node); err != nil {
			return fmt.Errorf("read the Lease of Node %s: %w", f.Node.Name, err)
		}
		p.heardNode, f.Node.Heartbeat = f.Node, p.heartbeat.Alive
	}
	return nil
}

func (p *hostPass) heardSinceDeletion(ctx context.Context) (heard bool, _ error) {
	f := &p.facts
	first := renewals{host: f.Host.UID, deletion: ptr.Deref(f.Host.Spec.Deletion, v1alpha1.Deletion{})}
	if r, known := p.loop.renewals.get(f.Key.Name); known && r.host == first.host && r.deletion == first.deletion {
		first = r
	}
	defer func() { p.loop.renewals.set(f.Key.Name, first) }()
	p.result.requeue(min(powerInterval, p.loop.config.PollInterval()))

	if f.RunsNode() {
		switch renewed := p.heartbeat.Renewed; {
		case renewed.IsZero(): // with no Lease, Ready is the kubelet's only word, and an operator's outweighs it
			heard = f.Node.Ready && first.deletion.Mode != v1alpha1.DeletionForce
		case first.kubeletRenewed.IsZero():
			first.kubeletRenewed = renewed
		default:
			heard = !renewed.Equal(first.kubeletRenewed)
		}
	}
	if heard || f.Etcd != nil || f.Agent.Report == nil && f.Agent.Problem == nil {
		first.agentEnds = time.Time{}
		return heard, nil
	}
	p.result.requeue(listenInterval)
	asked := p.io.Process.Now()
	left, err := p.io.Agents.TimeLeft(ctx, f.Key.Name)
	switch {
	case err != nil || left < 0:
		return false, err
	case first.agentEnds.IsZero():
		first.agentEnds = p.io.Process.Now().Add(left + time.Second)
	}
	// A lease that has run out shows zero until etcd removes it.
	return left > 0 && asked.Add(left).After(first.agentEnds), nil
}
