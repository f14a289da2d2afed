package binding

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Market keeps what each host offers, so that matching costs by what has
// changed and not by the size of the fleet.
type Market struct {
	offers map[string]*offer
	// free has the oldest claim first, and out counts the other hosts.
	free []*offer
	out  tally
	// held counts the Hosts whose binding names a Machine.
	held map[v1alpha1.MachineReference]int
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
)

type offer struct {
	host        *v1alpha1.Host
	claim       *lease.Claim
	place       int64
	unavailable v1alpha1.Reason
}

func byPlace(a, b *offer) int {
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
}

func (d *demand) misfit(o *offer) v1alpha1.Reason {
	switch {
	case !d.selector.Matches(labels.Set(o.host.Labels)):
		return selectorMismatch
	case d.image && imageMisfit(d.imageBytes, o.claim) != fits:
		return imageMisfit(d.imageBytes, o.claim)
	case !slices.Contains(o.claim.Formats, d.format):
		return formatUnsupported
	}
	return fits
}

// NewMarket returns a Market with no hosts.
func NewMarket() *Market {
	return &Market{offers: map[string]*offer{}, out: tally{}, held: map[v1alpha1.MachineReference]int{}, demands: map[demandKey]*demand{}}
}

// Update takes in the newest facts of a host, whose Host may be gone.
func (k *Market) Update(f Facts) {
	var o *offer
	if f.Host != nil {
		o = &offer{host: f.Host, claim: f.Agent.Claim, place: f.Agent.Place}
		if c := Unavailable(f); c != nil {
			o.unavailable = c.Reason
		}
	}
	k.replace(f.HostName, o)
}

func (k *Market) replace(host string, o *offer) {
	if old := k.offers[host]; old != nil {
		k.count(old, -1)
		delete(k.offers, host)
	}
	if o != nil {
		k.offers[host] = o
		k.count(o, +1)
	}
}

func (k *Market) count(o *offer, by int) {
	if b := o.host.Spec.Binding; b != nil {
		addCount(k.held, b.Machine, by)
	}
	if o.unavailable != "" {
		addCount(k.out, o.unavailable, by)
		return
	}
	if i, found := slices.BinarySearchFunc(k.free, o, byPlace); found {
		k.free = slices.Delete(k.free, i, i+1)
	} else {
		k.free = slices.Insert(k.free, i, o)
	}
	for _, d := range k.demands {
		addCount(d.free, d.misfit(o), by)
	}
}

func addCount[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

func (k *Market) demandOf(m *Machine) *demand {
	key := demandKey{selectorText: m.Selector.String(), format: m.Bootstrap.Format}
	if m.Image != nil {
		key.image, key.imageBytes = true, m.Image.Bytes
	}
	if k.demands[key] == nil {
		d := &demand{demandKey: key, selector: m.Selector, free: tally{}}
		for _, o := range k.free {
			d.free[d.misfit(o)]++
		}
		k.demands[key] = d
	}
	return k.demands[key]
}

// oldestFit looks no further back than after, unless that is nil.
func (k *Market) oldestFit(d *demand, after *offer) *offer {
	if d.free[fits] == 0 {
		return nil
	}
	free := k.free
	if after != nil {
		i, _ := slices.BinarySearchFunc(free, after, byPlace)
		free = free[i:]
	}
	return free[slices.IndexFunc(free, func(o *offer) bool { return d.misfit(o) == fits })]
}
