package scheduling

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Confirm judges a provisional reservation of h. held must have every Host of its
// namespace that was reserved before h. Then, of any Hosts that are over a grant's
// limit together, the last one sees all the others, whichever coordinators reserved them.
func Confirm(grants binding.Grants, h *v1alpha1.Host, held []*v1alpha1.Host) binding.Confirmation {
	namespace, verdict := binding.Holder(h), binding.Confirmed
	if !grants.Offered(namespace, h) {
		return binding.Denied
	}
	for _, g := range grants[namespace] {
		others, ahead := 0, 0
		for _, other := range held {
			if other.Name == h.Name || !grants.Counts(g, other) {
				continue
			}
			others++
			// Of those that race, the lowest IDs stay, so that not all give way.
			if b := other.Spec.Binding; b == nil || !b.Provisional || b.ID < h.Spec.Binding.ID {
				ahead++
			}
		}
		switch {
		case !g.Selects(h):
		case ahead >= g.Max:
			return binding.Denied
		case others >= g.Max:
			verdict = binding.Undecided
		}
	}
	return verdict
}
