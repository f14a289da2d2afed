package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

func (c *namespace) newWorkloads(ctx context.Context) *node.Workloads {
	var throttle *node.Throttle
	if !c.isOwn() {
		throttle = &node.Throttle{}
	}
	return node.NewWorkloads(ctx, node.WorkloadConfig{
		Throttle: throttle,
		Strip:    c.config.StripNodeFinalizers, ProbeInterval: c.config.PollInterval(),
		Kubeconfig: func(cluster string) []byte {
			if s := c.secrets.Get(cluster + node.KubeconfigSuffix); s != nil {
				return s.Data[node.KubeconfigKey]
			}
			return nil
		},
		// The Secret may go with its Cluster, whose Nodes are still to be drained.
		WithoutKubeconfig: func(cluster string) node.Retention {
			switch {
			case c.clusterAPI.Outlived(cluster):
				return node.Use
			case c.clusterAPI.Exists(cluster):
				return node.Remember
			}
			return node.Forget
		},
		OnNode: c.nodeChanged, OnReach: c.clusterChanged,
	})
}

// clusterChanged also wakes free Hosts, which the cluster's Nodes may name.
func (c *namespace) clusterChanged(cluster string) {
	secret := cluster + node.KubeconfigSuffix
	c.secrets.load(secret, !c.isOwn() && c.needs(secret))
	if c.clusterAPI.Ours(cluster) {
		c.workloads.Get(cluster) // it may have a Node left, but no Machine
	} else {
		c.workloads.Refresh(cluster)
	}
	for _, h := range c.hosts.All() {
		b := h.Spec.Binding
		if (b == nil || b.Cluster == cluster || b.Stage == v1alpha1.StageReserved || h.Spec.Request != nil) && c.concerns(h.Name) {
			c.loop.WakeHost(h.Name)
		}
	}
	for _, m := range c.clusterAPI.InCluster(cluster) {
		c.machineChanged(m)
	}
}

// nodeChanged is for a Node in one of the namespace's clusters.
func (c *namespace) nodeChanged(n *corev1.Node) {
	for _, k := range c.nodeSubscribers.Of(n) {
		if c.isOwn() || k.Namespace == c.name || k.Kind == binding.HostKind && c.concerns(k.Name) {
			c.loop.Changed(k)
		}
	}
}

// clustersIO implements [reconcile.Clusters].
type clustersIO struct{ *Controller }

func (c clustersIO) Subscribe(k binding.Key, s binding.Server) { c.nodeSubscribers.Set(k, s) }

// NodeElsewhere counts a cluster as unlisted for one try only, so a dead one stalls nothing.
func (c clustersIO) NodeElsewhere(server binding.Server, namespaces []string, own reconcile.Nodes) (found *binding.Node, unlisted string) {
	look := func(name string, nodes *node.Cluster) {
		if found == nil && nodes != own {
			if found = nodes.Find(server); found != nil {
				found.Cluster = name
			}
		}
	}
	look("", c.nodes)
	for _, name := range namespaces {
		ns := c.namespace(name)
		if ns == nil {
			if c.teams.follows(name) {
				unlisted = "in namespace " + name
			}
			continue
		}
		for _, cluster := range ns.workloads.Names() {
			if r := ns.workloads.Get(cluster); r.Nodes != nil && (r.Err == nil || ns.clusterAPI.Expected(cluster)) {
				look(cluster, r.Nodes)
			} else if errors.Is(r.Err, node.ErrNotProbed) && ns.clusterAPI.Expected(cluster) {
				unlisted = cluster
			}
		}
	}
	return found, unlisted
}

func (c clustersIO) Reach(cluster types.NamespacedName, f *lifecycle.Facts) reconcile.Reach {
	switch ns := c.namespace(cmp.Or(cluster.Namespace, c.config.Namespace)); {
	case ns == nil:
		return reconcile.Reach{Down: fmt.Errorf("namespace %s: %w", cluster.Namespace, reconcile.ErrNotListed)}
	case cluster.Name != "":
		return ns.reach(cluster.Name, f)
	case ns.isOwn():
		return reconcile.Reach{Nodes: c.nodes}
	}
	return reconcile.Reach{}
}

func (c *namespace) reach(cluster string, f *lifecycle.Facts) (out reconcile.Reach) {
	r := c.workloads.Get(cluster)
	// A cluster that never came up, or is going, has no Node worth waiting for.
	expected := c.clusterAPI.Expected(cluster) || f.Machine != nil && c.clusterAPI.Joined(f.Machine) || f.Stranded() && !c.clusterAPI.Exists(cluster)
	switch {
	case r.Err != nil && (expected || errors.Is(r.Err, node.ErrNotProbed)):
		out.Down = fmt.Errorf("the API server of Cluster %s does not answer: %w", cluster, r.Err)
		out.Waived = time.Since(r.Since) >= c.config.LostHostTimeout
	case r.Err != nil:
	case r.Nodes != nil:
		out.Nodes = r.Nodes
	// No Node's removal is worth waiting for without credentials, but nor is the kubelet silent.
	case expected:
		out.Down, out.Waived = fmt.Errorf("the Secret %s%s is missing", cluster, node.KubeconfigSuffix), true
	}
	return out
}

// drainsIO implements [reconcile.Drains].
type drainsIO struct {
	*node.Drains
	c *Controller
}

func (d drainsIO) Start(k binding.Key, nodes reconcile.Nodes, f *lifecycle.Facts) {
	job := node.Job{Cluster: nodes.(*node.Cluster), Node: node.Object(f.Node), Plan: f.PlanDrain()}
	if ns := d.c.namespace(machineNamespace(f)); ns != nil && f.Node.Cluster != "" {
		job.Rules = ns.clusterAPI.DrainRules(f.Node.Cluster, f.Tenant())
	}
	d.Drains.Start(d.c.leading, k, job)
}

func machineNamespace(f *lifecycle.Facts) string {
	if m := f.Tenant(); m != nil {
		return m.Ref.Namespace
	}
	return binding.MachineOf(f.Host).Namespace
}
