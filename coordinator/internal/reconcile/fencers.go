package reconcile

import (
	"slices"
	"sync"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// fenceLists knows which agents list which hosts.
type fenceLists struct {
	mu                sync.RWMutex
	targets, listedBy map[string][]string
}

// update returns the hosts that were on the agent's list, or are now.
func (l *fenceLists) update(agent string, r *lease.Report) []string {
	var now []string
	if r != nil && r.Fencer != nil {
		for _, t := range r.Fencer.Targets {
			now = append(now, t.Host)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.targets[agent]
	if slices.Equal(before, now) {
		return slices.Clone(now)
	}
	if l.targets == nil {
		l.targets, l.listedBy = map[string][]string{}, map[string][]string{}
	}
	for _, host := range before {
		if l.listedBy[host] = slices.DeleteFunc(l.listedBy[host], func(by string) bool { return by == agent }); len(l.listedBy[host]) == 0 {
			delete(l.listedBy, host)
		}
	}
	for _, host := range now {
		l.listedBy[host] = append(l.listedBy[host], agent)
	}
	if l.targets[agent] = now; now == nil {
		delete(l.targets, agent)
	}
	return slices.Concat(before, now)
}

func (l *fenceLists) of(host string) []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clone(l.listedBy[host])
}

func (l *fenceLists) on(agent string) []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clone(l.targets[agent])
}

// mayFence believes no host on which a team has root.
func mayFence(h *v1alpha1.Host) bool { return h.Spec.Fencer && bindingOf(h).Machine.Namespace == "" }

// fencersOf takes only agents that are what their own Hosts say. h may be nil.
func (l *Loop) fencersOf(host string, h *v1alpha1.Host) (fencers []binding.Fencer) {
	names := l.fenceLists.of(host)
	if h != nil && h.Spec.Fencing != nil {
		for _, a := range h.Spec.Fencing.Open {
			names = append(names, a.Fencer)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		by, own := binding.Fencer{Name: name, Agent: l.io.Agents.Agent(name)}, l.io.Hosts.Get(name)
		r := by.Agent.Report
		if name == host || r == nil || own == nil || own.Spec.JournalID != string(r.Journal) {
			continue
		}
		if by.Allowed = mayFence(own); r.Fencer != nil {
			if i := slices.IndexFunc(r.Fencer.Targets, func(t lease.Target) bool { return t.Host == host }); i >= 0 {
				by.Target = &r.Fencer.Targets[i]
			}
		}
		if by.Target == nil && l.fencerAs(name, by.Agent).WillList() {
			continue // it counts as away until it has the entry
		}
		fencers = append(fencers, by)
	}
	return fencers
}
