package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// ourTaint tells by its value that it is not an operator's, which stays.
var ourTaint = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "hostlease", Effect: corev1.TaintEffectNoExecute}

func outOfService(t corev1.Taint) bool { return ourTaint.MatchTaint(&t) }

func taintOf(n *corev1.Node) binding.Taint {
	switch i := slices.IndexFunc(n.Spec.Taints, outOfService); {
	case i < 0:
		return binding.Untainted
	case n.Spec.Taints[i].Value == ourTaint.Value:
		return binding.TaintedByUs
	}
	return binding.TaintedByAnother
}

// SetOutOfService puts the taint on, or takes it off.
func (c *Cluster) SetOutOfService(ctx context.Context, n *binding.Node, out bool) (*binding.Node, error) {
	return c.patch(ctx, n, func(n *corev1.Node) {
		if n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, outOfService); out {
			taint := ourTaint
			taint.TimeAdded = new(metav1.Now())
			n.Spec.Taints = append(n.Spec.Taints, taint)
		}
	})
}
