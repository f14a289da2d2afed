package binding

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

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

const (
	selectorMismatch  = "SelectorMismatch"
	formatUnsupported = "FormatUnsupported"
)

// Match serves waiting Machines oldest first, each from the oldest claim that
// fits it. For each of the others it says why none does.
func Match(machines []*Machine, hosts []Facts) (wins []Win, waits map[v1alpha1.MachineReference]string) {
	var free []Facts
	out := map[string]int{}
	reserved := map[v1alpha1.MachineReference]bool{}
	for _, h := range hosts {
		if b := h.Binding(); b != nil {
			reserved[b.Machine] = true
		}
		if c := Unavailable(h); c != nil {
			out[string(c.Reason)]++
		} else {
			free = append(free, h)
		}
	}
	slices.SortFunc(free, func(a, b Facts) int {
		return cmp.Or(cmp.Compare(a.Agent.Place, b.Agent.Place), cmp.Compare(a.HostName, b.HostName))
	})

	var unserved []*Machine
	for _, m := range slices.SortedFunc(slices.Values(machines), byAge) {
		if !m.Waiting() || reserved[m.Ref] {
			continue
		}
		i := slices.IndexFunc(free, func(h Facts) bool { return misfit(m, h) == "" })
		if i < 0 {
			unserved = append(unserved, m)
			continue
		}
		// A Machine that is not adopted yet keeps its place, and wins next time.
		if m.Finalized && m.Ref.ID != "" {
			wins = append(wins, Win{m, free[i].Host})
		}
		free = slices.Delete(free, i, i+1)
		out[string(v1alpha1.ReasonBound)]++
	}

	waits = map[v1alpha1.MachineReference]string{}
	for _, m := range unserved {
		counts := maps.Clone(out)
		for _, h := range free {
			counts[misfit(m, h)]++
		}
		waits[m.Ref] = explain(len(hosts), counts)
	}
	return wins, waits
}

// byAge breaks ties within a second by ID, which begins with the time of adoption.
func byAge(a, b *Machine) int {
	const unadopted = "~"
	return cmp.Or(a.Created.Compare(b.Created),
		cmp.Compare(cmp.Or(a.Ref.ID, unadopted), cmp.Or(b.Ref.ID, unadopted)),
		cmp.Compare(a.Ref.Name, b.Ref.Name))
}

func misfit(m *Machine, h Facts) string {
	switch {
	case !m.Selector.Matches(labels.Set(h.Host.Labels)):
		return selectorMismatch
	case !slices.Contains(h.Agent.Claim.Formats, m.Bootstrap.Format):
		return formatUnsupported
	}
	return ""
}

func explain(total int, counts map[string]int) string {
	if total == 0 {
		return "There is no Host in this namespace. Create one for each server that runs an agent"
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	return fmt.Sprintf("0 of %d Hosts fit: %s. 'kubectl get hosts -A -o wide' has the details", total, strings.Join(parts, ", "))
}
