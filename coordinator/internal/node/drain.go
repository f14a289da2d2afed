package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"
)

var controlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// evict cordons the Node and evicts its Pods in their order, within their
// disruption budgets. It calls blocked as soon as an eviction is refused.
func (c *Cluster) evict(ctx context.Context, job Job, blocked func(why string)) error {
	n, err := c.cordon(ctx, job.Node, job.Plan.Maintenance)
	if n == nil || err != nil {
		return err
	}
	helper := c.helper(ctx, n, blocked)
	due, err := c.duePods(helper, n, job.Rules)
	if err != nil {
		return err
	}
	for len(due) > 0 {
		var batch, awaited []corev1.Pod
		for order := due[0].rule.Order; len(due) > 0 && due[0].rule.Order == order; due = due[1:] {
			if due[0].rule.Behavior == Evict {
				batch = append(batch, due[0].Pod)
			} else {
				awaited = append(awaited, due[0].Pod)
			}
		}
		// Pods are listed by the Node's name, which may be the next tenant's by now.
		if n, err := c.same(ctx, job.Node); n == nil || err != nil {
			return err
		}
		if err := helper.DeleteOrEvictPods(batch); err != nil {
			return err
		}
		if len(awaited) > 0 {
			return fmt.Errorf("waiting for Pod %s to complete", nameOf(&awaited[0]))
		}
	}
	return nil
}

func (c *Cluster) helper(ctx context.Context, n *corev1.Node, blocked func(why string)) *drain.Helper {
	helper := &drain.Helper{
		Ctx: ctx, Client: c.clientset,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: -1, EvictErrorRetryDelay: 2 * time.Second,
		Out: io.Discard, ErrOut: refusals(blocked),
	}
	if readiness(n) == corev1.ConditionUnknown {
		// No kubelet will confirm that the Pods ended.
		helper.GracePeriodSeconds, helper.SkipWaitForDeleteTimeoutSeconds = 1, 1
	}
	return helper
}

// duePods leaves out DaemonSets' Pods, static ones, and those that a rule skips.
func (c *Cluster) duePods(helper *drain.Helper, n *corev1.Node, rules RuleSource) ([]duePod, error) {
	pods, errs := helper.GetPodsForDeletion(n.Name)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return c.applyRules(helper.Ctx, pods.Pods(), rules)
}

// same reads the Node again, and returns nil if it is gone or another.
func (c *Cluster) same(ctx context.Context, seen *corev1.Node) (*corev1.Node, error) {
	n, err := c.nodes.Read(ctx, seen.Name)
	if n == nil || n.UID != seen.UID {
		return nil, err
	}
	return n, nil
}

func (c *Cluster) cordon(ctx context.Context, seen *corev1.Node, forMaintenance bool) (*corev1.Node, error) {
	if IsControlPlane(seen) {
		c.cordoning.Lock()
		defer c.cordoning.Unlock()
	}
	n, err := c.same(ctx, seen)
	if n == nil || n.Spec.Unschedulable {
		return n, err
	}
	if forMaintenance && !inMaintenance(n) { // nothing would undo the cordon
		return nil, errors.New("the maintenance is over")
	}
	if IsControlPlane(n) {
		for _, other := range c.nodes.All() {
			if other.Spec.Unschedulable && IsControlPlane(other) {
				return nil, fmt.Errorf("control-plane Node %s is cordoned, and only one may be down at a time; if it is well, run 'kubectl uncordon %[1]s'", other.Name)
			}
		}
	}
	return c.nodes.Patch(ctx, n, cordon)
}

// IsControlPlane goes by the labels of kubeadm and of OpenShift.
func IsControlPlane(n *corev1.Node) bool {
	return slices.ContainsFunc(controlPlaneLabels, func(l string) bool { return metav1.HasLabel(n.ObjectMeta, l) })
}

// refusals picks refused evictions from kubectl's output, the only place where
// it tells of them before the try is over.
type refusals func(why string)

func (r refusals) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "error when evicting") {
		r(strings.TrimSuffix(text, "."))
	}
	return len(line), nil
}
