// Package entries decides which fencer holds the BMC credentials of which Host with spec.bmc.
package entries

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// emptyRevision is that of an entry with no address and no password.
const emptyRevision = "empty"

// Fencer is a host that has entries, or may get some.
type Fencer struct {
	Name string
	// Host and Report are nil if there is none.
	Host   *v1alpha1.Host
	Report *lease.Report
}

// unfit says why a host with spec.fencer gets no password now, or returns "".
func (f Fencer) unfit() string {
	switch r := f.Report; {
	case r == nil:
		return "is not connected; bring its agent back"
	case f.Host.Spec.JournalID != string(r.Journal) || r.Journal == "":
		return "has a journal that its Host does not know; see its condition Available"
	case f.servedTeam():
		return "has a system on which a team has had root; reinstall it, or select another"
	case !r.TakesEntries():
		return "has an older agent; upgrade hostlease-agent there"
	}
	return ""
}

func (f Fencer) servedTeam() bool {
	if b := f.Host.Spec.Binding; b != nil && b.Machine.Namespace != "" {
		return true
	}
	facts := binding.HostFacts{Host: f.Host, Agent: lease.Agent{Report: f.Report}}
	return facts.LastTenant() != "" // with no Key, the Host's own namespace reads as ""
}

func (f Fencer) selectedBy(h *v1alpha1.Host) bool {
	if h.Spec.BMC == nil || f.Host == nil || !f.Host.Spec.Fencer || f.Name == h.Name {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(h.Spec.BMC.FencerSelector) // nil selects nothing
	return err == nil && selector.Matches(labels.Set(f.Host.Labels))
}

// owes says that the fencer has yet to close an attempt on the Host.
func (f Fencer) owes(h *v1alpha1.Host) bool {
	return h.Spec.Fencing != nil && slices.ContainsFunc(h.Spec.Fencing.Open, func(a v1alpha1.Attempt) bool { return a.Fencer == f.Name })
}

func (f Fencer) targets() []lease.Target {
	if f.Report == nil || f.Report.Fencer == nil {
		return nil
	}
	return f.Report.Fencer.Targets
}

func (f Fencer) target(host string) (_ lease.Target, listed bool) {
	if i := slices.IndexFunc(f.targets(), func(t lease.Target) bool { return t.Host == host }); i >= 0 {
		return f.targets()[i], true
	}
	return lease.Target{}, false
}

// room is how many entries the fencer can have beside those of its config.
func (f Fencer) room() int {
	n := lease.MaxTargets
	for _, t := range f.targets() {
		if t.Revision == "" {
			n--
		}
	}
	return n
}

// HasEntries says that the fencer holds one from the coordinator.
func (f Fencer) HasEntries() bool {
	return slices.ContainsFunc(f.targets(), func(t lease.Target) bool { return t.Revision != "" })
}

// WillList says that the fencer gets an entry for each Host to which it owes an answer. So a
// report without one is from before that, and is no word that the attempt is over.
func (f Fencer) WillList() bool { return f.Report.TakesEntries() && f.room() > 0 }

// rank says which entries go first onto a list that cannot hold all.
type rank int

const (
	running rank = iota
	owed
	held
	fresh
)

type wanted struct {
	lease.Entry
	rank rank
}

// Plan returns what is to change on the list of a fencer that takes entries. hosts
// are those with spec.bmc or an open attempt, each once.
func (f Fencer) Plan(hosts []*v1alpha1.Host, secrets Secrets) (c lease.EntryChange) {
	var list []wanted
	for _, t := range f.targets() {
		if t.Revision != "" && t.Attempt.Outcome == lease.Running {
			list = append(list, wanted{lease.Entry{Host: t.Host, Revision: t.Revision}, running})
		}
	}
	for _, h := range hosts {
		if w, ok := f.wants(h, secrets); ok {
			list = append(list, w)
		}
	}
	slices.SortFunc(list, func(a, b wanted) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Host, b.Host)) })
	list = list[:min(len(list), f.room())]
	for _, t := range f.targets() {
		if t.Revision != "" && !slices.ContainsFunc(list, func(w wanted) bool { return w.Host == t.Host }) {
			c.Drop = append(c.Drop, t.Host)
		}
	}
	for _, w := range list {
		if t, _ := f.target(w.Host); t.Revision != w.Revision {
			c.Put = append(c.Put, w.Entry)
		}
	}
	return c.Batch()
}

func (f Fencer) wants(h *v1alpha1.Host, secrets Secrets) (wanted, bool) {
	t, listed := f.target(h.Name)
	if listed && (t.Revision == "" || t.Attempt.Outcome == lease.Running) {
		return wanted{}, false // the config's entry wins, and a running one stays as it is
	}
	w := wanted{lease.Entry{Host: h.Name, Revision: cmp.Or(t.Revision, emptyRevision)}, fresh}
	switch {
	case f.owes(h):
		w.rank = owed
	case listed:
		w.rank = held
	}
	if f.selectedBy(h) && f.unfit() == "" {
		if e, err := secrets.entry(h); err == nil {
			return wanted{e, w.rank}, true
		}
	}
	return w, w.rank == owed
}
