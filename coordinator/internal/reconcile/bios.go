package reconcile

import (
	"context"
	"errors"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

var errBIOSBudget = errors.New("the agent's report keeps changing; see its log")

// biosState is "" for a Host that is gone or going, which must keep no other waiting.
func biosState(h *v1alpha1.Host) v1alpha1.BIOSOrderState {
	if h == nil || h.DeletionTimestamp != nil {
		return ""
	}
	return binding.BIOSOrderOf(h).State
}

// biosTurn looks at the watch first, or it could catch up in between.
func (l *Loop) biosTurn(h *v1alpha1.Host) binding.BIOSTurn {
	if biosState(h) == "" {
		return binding.BIOSTurn{}
	}
	watched := l.io.Hosts.Watched(h.Name)
	firstOther := func(state v1alpha1.BIOSOrderState) string {
		for _, other := range l.io.Hosts.Find(byBIOSState, string(state)) {
			if other.Name != h.Name {
				return other.Name
			}
		}
		return ""
	}
	// Next before Applying, so that a Host that moves on meanwhile is not missed.
	next := firstOther(v1alpha1.BIOSNext)
	return binding.BIOSTurn{Current: watched != nil && watched.ResourceVersion == h.ResourceVersion, Next: next, Applying: firstOther(v1alpha1.BIOSApplying)}
}

// biosTurnChanged wakes the Hosts that may be waiting for the turn.
func (l *Loop) biosTurnChanged(was, is v1alpha1.BIOSOrderState) {
	if was == is || was != v1alpha1.BIOSNext && was != v1alpha1.BIOSApplying {
		return
	}
	for _, state := range []v1alpha1.BIOSOrderState{v1alpha1.BIOSNext, v1alpha1.BIOSOrdered} {
		for _, h := range l.io.Hosts.Find(byBIOSState, string(state)) {
			l.io.Queue.Add(l.hostKey(h.Name))
		}
	}
}

// setBIOSOrder counts as a status, since an agent's report can cause it.
func (p *pass) setBIOSOrder(ctx context.Context, o *v1alpha1.BIOSOrder) error {
	if !p.budget().statuses.AllowN(p.io.Process.Now(), 1) {
		return errBIOSBudget
	}
	return p.patchHost(ctx, func(h *v1alpha1.Host) { h.Spec.BIOSOrder = o })
}
