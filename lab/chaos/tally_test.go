//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

type heading string

const (
	faultsInjected heading = "faults injected"
	stepsRun       heading = "steps run on hosts during the storms"
	deletions      heading = "objects that went"
	deletionModes  heading = "modes that deleted Hosts got"
	phases         heading = "phases that Hosts entered"
	help           heading = "an operator's help"
	teams          heading = "bindings of teams"
	power          heading = "fencing"
	reaches        heading = "reaches past a host's own records"
)

// tally counts what a run has met, which shows that the faults struck work in progress.
type tally struct {
	mu     sync.Mutex
	counts map[heading]map[string]int
}

func newTally() *tally { return &tally{counts: map[heading]map[string]int{}} }

func (t *tally) count(under heading, what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[under] == nil {
		t.counts[under] = map[string]int{}
	}
	t.counts[under][what]++
}

func (t *tally) add(h *history.History) {
	for _, n := range h.Notes {
		switch n.Event {
		case history.FaultBegan:
			t.count(faultsInjected, n.Detail)
		case history.Advice:
			reason, _, _ := strings.Cut(n.Detail, ":")
			t.count(help, reason)
		case history.Failure:
			t.count(help, "delete a Machine that failed with "+n.Detail)
		case history.BMCOff, history.BMCOn, history.Remediate, history.FencerPaused:
			t.count(power, string(n.Event))
		case history.ReachRefused, history.ReachGranted:
			t.count(reaches, string(n.Event))
		}
	}
	for _, e := range stormSteps(h) {
		t.count(stepsRun, string(e.Step))
	}
	lastTeam := map[string]string{}
	for _, o := range h.Objects {
		if !o.Gone.IsZero() {
			t.count(deletions, string(o.Kind))
		}
		if _, tainted := o.First(func(v history.Version) bool { return v.OutOfService }); tainted {
			t.count(power, "Node tainted")
		}
		for i, v := range o.Versions[1:] {
			if v.Team != "" && v.Stage == v1alpha1.StageBound && o.Versions[i].Stage == v1alpha1.StageReserved {
				how := "on a new host, or the team's last"
				if last := lastTeam[o.Name]; last != "" && last != v.Team {
					how = "after another team"
				}
				t.count(teams, how)
				lastTeam[o.Name] = v.Team
			}
			if v.Deletion != o.Versions[i].Deletion {
				t.count(deletionModes, string(v.Deletion))
			}
			if v.Phase != o.Versions[i].Phase {
				t.count(phases, string(v.Phase))
			}
		}
	}
}

func stormSteps(h *history.History) []history.Entry {
	ended := h.Noted(history.FaultEnded)
	return slices.DeleteFunc(slices.Clone(h.Ledger), func(e history.Entry) bool {
		return e.Step == history.Census || e.At.After(ended[len(ended)-1].At)
	})
}

func (t *tally) String() string {
	var text strings.Builder
	for _, under := range slices.Sorted(maps.Keys(t.counts)) {
		total, lines := 0, ""
		for _, what := range slices.Sorted(maps.Keys(t.counts[under])) {
			total += t.counts[under][what]
			lines += fmt.Sprintf("%12d %s\n", t.counts[under][what], what)
		}
		fmt.Fprintf(&text, "%6d %s\n%s", total, under, lines)
	}
	return text.String()
}
