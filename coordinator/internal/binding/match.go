package binding

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Win gives a Machine a Host.
type Win struct {
	Machine *Machine
	Host    *v1alpha1.Host
}

// Waiting says that the Machine lacks nothing but a host.
func (m *Machine) Waiting() bool {
	_, stopped := needsBootstrap(m)
	return m.Host == "" && !m.hadHost() && !m.Deleting && !m.Vacating && !m.Paused && m.Failure == nil && !stopped
}

// hadHost finds the traces of a binding whose annotations were edited away.
func (m *Machine) hadHost() bool {
	return HostOf(m.ProviderID) != "" || m.LinkedNode != nil || m.HasAddresses
}

// Match serves waiting Machines oldest first, each from the oldest claim that
// fits it. For each of the others it says why none does. A win takes its host
// off the Market only when an Update shows the binding.
func (k *Market) Match(machines []*Machine) (wins []Win, waits map[v1alpha1.MachineReference]string) {
	unserved, lastTaken := map[v1alpha1.MachineReference]*demand{}, map[*demand]*offer{}
	for _, m := range slices.SortedFunc(slices.Values(machines), byAge) {
		if !m.Waiting() || k.held[m.Ref] > 0 {
			continue
		}
		d := k.demandOf(m)
		o := k.oldestFit(d, lastTaken[d])
		if o == nil {
			unserved[m.Ref] = d
			continue
		}
		// A Machine that is not adopted yet keeps its place, and wins next time.
		if m.Finalized && m.Ref.ID != "" {
			wins = append(wins, Win{m, o.host})
		}
		lastTaken[d] = o
		k.replace(o.host.Name, &offer{host: o.host, unavailable: v1alpha1.ReasonBound})
		defer k.replace(o.host.Name, o)
	}

	waits = map[v1alpha1.MachineReference]string{}
	why := map[*demand]string{}
	for ref, d := range unserved {
		if why[d] == "" {
			why[d] = k.explain(d)
		}
		waits[ref] = why[d]
	}
	maps.DeleteFunc(k.demands, func(_ demandKey, d *demand) bool { return why[d] == "" && lastTaken[d] == nil })
	return wins, waits
}

// byAge breaks ties within a second by ID, which begins with the time of adoption.
func byAge(a, b *Machine) int {
	const unadopted = "~"
	return cmp.Or(a.Created.Compare(b.Created),
		cmp.Compare(cmp.Or(a.Ref.ID, unadopted), cmp.Or(b.Ref.ID, unadopted)),
		cmp.Compare(a.Ref.Name, b.Ref.Name))
}

func (k *Market) explain(d *demand) string {
	total := len(k.offers)
	if total == 0 {
		return "There is no Host in this namespace. Create one for each server that runs an agent"
	}
	counts := maps.Clone(k.out)
	maps.Copy(counts, d.free)
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	return fmt.Sprintf("0 of %d Hosts fit: %s. 'kubectl get hosts -A -o wide' has the details", total, strings.Join(parts, ", "))
}
