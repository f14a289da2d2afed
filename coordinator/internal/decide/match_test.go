package decide

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
	"github.com/hostlease/hostlease/lease"
)

func claiming(name string, place int64, edits ...edit) Facts {
	return given(append([]edit{unstarted, noMachine, func(f *Facts) {
		f.Key.Name, f.Host.Name, f.Host.Spec.Binding = name, name, nil
		f.Agent.Claim, f.Agent.Place = &lease.Claim{Formats: []lease.Format{lease.Script}}, place
	}}, edits...)...)
}

func waitingFor(name string, age time.Duration) *binding.Machine {
	m := given(uncommitted, unstarted).Machine
	m.HasAddresses = false
	m.Ref.Name, m.Ref.ID, m.Created = name, name, now.Add(-age)
	return m
}

func matchAnew(machines []*binding.Machine, hosts []Facts) ([]scheduling.Assignment, map[binding.MachineRef]scheduling.Wait) {
	k := scheduling.New()
	for _, h := range hosts {
		k.Update(h.ForScheduling())
	}
	return k.Match(machines)
}

func TestMatch(t *testing.T) {
	picky, old, young, late := waitingFor("picky", 4*time.Hour), waitingFor("old", 3*time.Hour), waitingFor("young", time.Hour), waitingFor("late", 0)
	picky.Selector = labels.SelectorFromSet(labels.Set{"gpu": "yes"})
	unadopted, holding := waitingFor("unadopted", 2*time.Hour), waitingFor("holding", 5*time.Hour)
	unadopted.Finalized = false

	wins, waits := matchAnew([]*binding.Machine{late, young, picky, unadopted, holding, old}, []Facts{
		claiming("third", 30), claiming("first", 10), claiming("second", 20),
		claiming("cordoned", 1, func(f *Facts) { f.Host.Spec.Cordoned = true }),
		claiming("ghost", 2, bareNode),
		claiming("reinstalled", 3, otherJournal),
		claiming("other-format", 4, func(f *Facts) { f.Agent.Claim.Formats = []lease.Format{"punch cards"} }),
		given(reserved, func(f *Facts) { f.Host.Spec.Binding.Machine = holding.Ref.Stored("ns") }),
	})
	got := map[string]string{}
	for _, w := range wins {
		got[w.Machine.Ref.Name] = w.Host.Name
	}
	if diff := cmp.Diff(map[string]string{"old": "first", "young": "third"}, got); diff != "" {
		t.Error(diff)
	}
	const counts = "0 of 8 Hosts fit: 4 Bound, 1 Cordoned, 1 FormatUnsupported, 1 JournalChanged, 1 NodeExists."
	if len(waits) != 2 || !strings.HasPrefix(waits[late.Ref].Message, counts) || !strings.Contains(waits[picky.Ref].Message, "8 SelectorMismatch") {
		t.Errorf("waits: %v", waits)
	}
}

// A Scheduler that has followed many changes must answer like a new one.
func TestSchedulerKeepsNoHistory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rack := func() labels.Set { return labels.Set{"rack": fmt.Sprint(random.IntN(3))} }
	scheduler, hosts, won := scheduling.New(), map[string]Facts{}, 0
	for step := range 3000 {
		h := claiming(fmt.Sprint("host-", random.IntN(8)), random.Int64N(5))
		h.Host.Labels = rack()
		switch hosts[h.Key.Name] = h; random.IntN(6) {
		case 0:
			h.Host = nil
			delete(hosts, h.Key.Name)
		case 1:
			h.Host.Spec.Cordoned = true
		case 2:
			h.Host.Spec.Binding = given(reserved).Host.Spec.Binding
			h.Host.Spec.Binding.Machine = waitingFor(fmt.Sprint(random.IntN(5)), 0).Ref.Stored("ns")
		}
		scheduler.Update(h.ForScheduling())

		var machines []*binding.Machine
		for i := range random.IntN(6) {
			m := waitingFor(fmt.Sprint(i), time.Duration(random.IntN(3)))
			if random.IntN(3) > 0 {
				m.Selector = labels.SelectorFromSet(rack())
			}
			machines = append(machines, m)
		}
		wins, waits := scheduler.Match(machines)
		wantWins, wantWaits := matchAnew(machines, slices.Collect(maps.Values(hosts)))
		sameChoice := func(a, b scheduling.Assignment) bool {
			return a.Machine == b.Machine && a.Host == b.Host && a.Wake == b.Wake && a.EraseSeconds == b.EraseSeconds && a.Provisional == b.Provisional && a.InPlaceAfter == b.InPlaceAfter
		}
		if !slices.EqualFunc(wins, wantWins, sameChoice) || !maps.Equal(waits, wantWaits) {
			t.Fatalf("step %d: got %v and %v, want %v and %v", step, wins, waits, wantWins, wantWaits)
		}
		won += len(wins)
	}
	if won == 0 {
		t.Error("no Machine ever won")
	}
}

// countingSelector selects all, and counts the hosts that it is asked about.
type countingSelector struct {
	labels.Selector
	asked *int
}

func (s countingSelector) Matches(labels.Labels) bool {
	*s.asked++
	return true
}

func TestServingAMachineLooksAtNoBusyHost(t *testing.T) {
	hosts := []Facts{claiming("free", 1)}
	for i := range 100 {
		hosts = append(hosts, claiming(fmt.Sprint("cordoned-", i), 0, func(f *Facts) { f.Host.Spec.Cordoned = true }))
	}
	m, asked := waitingFor("m", 0), 0
	m.Selector = countingSelector{labels.Everything(), &asked}
	if wins, _ := matchAnew([]*binding.Machine{m}, hosts); len(wins) != 1 || asked != 1 {
		t.Errorf("%d Machines were served after a look at %d hosts, want 1 and 1", len(wins), asked)
	}
}
