package reconcile

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
)

type delays struct {
	Queue
	of map[binding.Key]time.Duration
}

func (delays) Add(binding.Key)                               {}
func (d delays) AddAfter(k binding.Key, after time.Duration) { d.of[k] = after }

type stoppedClock struct{ Process }

func (stoppedClock) Now() time.Time { return time.Unix(1, 0) }

func TestNewsForAWaitingMachineIsNotBehindAnotherTeams(t *testing.T) {
	queue := delays{of: map[binding.Key]time.Duration{}}
	s := New(Config{}, IO{Queue: queue, Process: stoppedClock{}}).scheduler
	machine := func(namespace string, i int) binding.MachineRef {
		return binding.MachineRef{Key: binding.Key{NamespacedName: types.NamespacedName{Namespace: namespace, Name: fmt.Sprint(i)}}}
	}
	modest := machine("modest", 0)
	post := func(toGreedy, toModest string) {
		waits := map[binding.MachineRef]scheduling.Wait{modest: {Message: toModest}}
		for i := range 1000 {
			waits[machine("greedy", i)] = scheduling.Wait{Message: toGreedy}
		}
		s.post(waits)
	}
	post("old", "old")
	post("new", "old")
	post("new", "new")
	if got := queue.of[modest.Key]; got != countsDelay {
		t.Errorf("the other team's Machine is told after %s, want %s", got, countsDelay)
	}
	moments := map[time.Duration]bool{}
	for _, after := range queue.of {
		moments[after] = true
	}
	if len(moments) < 1000 {
		t.Errorf("one team's 1000 Machines are rewritten at only %d moments", len(moments))
	}
}
