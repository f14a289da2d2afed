package decide

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/lease"
)

func powerOrder(action lease.PowerAction, id lease.RequestID, validFor time.Duration) lease.Order {
	return lease.PowerOrder{OneShot: lease.OneShot{Request: id, Expires: now.Add(validFor)}, Action: action}
}

func withBMC(state lease.BMCState) Facts {
	f := in(journal.Provisioned)
	f.BMC.State = state
	return f
}

func TestOnPowerOrder(t *testing.T) {
	ready, cycle := withBMC(lease.BMCReady), powerOrder(lease.ActionCycle, "new", time.Minute)
	shutdown := powerOrder(lease.ActionShutdown, "new", time.Minute)
	for name, tc := range map[string]struct {
		facts Facts
		order lease.Order
		want  lease.Outcome
	}{
		"a fresh order is journalled":    {ready, cycle, lease.Running},
		"a failing BMC gets another try": {withBMC(lease.BMCFailing), cycle, lease.Running},
		"a lapsed order runs nothing":    {ready, powerOrder(lease.ActionOff, "new", -time.Second), lease.Refused},
		"a repeat gets its old answer":   {ready, powerOrder(lease.ActionCycle, "done", time.Minute), lease.Done},
		"no BMC":                         {withBMC(lease.BMCAbsent), cycle, lease.Refused},
		"another server's BMC":           {withBMC(lease.BMCForeign), cycle, lease.Refused},
		"an unproven BMC":                {withBMC(lease.BMCUnproven), cycle, lease.Refused},
		"a shutdown needs no BMC":        {withBMC(lease.BMCAbsent), shutdown, lease.Running},
		"but cuts no bootstrap short":    {in(journal.Bootstrap), shutdown, lease.Refused},
		"nor a cleaning":                 {in(journal.Removal), shutdown, lease.Refused},
		"and lapses too":                 {ready, powerOrder(lease.ActionShutdown, "new", -time.Second), lease.Refused},
		"no journal to remember it":      {Facts{Damage: errors.New("torn"), BMC: ready.BMC}, cycle, lease.Refused},
	} {
		s := OnOrder(tc.facts, tc.order, Fresh{Now: now})
		if gistOf(s).Request != tc.want || (s.Power.Request != "") != (tc.want == lease.Running) || s.Job != tc.facts.Journal.Job {
			t.Errorf("%s: got %+v, want %s and the job as it was", name, s, tc.want)
		}
	}
}

func TestAShutdownShowsUntilTheHostIsGone(t *testing.T) {
	f := withBMC(lease.BMCAbsent)
	f.Journal = OnOrder(f, powerOrder(lease.ActionShutdown, "new", time.Minute), Fresh{Now: now})
	if r, _ := Report(f); r.BMC.Power != lease.PowerOffOrdered {
		t.Errorf("once taken, the power is %q", r.BMC.Power)
	}
	f.Journal, f.GoingDown, f.ShutDown = OnPowerResult(f.Journal, ""), true, true
	if r, _ := Report(f); r.BMC.Power != lease.PowerOffOrdered || r.Request.Outcome != lease.Unconfirmed {
		t.Errorf("once systemd has it, the power is %q and the request %+v", r.BMC.Power, r.Request)
	}
}

func TestEndOfPowerOrder(t *testing.T) {
	taken := func(action lease.PowerAction) journal.State {
		return OnOrder(withBMC(lease.BMCReady), powerOrder(action, "new", time.Minute), Fresh{Now: now, BootID: "first"})
	}
	for name, tc := range map[string]struct {
		got  journal.State
		want lease.Outcome
	}{
		"an accepted cycle":            {OnPowerResult(taken(lease.ActionCycle), ""), lease.Done},
		"a host never sees itself off": {OnPowerResult(taken(lease.ActionOff), ""), lease.Unconfirmed},
		"a refusal":                    {OnPowerResult(taken(lease.ActionOff), "no"), lease.Failed},
		"the agent restarted":          {OnStart(taken(lease.ActionCycle), "first"), lease.Unconfirmed},
		"the host restarted":           {OnStart(taken(lease.ActionCycle), "second"), lease.Done},
		"a start with no order open":   {OnStart(in(journal.Free).Journal, "second"), lease.Done},
	} {
		if gistOf(tc.got).Request != tc.want || tc.got.Power != (journal.Power{}) {
			t.Errorf("%s: got %+v, want %s and nothing left to send", name, tc.got, tc.want)
		}
	}
}

func TestClaimHeedsTheBMC(t *testing.T) {
	for name, tc := range map[string]struct {
		facts            Facts
		claims, critical bool
	}{
		"a warning":           {Facts{BMC: lease.BMC{Health: "Warning"}}, true, false},
		"a critical fault":    {Facts{BMC: lease.BMC{Health: "Critical"}}, true, true},
		"a dead BMC":          {Facts{BMC: lease.BMC{State: lease.BMCFailing}}, true, false},
		"no word yet":         {Facts{AwaitingBMC: true}, false, false},
		"about to restart":    {Facts{GoingDown: true}, false, false},
		"ordered to turn off": {Facts{BMC: lease.BMC{Power: lease.PowerOffOrdered}}, false, false},
	} {
		if _, claim := Report(tc.facts); (claim != nil) != tc.claims || claim != nil && claim.Critical != tc.critical {
			t.Errorf("%s: got claim %+v", name, claim)
		}
	}
}

func TestNoPowerOrderIsTakenTwice(t *testing.T) {
	for seed := range uint64(200) {
		random, f, seen := rand.New(rand.NewPCG(seed, 0)), in(journal.Free), map[lease.RequestID]bool{}
		taken := 0
		for range 60 {
			id, validFor := lease.RequestID(fmt.Sprint(random.IntN(30))), time.Duration(random.IntN(8)-1)*time.Minute
			o := powerOrder([]lease.PowerAction{lease.ActionOff, lease.ActionCycle}[random.IntN(2)], id, validFor)
			f.BMC.State = []lease.BMCState{lease.BMCReady, lease.BMCReady, lease.BMCForeign}[random.IntN(3)]
			if f.Journal = OnOrder(f, o, Fresh{Now: now, BootID: "first"}); f.Journal.Power.Request != "" {
				taken++
				if _, claim := Report(f); seen[id] || validFor < 0 || f.BMC.State != lease.BMCReady || claim != nil {
					t.Fatalf("seed %d: %+v was taken again, late, for a foreign BMC or with a claim: %+v", seed, o, f)
				}
				f.Journal = []journal.State{
					OnPowerResult(f.Journal, ""), OnPowerResult(f.Journal, "no"), OnStart(f.Journal, "first"), OnStart(f.Journal, "second"),
				}[random.IntN(4)]
			}
			seen[id] = true
		}
		if taken == 0 {
			t.Errorf("seed %d: no order was taken", seed)
		}
	}
}

func TestNoBootstrapStartsJustBeforeThePowerGoes(t *testing.T) {
	f := Facts{Journal: journal.State{ID: "j"}, GoingDown: true}
	order := lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: "b"}, Format: lease.Script, Bootstrap: []byte("#!/bin/sh")}
	if s := OnOrder(f, order, Fresh{Now: now}); !s.Equal(f.Journal) {
		t.Errorf("it took the order: %+v", s.Job)
	}
}
