package scheduling

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// Scheduler keeps what each host offers, so that matching costs by what has
// changed and not by the size of the fleet.
type Scheduler struct {
	candidates map[types.NamespacedName]*candidate
	// free has the oldest claim first, and out counts the other hosts.
	free []*candidate
	out  tally
	// kept has each pool's own hosts, and standby those that are off or starting, by name.
	kept    map[binding.Pool][]*candidate
	standby []*candidate
	// held counts the Hosts whose binding names a Machine.
	held map[binding.MachineRef]int
	// demands are those of the Machines that waited at the last Match.
	demands map[demandKey]*demand
}

// tally counts hosts by why they cannot take a Machine.
type tally map[v1alpha1.Reason]int

// The reasons that depend on the Machine.
const (
	fits              v1alpha1.Reason = ""
	selectorMismatch  v1alpha1.Reason = "SelectorMismatch"
	formatUnsupported v1alpha1.Reason = "FormatUnsupported"
	keptForAnother    v1alpha1.Reason = "KeptForAnotherPool"
	imageOnly         v1alpha1.Reason = "ImageOnly"
	noImageDisk       v1alpha1.Reason = "NoImageDisk"
	imageDiskUnusable v1alpha1.Reason = "ImageDiskUnusable"
	diskTooSmall      v1alpha1.Reason = "DiskTooSmall"
	memoryTooSmall    v1alpha1.Reason = "MemoryTooSmall"
	agentTooOld       v1alpha1.Reason = "AgentTooOldForChecksumURL"
)

type candidate struct {
	host        *v1alpha1.Host
	claim       *lease.Claim
	place       int64
	unavailable v1alpha1.Reason
	readiness   readiness
	keptFor     binding.Pool
}

func byName(a, b *candidate) int { return cmp.Compare(a.host.Name, b.host.Name) }

// toggle takes o out of a sorted list, or puts it in.
func toggle(list []*candidate, o *candidate, order func(a, b *candidate) int) []*candidate {
	i, found := slices.BinarySearchFunc(list, o, order)
	if found {
		return slices.Delete(list, i, i+1)
	}
	return slices.Insert(list, i, o)
}

func byPlace(a, b *candidate) int {
	return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.host.Name, b.host.Name))
}

// demand is what some Machines ask of a host, and how the free hosts meet it.
type demand struct {
	demandKey
	selector labels.Selector
	free     tally
}

type demandKey struct {
	selectorText string
	format       lease.Format
	image        bool
	imageBytes   int64
	checksumURL  bool
	// pool is set only if a host is kept for it.
	pool binding.Pool
}

func (d *demand) misfit(o *candidate) v1alpha1.Reason {
	switch {
	case !d.selector.Matches(labels.Set(o.host.Labels)):
		return selectorMismatch
	case o.keptFor != (binding.Pool{}) && o.keptFor != d.pool:
		return keptForAnother
	case o.readiness == returning: // it makes no claim yet
	case !d.image && o.claim.ImageOnly:
		return imageOnly
	case d.image && imageMisfit(d.imageBytes, o.claim) != fits:
		return imageMisfit(d.imageBytes, o.claim)
	case d.checksumURL && !o.claim.ChecksumURLs:
		return agentTooOld
	case !slices.Contains(o.claim.Formats, d.format):
		return formatUnsupported
	}
	return fits
}

// New returns a Scheduler with no hosts.
func New() *Scheduler {
	return &Scheduler{candidates: map[types.NamespacedName]*candidate{}, kept: map[binding.Pool][]*candidate{}, out: tally{}, held: map[binding.MachineRef]int{}, demands: map[demandKey]*demand{}}
}

// Update takes in the newest facts of a host, whose Host may be gone.
func (s *Scheduler) Update(f *Facts) {
	var o *candidate
	if f.Host != nil {
		o = &candidate{host: f.Host, claim: f.Agent.Claim, place: f.Agent.Place}
		if c := f.Unavailable(); c != nil {
			o.unavailable, o.readiness = c.Reason, f.readiness()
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
	switch {
	case o.keptFor != (binding.Pool{}):
		if s.kept[o.keptFor] = toggle(s.kept[o.keptFor], o, byName); len(s.kept[o.keptFor]) == 0 {
			delete(s.kept, o.keptFor)
		}
	case o.readiness != unchanging:
		s.standby = toggle(s.standby, o, byName)
	}
	if o.unavailable != "" {
		addCount(s.out, o.unavailable, by)
		return
	}
	s.free = toggle(s.free, o, byPlace)
	for _, d := range s.demands {
		addCount(d.free, d.misfit(o), by)
	}
}

func addCount[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

func (s *Scheduler) demandOf(m *binding.Machine) *demand {
	key := demandKey{selectorText: m.Selector.String(), format: m.Bootstrap.Format}
	if m.Image != nil {
		key.image, key.imageBytes = true, m.Image.Bytes
		key.checksumURL = lease.IsChecksumURL(m.Image.Checksum)
	}
	if s.kept[m.Pool] != nil {
		key.pool = m.Pool
	}
	if s.demands[key] == nil {
		d := &demand{demandKey: key, selector: m.Selector, free: tally{}}
		for _, o := range s.free {
			d.free[d.misfit(o)]++
		}
		s.demands[key] = d
	}
	return s.demands[key]
}

// best returns the first host that fits and is free, else the nearest to that.
func (d *demand) best(among []*candidate) (best *candidate) {
	for _, o := range among {
		if (best == nil || o.readiness < best.readiness) && d.misfit(o) == fits {
			if best = o; o.readiness == unchanging {
				break
			}
		}
	}
	return best
}

// oldestFit looks no further back than after, unless that is nil.
func (s *Scheduler) oldestFit(d *demand, after *candidate) *candidate {
	if d.free[fits] == 0 {
		return nil
	}
	free := s.free
	if after != nil {
		i, _ := slices.BinarySearchFunc(free, after, byPlace)
		free = free[i:]
	}
	return free[slices.IndexFunc(free, func(o *candidate) bool { return d.misfit(o) == fits })]
}

func imageMisfit(bytes int64, c *lease.Claim) v1alpha1.Reason {
	switch {
	case c.NoImage != "":
		return imageDiskUnusable
	case c.Room == lease.Room{}:
		return noImageDisk
	case c.Room.DiskBytes < bytes:
		return diskTooSmall
	case c.Room.MemoryBytes < bytes:
		return memoryTooSmall
	}
	return fits
}
