package node

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// excludeLabel keeps medik8s's health check and remediators from a Node.
const excludeLabel = "remediation.medik8s.io/exclude-from-remediation"

// What [v1alpha1.MaintenanceAnnotation] can list.
const undoCordon, undoLabel = "cordon", "label"

func inMaintenance(n *corev1.Node) bool {
	return metav1.HasAnnotation(n.ObjectMeta, v1alpha1.MaintenanceAnnotation)
}

// SetMaintenance holds n's health checks off, or puts n back as it was before that.
func (c *Cluster) SetMaintenance(ctx context.Context, n *binding.Node, held bool) (*binding.Node, error) {
	if held {
		return c.patch(ctx, n, hold)
	}
	return c.patch(ctx, n, release)
}

// hold leaves the cordon to the drain, which lets one control-plane Node go at a time.
func hold(n *corev1.Node) {
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, v1alpha1.MaintenanceAnnotation, "")
	if !metav1.HasLabel(n.ObjectMeta, excludeLabel) {
		metav1.SetMetaDataLabel(&n.ObjectMeta, excludeLabel, "true")
		noteUndo(n, undoLabel)
	}
}

// cordon is undone with a maintenance, if the Node has one.
func cordon(n *corev1.Node) {
	if !n.Spec.Unschedulable && inMaintenance(n) {
		noteUndo(n, undoCordon)
	}
	n.Spec.Unschedulable = true
}

func undoList(n *corev1.Node) sets.Set[string] {
	return sets.New(strings.Split(n.Annotations[v1alpha1.MaintenanceAnnotation], ",")...).Delete("")
}

func noteUndo(n *corev1.Node, what string) {
	n.Annotations[v1alpha1.MaintenanceAnnotation] = strings.Join(sets.List(undoList(n).Insert(what)), ",")
}

func release(n *corev1.Node) {
	undo := undoList(n)
	if undo.Has(undoCordon) {
		n.Spec.Unschedulable = false
	}
	if undo.Has(undoLabel) {
		delete(n.Labels, excludeLabel)
	}
	delete(n.Annotations, v1alpha1.MaintenanceAnnotation)
}
