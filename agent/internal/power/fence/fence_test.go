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
	take := func(verb lease.Verb, target string, id lease.RequestID) bool {
		return f.Take(lease.Order{Verb: verb, Target: target, Request: id}, nil)
	}
	want := func(id lease.RequestID, outcome lease.Outcome, started int) {
		t.Helper()
		if got := f.Report().Targets[0].Attempt; got.ID != id || got.Outcome != outcome || len(f.targets[0].orders) != started {
			t.Errorf("got %+v with %d started, want %q %q with %d", got, len(f.targets[0].orders), id, outcome, started)
		}
	}
	if take(lease.FenceOff, "unlisted", "a") {
		t.Error("an order for a host that is not on the list was taken")
	}
	want("", "", 0)

	take(lease.Withdraw, "listed", "a")
	take(lease.Withdraw, "listed", "b")
	take(lease.FenceOff, "listed", "a") // from a second coordinator
	want("a", lease.Unconfirmed, 0)

	take(lease.FenceOff, "listed", "c")
	take(lease.Withdraw, "listed", "c")
	take(lease.FenceOn, "listed", "d")
	want("c", lease.Running, 1)
}
