package fence

import (
	"log/slog"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

func TestOrdersThatStartNothing(t *testing.T) {
	f := New(&config.Config{LeaseTTL: time.Second, Fence: []config.Fenced{{Host: "listed"}}}, slog.New(slog.DiscardHandler))
	take := func(action lease.PowerAction, target string, id lease.RequestID) bool {
		return f.Take(lease.FenceOrder{Action: action, Target: target, Request: id}, nil)
	}
	withdraw := func(id lease.RequestID) { f.Take(lease.WithdrawOrder{Target: "listed", Request: id}, nil) }
	want := func(id lease.RequestID, outcome lease.Outcome, started int) {
		t.Helper()
		if got := f.Report().Targets[0].Attempt; got.ID != id || got.Outcome != outcome || len(f.orders["listed"]) != started {
			t.Errorf("got %+v with %d started, want %q %q with %d", got, len(f.orders["listed"]), id, outcome, started)
		}
	}
	if take(lease.ActionOff, "unlisted", "a") {
		t.Error("an order for a host that is not on the list was taken")
	}
	want("", "", 0)

	withdraw("a")
	withdraw("b")
	take(lease.ActionOff, "listed", "a") // from a second coordinator
	want("a", lease.Unconfirmed, 0)

	take(lease.ActionOff, "listed", "c")
	withdraw("c")
	take(lease.ActionOn, "listed", "d")
	want("c", lease.Running, 1)
}
