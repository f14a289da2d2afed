package decide

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

func asked(a v1alpha1.Action, ago time.Duration) edit {
	return func(f *Facts) {
		requested(ago)(f)
		f.Host.Spec.Request.Action = a
	}
}

func takenBefore(f *Facts) {
	f.Host.Status.LastRequest = &v1alpha1.RequestStatus{ID: "r", State: v1alpha1.RequestRunning}
}

func TestPowerRequests(t *testing.T) {
	const late = binding.RequestLifetime + time.Second
	on, off, cycle := asked(v1alpha1.ActionPowerOn, 0), asked(v1alpha1.ActionPowerOff, 0), asked(v1alpha1.ActionPowerCycle, 0)
	otherBinding := func(f *Facts) { f.Host.Spec.Request.BindingID = "old" }
	for name, tc := range map[string]struct {
		facts Facts
		want  string
	}{
		"a host in use is cycled":           {given(cycle), "powerCycle"},
		"or turned off":                     {given(off), "powerOff"},
		"but not on a cached Host":          {given(cycle, cached(binding.HostObject)), string(binding.Read)},
		"nor under another binding":         {given(cycle, otherBinding), "PowerCycleRefused"},
		"nor by an agent that is another's": {given(cycle, otherJournal), "PowerCycleRefused"},
		"an old order lapses":               {given(asked(v1alpha1.ActionPowerCycle, late)), "PowerCycleExpired"},
		"one from the future is refused":    {given(asked(v1alpha1.ActionPowerOff, -time.Hour)), "PowerOffRefused"},
		"an answer closes it":               {given(cycle, answered(lease.Done)), "PowerCycleDone"},
		"silence after an off is no proof":  {given(off, takenBefore, silent), "PowerOffUnconfirmed"},
		"a host that never returns":         {given(asked(v1alpha1.ActionPowerCycle, late), takenBefore, silent), "PowerCycleUnconfirmed"},
		"a live agent shows that it is on":  {given(on), "PowerOnDone"},
		"nobody can turn a silent host on":  {given(on, silent), "PowerOnRefused"},
	} {
		if got := brief(next(tc.facts)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestPowerPromisesHoldForAnyFacts(t *testing.T) {
	random, sent := rand.New(rand.NewPCG(3, 3)), 0
	for range 20_000 {
		f := randomFacts(random)
		if f.Host == nil {
			continue
		}
		age, taken := time.Duration(random.IntN(20))*time.Minute, random.IntN(3) == 0
		asked([]v1alpha1.Action{v1alpha1.ActionPowerOn, v1alpha1.ActionPowerOff, v1alpha1.ActionPowerCycle}[random.IntN(3)], age)(&f)
		if taken {
			takenBefore(&f)
		}
		f.Host.Status.Power = []v1alpha1.Power{v1alpha1.PowerOn, v1alpha1.PowerOffUnconfirmed}[random.IntN(2)]
		if r := f.Agent.Report; r != nil {
			r.BMC.Power = []lease.Power{"", lease.PowerIsOn, lease.PowerOffOrdered}[random.IntN(3)]
		}
		step := next(f)
		if step.Action == binding.SendOrder && lease.RequestOf(step.Order) != "" {
			sent++
			if verbOf(step) != lease.PowerOff && verbOf(step) != lease.PowerCycle || taken || age > binding.RequestLifetime || f.Stale(binding.HostObject) || f.Report() == nil {
				t.Fatalf("%+v is no fresh power order for this Host's agent: %+v", step.Order, f)
			}
		}
		if hostStatus(f, step.Wait).Power == v1alpha1.PowerOff {
			t.Fatalf("the Host is Off, and no BMC said so: %+v", f)
		}
	}
	if sent == 0 {
		t.Error("no facts led to a power order")
	}
}
