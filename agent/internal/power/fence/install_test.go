package fence

import (
	"errors"
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/hostlease/hostlease/agent/internal/power/fence/mediaserver"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

func TestAMediumsNameIsReadBackAndConcealed(t *testing.T) {
	holds := func(target, enabled string) bool {
		name := newName(bmc.Override{Target: "Pxe" + target, Enabled: enabled})
		earlier, ours := readName(name)
		_, others := readName(target + ".iso")
		said := concealed(errors.New("cannot mount http://peer/" + name + " now")).Error()
		return ours && !others && strings.HasPrefix(earlier.Target, "Pxe") && said == "cannot mount http://peer/the-medium now"
	}
	if err := quick.Check(holds, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestStalled(t *testing.T) {
	started := time.Now()
	for name, tc := range map[string]struct {
		last time.Time
		at   time.Duration
		want bool
	}{
		"no request yet":           {time.Time{}, fetchLimit, false},
		"no request in time":       {time.Time{}, fetchLimit + 1, true},
		"a long self-test":         {started.Add(-time.Minute), bootLimit, false},
		"no read since the insert": {started.Add(-time.Minute), bootLimit + 1, true},
		"a slow BMC still reads":   {started.Add(time.Hour), time.Hour + bootLimit, false},
	} {
		if got := stalled(mediaserver.Reads{Last: tc.last}, started, started.Add(tc.at)); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOrdersBesideAnInstall(t *testing.T) {
	s := NewState("i", []string{"h"})
	shows := func(id lease.RequestID, outcome lease.Outcome) {
		t.Helper()
		if got := s.Report().Targets[0].Attempt; got.ID != id || got.Outcome != outcome {
			t.Fatalf("got %+v, want %s %s", got, id, outcome)
		}
	}
	take := func(o lease.Order, starts bool, id lease.RequestID, outcome lease.Outcome) {
		t.Helper()
		if _, start := s.OnOrder(o); start != starts {
			t.Fatalf("%+v: start is %t", o, start)
		}
		shows(id, outcome)
	}
	end := func(id lease.RequestID, outcome lease.Outcome) {
		s.OnHeard(lease.Target{Host: "h", Attempt: lease.RequestResult{ID: id, Outcome: outcome}})
	}
	install, eject := lease.InstallOrder{Request: "a", Target: "h"}, lease.EjectOrder{Request: "a", Target: "h"}

	take(install, true, "a", lease.Running)
	take(lease.InstallOrder{Request: "b", Target: "h"}, false, "a", lease.Running)
	take(lease.EjectOrder{Request: "b", Target: "h"}, false, "a", lease.Running)
	take(lease.WithdrawOrder{Request: "lost", Target: "h"}, false, "lost", lease.Unconfirmed)
	s.OnHeard(lease.Target{Host: "h", Step: lease.InstallBooting})
	shows("a", lease.Running)
	take(lease.WithdrawOrder{Request: "a", Target: "h"}, false, "a", lease.Running)

	take(lease.FenceOrder{Request: "off", Target: "h"}, true, "off", lease.Running)
	end("a", lease.Unconfirmed)
	take(eject, false, "off", lease.Running)
	end("off", lease.Done)
	shows("off", lease.Done)
	s.OnHeard(lease.Target{Host: "h"})
	take(install, false, "a", lease.Unconfirmed)
	take(eject, true, "a", lease.Running)
	end("a", lease.Done)
	take(lease.FenceOrder{Request: "off", Target: "h"}, false, "off", lease.Done)
	take(eject, false, "a", lease.Done)

	// An install that its eject has overtaken never starts.
	take(lease.EjectOrder{Request: "late", Target: "h"}, true, "late", lease.Running)
	end("late", lease.Done)
	take(lease.InstallOrder{Request: "late", Target: "h"}, false, "late", lease.Done)
}
