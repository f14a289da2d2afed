//go:build simulation

package simulation

import (
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// The checks on power: promise 6, and rule 8.

// powerOrder is a request, a remediation's try or a fencer's attempt.
type powerOrder struct {
	host     int
	recorded moment
	// meant says that an operator or a health check was behind it.
	meant, byFencer, ran bool
	// waived says that an operator has vouched for its fencer, or removed its record by force.
	waived bool
	// serving is whose Ready Node the host ran when it was recorded.
	serving *tenancy
}

// powerOrdersWritten takes no word for why the Host has them.
func (h *history) powerOrdersWritten(slot int, host *v1alpha1.Host) {
	record := func(id string, meant, byFencer bool) {
		if h.orders[lease.RequestID(id)] == nil {
			h.orders[lease.RequestID(id)] = &powerOrder{host: slot, recorded: h.moment(), meant: meant, byFencer: byFencer}
			if n := h.kube.nodes.now[slot]; n != nil && n.Ready {
				h.orders[lease.RequestID(id)].serving = n.of
			}
		}
	}
	t, request := h.tenancyOf(host), host.Spec.Request
	if request != nil {
		record(request.ID, !request.Action.Cleans(), false)
	}
	if r := host.Spec.Remediation; r != nil {
		record(r.ID, t != nil && t.life.unhealthy, false)
	}
	if f := host.Spec.Fencing; f != nil {
		for _, a := range f.Open {
			h.wantHeldOff(host, a)
			record(a.ID, request != nil && request.Action == a.Action || t != nil && (t.life.deleted != 0 || t.life.unhealthy), true)
		}
	}
}

func (h *history) waiveAttempts(slot int) {
	for _, o := range h.orders {
		o.waived = o.waived || o.host == slot && o.byFencer
	}
}

func (h *history) powerCut(slot int, id lease.RequestID) {
	h.wantWriteSpared(slot, id)
	switch o, t := h.orders[id], h.hosts[slot].holds; {
	case o == nil || o.host != slot || !o.meant:
		h.harmed(OnlyAnOrder, "%s cut the power of %s, which nobody ordered", id, hostNames[slot])
	case o.ran:
		h.harmed(OnlyAnOrder, "%s cut the power a second time", id)
	case t != nil && t.reserved > o.recorded && !o.waived:
		h.broken(OnlyAnOrder, "%s came late, and cut the power of the next tenant, %s", id, t.id)
	case o.byFencer:
		o.ran = true
		h.Counts["power cuts by a fencer"]++
	default:
		o.ran = true
		h.Counts["power cuts by the host's agent"]++
	}
}

// wantNoPowerCutComing does not wait for a fencer that is in mid-order to wake.
func (h *history) wantNoPowerCutComing(t *tenancy) {
	for _, s := range h.servers {
		for _, l := range s.agent.links[:s.fenced()] {
			if l.order == nil || !s.agent.up() || l.order.Action == lease.ActionOn {
				continue
			}
			if o := h.orders[l.order.Request]; o != nil && o.host == t.host && o.recorded < t.reserved && !o.ran && !o.waived {
				h.broken(OnlyAnOrder, "%s was bound as %s while %s is about to cut its power", l.host, t.id, s.agent.name)
			}
		}
	}
}

func (h *history) saidOff(target, fencer *server) {
	if fencer.allowed() {
		h.hosts[target.slot].saidOff = h.moment()
	} else {
		h.Counts["readings by a fencer that is not allowed"]++
	}
}

func (h *history) statusWritten(slot int, s *v1alpha1.HostStatus) {
	if (s.Phase == v1alpha1.PhaseOff || s.Power == v1alpha1.PowerOff) && h.hosts[slot].saidOff == 0 {
		h.harmed(FencedMeansSeen, "Host %s shows Off, which its BMC never said to an allowed fencer", hostNames[slot])
	}
}

// seenOff lets a deleted Host go by a reading of any age, since nobody orders a power-off for that.
func (h *history) seenOff(t *tenancy) bool {
	said := h.hosts[t.host].saidOff
	return said > t.reserved || t.pruned && said != 0
}

func (h *history) nodeTainted(t *tenancy) {
	if h.Counts["taints"]++; !h.seenOff(t) {
		h.broken(FencedMeansSeen, "the Node of %s is out of service, but its BMC never said off to an allowed fencer", t.id)
	}
}

// releasedWithoutWarning is for a Machine that is let go with no Event Unfenced.
func (h *history) releasedWithoutWarning(t *tenancy) {
	if t == nil || h.servers[t.host].kubelet != t || t.unrecorded || h.hosts[t.host].amnesia || h.kube.going(t.life.namespace) {
		return
	}
	if h.Counts["fenced deletions"]++; !h.seenOff(t) {
		h.broken(FencedMeansSeen, "the deletion of %s went on as fenced, but its BMC never said off to an allowed fencer", t.id)
	}
}
