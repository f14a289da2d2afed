package controller

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// What medik8s's Node Health Check operator writes and reads.
const (
	nodeNameAnnotation = "remediation.medik8s.io/node-name"
	timedOutAnnotation = "remediation.medik8s.io/nhc-timed-out"
	succeededCondition = "Succeeded"
)

const byTargetNode store.Index = "node"

// targetNode is the Node that o is about, or "" if o is named after a Machine.
func targetNode(o *infra.HostleaseRemediation) string {
	ownedBy := func(kind string) bool {
		return slices.ContainsFunc(o.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Kind == kind })
	}
	switch {
	case ownedBy("NodeHealthCheck"):
		return cmp.Or(o.Annotations[nodeNameAnnotation], o.Name)
	// The operator serves those too, and annotates them alike. It may generate the name if Machine and Node share theirs.
	case ownedBy("MachineHealthCheck") && o.GenerateName == "":
		return ""
	}
	return o.Annotations[nodeNameAnnotation]
}

// timedOut says that the health check has moved on to its next remedy. It leaves the object.
func timedOut(o *infra.HostleaseRemediation) bool {
	return metav1.HasAnnotation(o.ObjectMeta, timedOutAnnotation)
}

func gaveUp(o *infra.HostleaseRemediation) bool {
	return o.Status.Phase == string(v1alpha1.RemediationGaveUp)
}

// setFailed lets the health check escalate at once. The condition is never true:
// the operator would not time such an object out, and it would hold up the next.
func setFailed(o *infra.HostleaseRemediation) {
	if !gaveUp(o) {
		meta.RemoveStatusCondition(&o.Status.Conditions, succeededCondition)
		return
	}
	meta.SetStatusCondition(&o.Status.Conditions, metav1.Condition{
		Type: succeededCondition, Status: metav1.ConditionFalse, Reason: o.Status.Phase, Message: "The power cycles did not bring the Node back",
	})
}

// nodeRemediations returns the objects about the host's Node. One that is older
// than the Node is about an earlier Node of that name.
func (c *namespace) nodeRemediations(f *lifecycle.Facts) []*infra.HostleaseRemediation {
	if f.Host == nil || !c.isOwn() {
		return nil
	}
	n := c.nodes.Find(f.Server())
	if n == nil || !f.OwnsLocalNode(n) {
		return nil
	}
	return slices.DeleteFunc(c.remediations.Find(byTargetNode, n.Name), func(o *infra.HostleaseRemediation) bool {
		return o.CreationTimestamp.Before(&node.Object(n).CreationTimestamp)
	})
}

// whyNoHostRuns is "" if o is about the Node of a Machine's host.
func (c *namespace) whyNoHostRuns(o *infra.HostleaseRemediation) string {
	name := targetNode(o)
	n := c.nodes.Get(name)
	switch {
	case n == nil:
		return "This cluster has no Node " + name
	case o.CreationTimestamp.Before(&n.CreationTimestamp):
		return "It is older than Node " + name + ". Delete it"
	}
	described := c.nodes.Describe(n)
	for _, h := range c.hosts.All() {
		if c.servesNode(h, described, o) {
			return ""
		}
	}
	return "Nothing proves that Node " + name + " runs on the host of a Machine of Hostlease"
}

// serves says that the Host's pass finds o, which is about n.
func (c *namespace) servesNode(h *v1alpha1.Host, n *binding.Node, o *infra.HostleaseRemediation) bool {
	b := h.Spec.Binding
	if named := binding.HostOf(n.ProviderID); b == nil || b.Machine.Namespace != "" || named != "" && named != h.Name {
		return false
	}
	machines, err := machinesIO{c.Controller}.API(binding.MachineOf(h).Key)
	if err != nil {
		return false
	}
	f := &lifecycle.Facts{Machine: machines.Get(b.Machine.Name)}
	f.Key, f.Host, f.Agent = client.ObjectKeyFromObject(h), h, c.mirror.Agent(h.Name)
	if f.Server().Match(n) != binding.Certain {
		return false
	}
	nodes := c.nodes
	if b.Cluster != "" {
		nodes = c.workloads.Get(b.Cluster).Nodes
	}
	if nodes != nil {
		f.Node = nodes.Find(f.Server())
	}
	return slices.ContainsFunc(c.nodeRemediations(f), func(found *infra.HostleaseRemediation) bool { return found.UID == o.UID })
}
