package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Assignment gives a Machine a Host.
type Assignment struct {
	Machine *binding.Machine
	Host    *v1alpha1.Host
	// Wake says that the Host is off, and is only to be powered on.
	Wake bool
	// These are for the binding.
	EraseSeconds int64
	Provisional  bool
	InPlaceAfter string

	// lastTurn is what Scheduler.served had for the namespace before.
	lastTurn int
}

// ReturnTurn is for an Assignment that could not be written, or its namespace would go to the end of the line for nothing.
func (s *Scheduler) ReturnTurn(a Assignment) {
	s.served[a.Machine.Ref.Namespace] = min(s.served[a.Machine.Ref.Namespace], a.lastTurn)
}

// Wait says why a Machine has no host.
type Wait struct {
	Reason  v1alpha1.Reason
	Message string
}

// round is one call of Match.
type round struct {
	*Scheduler
	assigned []Assignment
	waits    map[binding.MachineRef]Wait
	unserved map[binding.MachineRef]*demand
	// lastTaken is where the search for a demand goes on, and exhausted has the demands that found nothing.
	lastTaken map[*demand]*candidate
	exhausted map[*demand]bool
	// taken are the hosts that are out of the Scheduler until the round ends.
	taken []*candidate
}

// Match serves Machines, which must be waiting. Namespaces take turns, and each has
// its oldest Machine served first. For each that waits it says why. An assignment
// takes its host off the Scheduler only when an Update shows the binding.
func (s *Scheduler) Match(machines []*binding.Machine) ([]Assignment, map[binding.MachineRef]Wait) {
	r := round{
		Scheduler: s, waits: map[binding.MachineRef]Wait{}, unserved: map[binding.MachineRef]*demand{},
		lastTaken: map[*demand]*candidate{}, exhausted: map[*demand]bool{},
	}
	var turns []string
	lines := map[string][]*binding.Machine{}
	for _, m := range slices.SortedFunc(slices.Values(machines), byAge) {
		namespace := m.Ref.Namespace
		if s.held[m.Ref] > 0 {
			continue
		}
		if lines[namespace] = append(lines[namespace], m); len(lines[namespace]) == 1 {
			turns = append(turns, namespace)
		}
	}
	slices.SortStableFunc(turns, func(a, b string) int { return cmp.Compare(s.served[a], s.served[b]) })
	for ; len(turns) > 0; turns = turns[1:] {
		line := lines[turns[0]]
		if i := slices.IndexFunc(line, r.serve); i >= 0 {
			lines[turns[0]], turns = line[i+1:], append(turns, turns[0])
		}
	}

	why := map[*demand]Wait{}
	for ref, d := range r.unserved {
		if why[d] == (Wait{}) {
			s.startTally(d)
			why[d] = s.explain(d)
		}
		r.waits[ref] = why[d]
	}
	maps.DeleteFunc(s.demands, func(_ demandKey, d *demand) bool { return why[d] == Wait{} })
	for _, o := range r.taken {
		s.replace(keyOf(o.host), o)
	}
	return r.assigned, r.waits
}

// serve says whether there is a host for the Machine.
func (r *round) serve(m *binding.Machine) bool {
	d := r.demandOf(m)
	o := r.choose(m, d)
	if o == nil {
		r.unserved[m.Ref], r.exhausted[d] = d, true
		return false
	}
	switch o.readiness {
	case returning:
		r.waits[m.Ref] = Wait{v1alpha1.ReasonNoHostAvailable, "Waiting for Host " + o.host.Name + ", which is being released and is kept for this pool. To do without it, cordon it"}
	case starting, poweredOff:
		r.waits[m.Ref] = Wait{v1alpha1.ReasonNoHostAvailable, "Waiting for Host " + o.host.Name + " to power on"}
	}
	// A Machine that is not initialized yet keeps its place, and is served next time.
	if m.Finalized && m.Ref.ID != "" && (o.readiness == unchanging || o.readiness == poweredOff) {
		r.assign(m, d, o)
	}
	r.taken = append(r.taken, o)
	r.replace(keyOf(o.host), &candidate{
		host: o.host, hardware: o.hardware, unavailable: cmp.Or(o.unavailable, v1alpha1.ReasonBound), pool: m.Pool, holder: d.namespace,
	})
	return true
}

func (r *round) assign(m *binding.Machine, d *demand, o *candidate) {
	a := Assignment{Machine: m, Host: o.host, Wake: o.readiness == poweredOff, lastTurn: r.served[d.namespace]}
	a.Provisional = o.holder != d.namespace && slices.ContainsFunc(r.grants[d.namespace], func(g *binding.Grant) bool { return g.Max < binding.Unlimited })
	if m.Image != nil {
		a.EraseSeconds = o.claim.Room.EraseSeconds
	} else if d.handsOver(o) {
		a.InPlaceAfter = o.lastTenant
	}
	if r.assigned = append(r.assigned, a); !a.Wake { // the host that it starts is its turn
		r.assignments++
		r.served[d.namespace] = r.assignments
	}
}

// choose prefers a host that is kept for the Machine's pool, then a free one, then one that can be started.
func (r *round) choose(m *binding.Machine, d *demand) *candidate {
	if r.exhausted[d] {
		return nil
	}
	if o := r.nearest(d, r.kept[d.pool], nil); o != nil || r.atQuota(d.namespace) {
		return o
	}
	var o *candidate
	load := r.spread(m)
	switch {
	case d.tally != nil && d.tally[fits] == 0:
	case load != nil:
		o = r.nearest(d, r.free, load)
	default:
		from := 0
		if last := r.lastTaken[d]; last != nil {
			from, _ = slices.BinarySearchFunc(r.free, last, byPreference)
		}
		o = r.nearest(d, r.free[from:], nil)
		r.lastTaken[d] = cmp.Or(o, r.lastTaken[d])
	}
	if o == nil {
		o = r.nearest(d, r.standby, load)
	}
	return o
}

// nearest returns, of the hosts that fit and are nearest to being free, the first with the least load. load may be nil.
func (r *round) nearest(d *demand, among []*candidate, load func(*candidate) int) (best *candidate) {
	least := 0
	for _, o := range among {
		n := 0
		if load != nil {
			n = load(o)
		}
		if better := best == nil || cmp.Or(cmp.Compare(o.readiness, best.readiness), cmp.Compare(n, least)) < 0; better && d.takes(o) && r.full(d.namespace, o) == nil {
			if best, least = o, n; o.readiness == unchanging && n == 0 {
				break
			}
		}
	}
	return best
}

// spread returns how many of the pool's hosts share a host's value of spreadBy, or nil without one.
func (r *round) spread(m *binding.Machine) func(*candidate) int {
	if m.SpreadBy == "" {
		return nil
	}
	counts := map[string]int{}
	for _, member := range r.members[m.Pool] {
		counts[member.host.Labels[m.SpreadBy]]++
	}
	counts[""] = math.MaxInt - 1 // nobody knows where such a host stands
	return func(o *candidate) int {
		if o.writeFailed {
			return math.MaxInt
		}
		return counts[o.host.Labels[m.SpreadBy]]
	}
}

// atQuota says that the namespace has grants, and none has room.
func (s *Scheduler) atQuota(namespace string) bool {
	own := s.grants[namespace]
	return len(own) > 0 && !slices.ContainsFunc(own, func(g *binding.Grant) bool { return s.used[g] < g.Max })
}

// byAge breaks ties within a second by ID, which begins with the time at which it was given.
func byAge(a, b *binding.Machine) int {
	const unset = "~"
	return cmp.Or(a.Created.Compare(b.Created),
		cmp.Compare(cmp.Or(a.Ref.ID, unset), cmp.Or(b.Ref.ID, unset)),
		cmp.Compare(a.Ref.Name, b.Ref.Name), cmp.Compare(a.Ref.Namespace, b.Ref.Namespace))
}

// explain names no other namespace.
func (s *Scheduler) explain(d *demand) Wait {
	total := len(s.candidates)
	if total == 0 {
		return Wait{v1alpha1.ReasonNoHostAvailable, "There is no Host in the coordinator's namespace. Create one for each server that runs an agent"}
	}
	wanted := total - d.tally[selectorMismatch] - d.tally[belowMinimum] - d.tally[v1alpha1.ReasonNotGranted]
	for _, g := range s.grants[d.namespace] {
		switch {
		case s.used[g] < g.Max || d.tally[fits] == 0 && (wanted == 0 || !s.atQuota(d.namespace)):
		case g.Max == 0:
			return Wait{v1alpha1.ReasonQuotaReached, fmt.Sprintf("HostGrant %s allows namespace %s no host. Ask for a higher spec.maxHosts", g.Name, d.namespace)}
		default:
			return Wait{v1alpha1.ReasonQuotaReached, fmt.Sprintf(
				"Namespace %s has all the %d hosts that HostGrant %s allows, with those that are being cleaned or keep a pool's data. Delete a Machine, or ask for a higher spec.maxHosts", d.namespace, g.Max, g.Name)}
		}
	}
	var parts, advice []string
	for _, reason := range slices.Sorted(maps.Keys(d.tally)) {
		parts = append(parts, fmt.Sprintf("%d %s", d.tally[reason], reason))
		if remedy, known := remedies[reason]; known {
			advice = append(advice, remedy)
		}
	}
	if wanted == 0 && d.tally[selectorMismatch] > 0 {
		advice = append(advice, "Compare hostSelector with 'kubectl get hosts -A --show-labels'")
	} else {
		advice = append(advice, "'kubectl get hosts -A -o wide' has the details")
	}
	return Wait{v1alpha1.ReasonNoHostAvailable, fmt.Sprintf("0 of %d Hosts fit: %s. %s", total, strings.Join(parts, ", "), strings.Join(advice, ". "))}
}

func keyOf(h *v1alpha1.Host) types.NamespacedName {
	return types.NamespacedName{Namespace: h.Namespace, Name: h.Name}
}
