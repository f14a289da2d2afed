// Package node finds, drains and removes a host's Node.
//
// It decides nothing: the caller must know that a Node is its own. Every write
// names the Node's UID or resourceVersion, so none reaches a later Node of the
// same name.
package node

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// Cluster is the Nodes of one cluster.
type Cluster struct {
	client    client.Client
	clientset kubernetes.Interface
	nodes     *store.Store[corev1.Node, *corev1.Node]
	strip     []string
	// cordoning makes looking at the control plane and cordoning one step.
	cordoning  sync.Mutex
	heartbeats heartbeats
}

// NewCluster returns a Cluster that may strip the given finalizers.
func NewCluster(c client.WithWatch, clientset kubernetes.Interface, strip []string) *Cluster {
	return &Cluster{client: c, clientset: clientset, strip: strip, nodes: store.New(store.Config[*corev1.Node]{
		Client: c, List: &corev1.NodeList{},
		Indexes: indexes,
		Trim:    trim,
	})}
}

// trim keeps what is read of a Node's status. Nothing here writes that.
func trim(n *corev1.Node) {
	s := n.Status
	n.Status = corev1.NodeStatus{
		Addresses: s.Addresses, Conditions: []corev1.NodeCondition{readyCondition(n)},
		NodeInfo:        corev1.NodeSystemInfo{MachineID: s.NodeInfo.MachineID, SystemUUID: s.NodeInfo.SystemUUID},
		VolumesAttached: s.VolumesAttached, VolumesInUse: s.VolumesInUse,
	}
}

// Start watches the Nodes. onChange gets each before and after it changes; one may be nil.
func (c *Cluster) Start(ctx context.Context, onChange func(before, after *corev1.Node)) error {
	return c.nodes.Start(ctx, onChange)
}

// All returns every Node from the cache, in no order.
func (c *Cluster) All() []*corev1.Node { return c.nodes.All() }

// Get returns the named Node from the cache, or nil.
func (c *Cluster) Get(name string) *corev1.Node { return c.nodes.Get(name) }

// Describe returns what decisions need of n, which may be nil.
func (c *Cluster) Describe(n *corev1.Node) *binding.Node {
	if n == nil {
		return nil
	}
	held := slices.DeleteFunc(slices.Clone(n.Finalizers), c.mayStrip)
	return &binding.Node{
		Name: n.Name, Labels: n.Labels, UID: n.UID, ProviderID: n.Spec.ProviderID,
		IPs: ipsOf(n), MachineID: n.Status.NodeInfo.MachineID, SystemUUID: n.Status.NodeInfo.SystemUUID,
		Ready: readiness(n) == corev1.ConditionTrue, Deleting: n.DeletionTimestamp != nil,
		ReadySince: readyCondition(n).LastTransitionTime.Time, OutOfService: taintOf(n),
		Cordoned: n.Spec.Unschedulable, InMaintenance: inMaintenance(n),
		Strippable: len(held) < len(n.Finalizers), Held: held, Object: n,
	}
}

// Object returns the Node that Describe was given.
func Object(n *binding.Node) *corev1.Node { return n.Object.(*corev1.Node) }

func (c *Cluster) patch(ctx context.Context, n *binding.Node, change func(*corev1.Node)) (*binding.Node, error) {
	patched, err := c.nodes.Patch(ctx, Object(n), change)
	return c.Describe(patched), err
}

func (c *Cluster) mayStrip(finalizer string) bool { return slices.Contains(c.strip, finalizer) }

func readiness(n *corev1.Node) corev1.ConditionStatus { return readyCondition(n).Status }

func readyCondition(n *corev1.Node) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown}
}

// Probe returns nil if the cluster's API server can be read from.
func (c *Cluster) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// A read that reaches storage; the name need not exist.
	_, err := c.clientset.CoreV1().Nodes().Get(ctx, "hostlease-probe", metav1.GetOptions{})
	return client.IgnoreNotFound(err)
}

// Stateful names something on the Node that a second writer would corrupt.
func (c *Cluster) Stateful(ctx context.Context, described *binding.Node) (string, error) {
	n := Object(described)
	if len(n.Status.VolumesAttached) > 0 {
		return "volume " + string(n.Status.VolumesAttached[0].Name), nil
	}
	if len(n.Status.VolumesInUse) > 0 {
		return "volume " + string(n.Status.VolumesInUse[0]), nil
	}
	var pods corev1.PodList
	if err := c.client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
		return "", fmt.Errorf("list the Pods of Node %s: %w", n.Name, err)
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "StatefulSet" {
			return "the data of StatefulSet Pod " + pod.Namespace + "/" + pod.Name, nil
		}
	}
	return "", nil
}

// SetProviderID gives n the providerID that its kubelet did not.
func (c *Cluster) SetProviderID(ctx context.Context, n *binding.Node, id string) (*binding.Node, error) {
	return c.patch(ctx, n, func(n *corev1.Node) { n.Spec.ProviderID = id })
}

// AddLabels sets labels on n.
func (c *Cluster) AddLabels(ctx context.Context, n *binding.Node, labels map[string]string) (*binding.Node, error) {
	return c.patch(ctx, n, func(n *corev1.Node) {
		for key, value := range labels {
			metav1.SetMetaDataLabel(&n.ObjectMeta, key, value)
		}
	})
}

// Remove strips the known leftover finalizers from n and deletes it.
func (c *Cluster) Remove(ctx context.Context, n *binding.Node) error {
	if n.Strippable {
		_, err := c.patch(ctx, n, func(n *corev1.Node) { n.Finalizers = slices.DeleteFunc(n.Finalizers, c.mayStrip) })
		if err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(c.client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}, client.Preconditions{UID: &n.UID}))
}
