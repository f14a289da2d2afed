package serve

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

// showNoAuthority says on every Host why the coordinator cannot start.
func showNoAuthority(ctx context.Context, c client.Client, namespace string, cause error) error {
	var hosts v1alpha1.HostList
	if err := c.List(ctx, &hosts, client.InNamespace(namespace)); err != nil {
		return err
	}
	var g errgroup.Group
	g.SetLimit(reconcile.Workers)
	for _, h := range hosts.Items {
		next := h.DeepCopy()
		refute := func(kind v1alpha1.ConditionType) {
			meta.SetStatusCondition(&next.Status.Conditions, metav1.Condition{
				Type: string(kind), Status: metav1.ConditionFalse, Reason: string(v1alpha1.ReasonNoCA), Message: "The coordinator cannot start: " + cause.Error(),
			})
		}
		if refute(v1alpha1.AgentConnected); h.Status.Phase == v1alpha1.PhaseAvailable {
			next.Status.Phase = v1alpha1.PhaseEnrolled
			refute(v1alpha1.Available)
		}
		if !slices.Equal(h.Status.Conditions, next.Status.Conditions) {
			g.Go(func() error { return client.IgnoreNotFound(c.Status().Patch(ctx, next, client.MergeFrom(&h))) })
		}
	}
	return g.Wait()
}
