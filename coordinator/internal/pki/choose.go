package pki

import (
	"maps"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// hostCounts counts the enrolled Hosts by the ID of their Authority, which is ""
// for those that do not say.
type hostCounts map[string]int

func countHosts(hosts []*v1alpha1.Host) hostCounts {
	c := hostCounts{}
	for _, h := range hosts {
		if h.Spec.EnrollmentID != "" {
			c[h.Annotations[v1alpha1.AuthorityAnnotation]]++
		}
	}
	return c
}

// named counts the Hosts that name the Authority.
func (c hostCounts) named(ca *contents) int { return c[ca.authority.ID] }

// fitting adds those that name none, unless the Authority has signed for nobody.
func (c hostCounts) fitting(ca *contents) int {
	if c.unused(ca) {
		return 0
	}
	return c.named(ca) + c[""]
}

func (c hostCounts) unused(ca *contents) bool { return ca.Unused && c.named(ca) == 0 }

// fitsNoHost says that there are enrolled Hosts, and that none is of this Authority.
func (c hostCounts) fitsNoHost(ca *contents) bool { return len(c) > 0 && c.fitting(ca) == 0 }

// wanted returns the ID that most Hosts need, be that Authority at hand or not. ca wins a tie.
func (c hostCounts) wanted(ca *contents) string {
	wanted, most := ca.authority.ID, c.fitting(ca)
	for _, id := range slices.Sorted(maps.Keys(c)) {
		if c[id] > most {
			wanted, most = id, c[id]
		}
	}
	return wanted
}

// choose returns the Authority to serve, or nil if there is none. main is that in
// the Secret, or nil. Of the others, the earlier wins a tie.
//
// The Secret has the last word, except where another Authority lets in more hosts.
func (c hostCounts) choose(main *contents, others []*contents) *contents {
	var best *contents
	for _, ca := range others {
		if best == nil || c.named(ca) > c.named(best) || c.unused(best) && !c.unused(ca) {
			best = ca
		}
	}
	switch {
	case main == nil:
		return best
	case best == nil:
		return main
	case c.named(best) > c.fitting(main), c.unused(main) && !c.unused(best) && !c.fitsNoHost(best):
		return best
	}
	return main
}
