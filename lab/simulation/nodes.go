//go:build simulation

package simulation

import (
	"cmp"
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// nodesIO is a namespace's one cluster, and its Nodes.
type nodesIO struct {
	*coordinator
	namespace string
}

func (c nodesIO) Reach(cluster types.NamespacedName, _ *reconcile.Facts) reconcile.Reach {
	return reconcile.Reach{Nodes: nodesIO{c.coordinator, cmp.Or(cluster.Namespace, namespace)}}
}

func (c nodesIO) Subscribe(k reconcile.Key, s reconcile.Server) { c.worker(k).subscribed = s.Host }
func (c nodesIO) Find(s reconcile.Server) *reconcile.Node {
	return c.nodes.get(s.Host).in(c.namespace).view()
}

func (c nodesIO) NodeElsewhere(s reconcile.Server, namespaces []string, own reconcile.Nodes) (n *reconcile.Node, _ string) {
	for _, name := range namespaces {
		if nodes := (nodesIO{c.coordinator, name}); n == nil && own != nodes {
			n = nodes.Find(s)
		}
	}
	if own == nil { // only the scheduler has no cluster
		c.named[slotOf(s.Host)] = n != nil || slices.ContainsFunc(machinesIO(c).OnHost(s.Host), func(m *reconcile.Machine) bool { return slices.Contains(namespaces, m.Ref.Namespace) })
	}
	return n, ""
}

func (c nodesIO) Read(_ context.Context, s reconcile.Server) (*reconcile.Node, error) {
	n, err := c.nodes.read(slotOf(s.Host), "Node", s.Host)
	return n.in(c.namespace).view(), err
}

func (c nodesIO) Stateful(_ context.Context, n *reconcile.Node) (string, error) {
	if !c.current.yield() {
		return "", errLost
	}
	if c.stateful && !n.Object.(*node).of.evacuated {
		return "a volume", nil
	}
	return "", nil
}

func (c nodesIO) Heartbeat(_ context.Context, n *reconcile.Node) (reconcile.Heartbeat, error) {
	if !c.current.yield() {
		return reconcile.Heartbeat{}, errLost
	}
	renewed := c.servers[slotOf(n.Name)].renewed
	return reconcile.Heartbeat{Alive: renewed.Equal(c.now), Renewed: renewed}, nil
}

func (c nodesIO) patch(seen *reconcile.Node, edit func(*node)) (*reconcile.Node, error) {
	n, err := c.nodes.patch(slotOf(seen.Name), seen.Name, seen.Object.(*node), func(slot int) { c.editNode(slot, edit) })
	return n.view(), err
}

func (c nodesIO) SetProviderID(_ context.Context, seen *reconcile.Node, id string) (*reconcile.Node, error) {
	return c.patch(seen, func(n *node) {
		c.history.nodeTakenOver(n, c.history.tenancy(path.Base(id)))
		n.ProviderID = id
	})
}

func (nodesIO) AddLabels(context.Context, *reconcile.Node, map[string]string) (*reconcile.Node, error) {
	panic("no Host says where it stands")
}

func (c nodesIO) SetOutOfService(_ context.Context, seen *reconcile.Node, out bool) (*reconcile.Node, error) {
	return c.patch(seen, func(n *node) {
		if n.OutOfService = reconcile.Untainted; out {
			c.history.nodeTainted(n.of)
			n.OutOfService = reconcile.TaintedByUs
		}
	})
}

func (c nodesIO) Remove(_ context.Context, seen *reconcile.Node) error {
	slot, nodes := slotOf(seen.Name), &c.kube.nodes
	return c.write(seen.Name, func() bool { return nodes.now[slot] == nil || nodes.now[slot].UID == seen.UID }, func() {
		if nodes.now[slot] != nil {
			c.history.nodeDeleted(slot)
			c.putNode(slot, nil)
		}
	})
}

type drain struct {
	reconcile.Drain
	node *node
}

type drainsIO struct{ *coordinator }

func (c drainsIO) State(k reconcile.Key, n *reconcile.Node) reconcile.Drain {
	if d := c.worker(k).drain; d != nil && n != nil && d.node.UID == n.UID {
		return d.Drain
	}
	return reconcile.Drain{}
}

func (c drainsIO) Start(key reconcile.Key, _ reconcile.Nodes, f *reconcile.Facts) {
	if k := c.worker(key); k.drain == nil || k.drain.node.UID != f.Node.UID {
		k.drain = &drain{Drain: reconcile.Drain{Maintenance: f.PlanDrain().Maintenance}, node: f.Node.Object.(*node)}
		c.tryDrain(k)
	}
}

func (c drainsIO) Stop(key reconcile.Key, keepDone bool) {
	if k := c.worker(key); k.drain != nil && (!k.drain.Done || !keepDone) {
		k.drain = nil
	}
}

// tryDrain has a call under way, which a Stop does not take back.
func (c *coordinator) tryDrain(k *worker) {
	d, slot := k.drain, slotOf(k.drain.node.Name)
	c.Go(context.Background(), func(context.Context) {
		if k.drain != d || !c.current.yield() {
			return
		}
		now, before := c.kube.nodes.now[slot], d.Drain
		same := now != nil && now.UID == d.node.UID
		switch c.note(c.name, "drains", d.node.Name); {
		case same && !d.Maintenance:
			c.history.nodeTaken(slot, "a coordinator drained")
		case same && !c.cordonForMaintenance(slot):
			return
		}
		if d.Problem = "its Pods do not end"; !same || c.servers[slot].reachable() {
			t := d.node.of
			d.Done, d.Problem, t.vacated, t.drained = true, "", true, t.drained || !d.Maintenance
		}
		if d.Drain != before {
			queueIO{c}.Add(k.key)
		}
	})
}
