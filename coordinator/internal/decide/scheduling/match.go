package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Assignment gives a Machine a Host.
type Assignment struct {
	Machine *binding.Machine
	Host    *v1alpha1.Host
	// Wake says that the Host is off, and is only to be powered on.
	Wake bool
	// EraseSeconds is for the binding, since the claim that has it ends.
	EraseSeconds int64
}

// Match serves Machines, which must be waiting, oldest first: from the hosts that are kept for
// their pool, else from the oldest claim that fits, else by starting a host. For
// each that waits it says why. An assignment takes its host off the Scheduler only when an
// Update shows the binding.
func (s *Scheduler) Match(machines []*binding.Machine) (assignments []Assignment, waits map[binding.MachineRef]string) {
	waits = map[binding.MachineRef]string{}
	unserved, lastTaken, exhausted := map[binding.MachineRef]*demand{}, map[*demand]*candidate{}, map[*demand]bool{}
	for _, m := range slices.SortedFunc(slices.Values(machines), byAge) {
		if s.held[m.Ref] > 0 {
			continue
		}
		d := s.demandOf(m)
		var o *candidate
		if !exhausted[d] {
			if o = d.best(s.kept[d.pool]); o == nil {
				o = s.oldestFit(d, lastTaken[d])
				lastTaken[d] = cmp.Or(o, lastTaken[d])
			}
			if o == nil {
				o = d.best(s.standby)
			}
		}
		if o == nil {
			unserved[m.Ref], exhausted[d] = d, true
			continue
		}
		switch o.readiness {
		case returning:
			waits[m.Ref] = "Waiting for Host " + o.host.Name + ", which is being released and is kept for this pool. To do without it, cordon it"
		case starting, poweredOff:
			waits[m.Ref] = "Waiting for Host " + o.host.Name + " to power on"
		}
		// A Machine that is not initialized yet keeps its place, and is served next time.
		if m.Finalized && m.Ref.ID != "" && (o.readiness == unchanging || o.readiness == poweredOff) {
			assignments = append(assignments, Assignment{m, o.host, o.readiness == poweredOff, eraseSeconds(m, o.claim)})
		}
		s.replace(keyOf(o.host), &candidate{host: o.host, unavailable: cmp.Or(o.unavailable, v1alpha1.ReasonBound)})
		defer s.replace(keyOf(o.host), o)
	}

	why := map[*demand]string{}
	for ref, d := range unserved {
		if why[d] == "" {
			why[d] = s.explain(d)
		}
		waits[ref] = why[d]
	}
	maps.DeleteFunc(s.demands, func(_ demandKey, d *demand) bool { return why[d] == "" && lastTaken[d] == nil })
	return assignments, waits
}

// byAge breaks ties within a second by ID, which begins with the time at which it was given.
func byAge(a, b *binding.Machine) int {
	const unset = "~"
	return cmp.Or(a.Created.Compare(b.Created),
		cmp.Compare(cmp.Or(a.Ref.ID, unset), cmp.Or(b.Ref.ID, unset)),
		cmp.Compare(a.Ref.Name, b.Ref.Name))
}

func (s *Scheduler) explain(d *demand) string {
	total := len(s.candidates)
	if total == 0 {
		return "There is no Host in this namespace. Create one for each server that runs an agent"
	}
	counts := maps.Clone(s.out)
	maps.Copy(counts, d.free)
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	return fmt.Sprintf("0 of %d Hosts fit: %s. 'kubectl get hosts -A -o wide' has the details", total, strings.Join(parts, ", "))
}

func eraseSeconds(m *binding.Machine, c *lease.Claim) int64 {
	if m.Image == nil {
		return 0
	}
	return c.Room.EraseSeconds
}

func keyOf(h *v1alpha1.Host) types.NamespacedName {
	return types.NamespacedName{Namespace: h.Namespace, Name: h.Name}
}
