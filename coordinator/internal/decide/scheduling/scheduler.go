package scheduling

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Scheduler keeps what each host offers, so that matching costs by what has
// changed and not by the size of the fleet.
type Scheduler struct {
	candidates map[types.NamespacedName]*candidate
	// free is in the order of preference.
	free []*candidate
	// kept has each pool's own hosts, and standby those that are off or starting.
	kept    map[binding.Pool][]*candidate
	standby []*candidate
	// held counts the Hosts whose binding names a Machine, and members has those of each pool.
	held    map[binding.MachineRef]int
	members map[binding.Pool][]*candidate
	// demands are those of the Machines that waited at the last Match.
	demands map[demandKey]*demand

	grants binding.Grants
	used   map[*binding.Grant]int
	// served says at which assignment each namespace last got a host.
	served      map[string]int
	assignments int
}

type candidate struct {
	host        *v1alpha1.Host
	hardware    binding.Hardware
	claim       *lease.Claim
	place       int64
	writeFailed bool
	unavailable v1alpha1.Reason
	readiness   readiness
	// keptFor alone may have the host, and pool has it.
	keptFor, pool binding.Pool
	// holder is the namespace against whose grants it counts, and lastTenant the one whose Machine last ran on it.
	holder, lastTenant string
}

// byPreference spares the better hosts for the Machines that need them.
func byPreference(a, b *candidate) int {
	switch {
	case a.writeFailed == b.writeFailed:
		return cmp.Or(a.hardware.Compare(b.hardware), cmp.Compare(a.place, b.place), cmp.Compare(a.host.Name, b.host.Name))
	case a.writeFailed:
		return 1
	}
	return -1
}

func byHardware(a, b *candidate) int {
	return cmp.Or(a.hardware.Compare(b.hardware), cmp.Compare(a.host.Name, b.host.Name))
}

// toggle takes o out of a sorted list, or puts it in.
func toggle(list []*candidate, o *candidate, order func(a, b *candidate) int) []*candidate {
	i, found := slices.BinarySearchFunc(list, o, order)
	if found {
		return slices.Delete(list, i, i+1)
	}
	return slices.Insert(list, i, o)
}

func toggleIn(pools map[binding.Pool][]*candidate, pool binding.Pool, o *candidate) {
	if pools[pool] = toggle(pools[pool], o, byHardware); len(pools[pool]) == 0 {
		delete(pools, pool)
	}
}

// New returns a Scheduler with no hosts and no grants.
func New() *Scheduler {
	return &Scheduler{
		candidates: map[types.NamespacedName]*candidate{}, kept: map[binding.Pool][]*candidate{}, members: map[binding.Pool][]*candidate{},
		held: map[binding.MachineRef]int{}, demands: map[demandKey]*demand{}, used: map[*binding.Grant]int{}, served: map[string]int{},
	}
}

// SetGrants replaces the grants.
func (s *Scheduler) SetGrants(grants binding.Grants) {
	s.grants = grants
	clear(s.demands)
	clear(s.used)
	for _, o := range s.candidates {
		s.countUse(o, +1)
	}
}

// Update takes in the newest facts of a host, whose Host may be gone.
func (s *Scheduler) Update(f *Facts) {
	var o *candidate
	if f.Host != nil {
		o = &candidate{
			host: f.Host, hardware: binding.HardwareOf(f.Host), claim: f.Agent.Claim, place: f.Agent.Place, writeFailed: f.WriteFailed,
			pool: f.Pool, holder: cmp.Or(binding.MachineOf(f.Host).Namespace, f.KeptFor.Namespace), lastTenant: f.LastTenant(),
		}
		if c := f.Unavailable(); c != nil {
			o.unavailable, o.readiness = c.Reason, f.readiness()
			// Its report may be an old one. Unless it counts as in Confirm, other hosts are reserved and denied without end.
			o.holder = cmp.Or(binding.Holder(f.Host), o.holder)
		}
		if o.readiness == starting || o.readiness == poweredOff {
			o.claim = claimOf(f.Offer())
		}
		if o.unavailable == "" || o.readiness != unchanging {
			o.keptFor = f.KeptFor
		}
	}
	s.replace(f.Key, o)
}

func (s *Scheduler) replace(host types.NamespacedName, o *candidate) {
	if old := s.candidates[host]; old != nil {
		s.count(old, -1)
		delete(s.candidates, host)
	}
	if o != nil {
		s.candidates[host] = o
		s.count(o, +1)
	}
}

func (s *Scheduler) count(o *candidate, by int) {
	if o.host.Spec.Binding != nil {
		addCount(s.held, binding.MachineOf(o.host), by)
	}
	if s.countUse(o, by); o.pool != (binding.Pool{}) {
		toggleIn(s.members, o.pool, o)
	}
	switch {
	case o.keptFor != (binding.Pool{}):
		toggleIn(s.kept, o.keptFor, o)
	case o.readiness != unchanging:
		s.standby = toggle(s.standby, o, byHardware)
	}
	if o.unavailable == "" {
		s.free = toggle(s.free, o, byPreference)
	}
	for _, d := range s.demands {
		if d.tally != nil {
			addCount(d.tally, d.verdict(o), by)
		}
	}
}

func (s *Scheduler) countUse(o *candidate, by int) {
	for _, g := range s.grants[o.holder] {
		if s.grants.Counts(g, o.host) {
			addCount(s.used, g, by)
		}
	}
}

// full returns a grant that has no room for the host, or nil.
func (s *Scheduler) full(namespace string, o *candidate) *binding.Grant {
	for _, g := range s.grants[namespace] {
		if s.used[g] >= g.Max && o.holder != namespace && g.Selects(o.host) {
			return g
		}
	}
	return nil
}

func addCount[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}
