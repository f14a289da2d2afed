package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

func (c *Controller) newWorkloads(ctx context.Context) *node.Workloads {
	return node.NewWorkloads(ctx, node.WorkloadConfig{
		Strip: c.config.StripNodeFinalizers, ProbeInterval: c.config.PollInterval(),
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
func (c *Controller) clusterChanged(cluster string) {
	if c.clusterAPI.Ours(cluster) {
		c.workloads.Get(cluster) // it may have a Node left, but no Machine
	} else {
		c.workloads.Refresh(cluster)
	}
	for _, h := range c.hosts.All() {
		if b := h.Spec.Binding; b == nil || b.Cluster == cluster || b.Stage == v1alpha1.StageReserved || h.Spec.Request != nil {
			c.loop.WakeHost(h.Name)
		}
	}
	for _, m := range c.clusterAPI.InCluster(cluster) {
		c.machineChanged(m)
	}
}

func (c *Controller) kubeconfigChanged(secret string) {
	if cluster, ok := strings.CutSuffix(secret, node.KubeconfigSuffix); ok {
		c.clusterChanged(cluster)
	}
}

func (c *Controller) nodeChanged(n *corev1.Node) {
	for _, k := range c.nodeSubscribers.Of(n) {
		c.loop.Changed(k)
	}
}

// clustersIO implements [reconcile.Clusters].
type clustersIO struct{ *Controller }

func (c clustersIO) Subscribe(k binding.Key, s binding.Server) { c.nodeSubscribers.Set(k, s) }

// NodeElsewhere counts a cluster as unlisted for one try only, so a dead one stalls nothing.
func (c clustersIO) NodeElsewhere(server binding.Server, own reconcile.Nodes) (found *binding.Node, unlisted string) {
	clusters := map[string]*node.Cluster{"": c.nodes}
	for _, name := range c.workloads.Names() {
		if r := c.workloads.Get(name); r.Nodes != nil && (r.Err == nil || c.clusterAPI.Expected(name)) {
			clusters[name] = r.Nodes
		} else if errors.Is(r.Err, node.ErrNotProbed) && c.clusterAPI.Expected(name) {
			unlisted = name
		}
	}
	for name, nodes := range clusters {
		if nodes == own {
			continue
		}
		if n := nodes.Find(server); n != nil && (found == nil || name < found.Cluster) {
			found, n.Cluster = n, name
		}
	}
	return found, unlisted
}

func (c clustersIO) Reach(key types.NamespacedName, f *lifecycle.Facts) (out reconcile.Reach) {
	cluster := key.Name
	if cluster == "" {
		return reconcile.Reach{Nodes: c.nodes}
	}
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
	if f.Node.Cluster != "" {
		job.Rules = d.c.clusterAPI.DrainRules(f.Node.Cluster, f.Tenant())
	}
	d.Drains.Start(d.c.leading, k, job)
}
