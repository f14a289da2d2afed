package entries

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Problem says why no fencer gets the entry of a Host with spec.bmc, or returns nil.
func Problem(h *v1alpha1.Host, fencers []Fencer, secrets Secrets) *binding.Condition {
	because := func(reason v1alpha1.Reason, format string, args ...any) *binding.Condition {
		return binding.False(v1alpha1.Fenceable, reason, format, args...)
	}
	b := h.Spec.BMC
	if _, err := secrets.entry(h); err != nil {
		return because(v1alpha1.ReasonInvalidCredentials, "spec.bmc names Secret %s, but %v", binding.Quote(b.CredentialsName), err)
	}
	if b.FencerSelector == nil {
		return because(v1alpha1.ReasonNoFencerSelected, "spec.bmc has no fencerSelector, so no fencer gets its password. Select fencers by their labels, or all with {}")
	}
	if _, err := metav1.LabelSelectorAsSelector(b.FencerSelector); err != nil {
		return because(v1alpha1.ReasonNoFencerSelected, "spec.bmc.fencerSelector is no valid label selector. Correct its keys, operators and values")
	}
	var lasting, brief *binding.Condition
	for _, f := range fencers {
		if !f.selectedBy(h) {
			continue
		}
		_, listed := f.target(h.Name)
		switch why := f.obstacle(); {
		case why == "" || listed:
			return nil
		case f.Report == nil:
			brief = cmp.Or(brief, because(v1alpha1.ReasonNoFencer, "Fencer %s %s", f.Name, why))
		default:
			lasting = cmp.Or(lasting, because(v1alpha1.ReasonNoFencerSelected, "Fencer %s %s", f.Name, why))
		}
	}
	return cmp.Or(brief, lasting, because(v1alpha1.ReasonNoFencerSelected,
		"spec.bmc.fencerSelector matches no other Host with spec.fencer. Give a fencer those labels and spec.fencer: true, or correct the selector"))
}

// obstacle says why a host with spec.fencer gets no further entry, or returns "".
func (f Fencer) obstacle() string {
	if why := f.unfit(); why != "" || len(f.targets()) < lease.MaxTargets {
		return why
	}
	return fmt.Sprintf("has %d hosts on its list, which is the limit; share them among more fencers", lease.MaxTargets)
}

// Standing is all of a fencer on which the [Problem] of a Host that it does not list rests.
// It is zero for a host without spec.fencer.
type Standing struct {
	fencer           bool
	labels, obstacle string
}

// Standing is for telling when that has changed.
func (f Fencer) Standing() Standing {
	if f.Host == nil || !f.Host.Spec.Fencer {
		return Standing{}
	}
	return Standing{true, labels.Set(f.Host.Labels).String(), f.obstacle()}
}
