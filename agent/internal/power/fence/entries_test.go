package fence

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

func TestChange(t *testing.T) {
	f := New(&config.Config{LeaseTTL: time.Second, Fence: []config.Fenced{{Host: "local"}}}, slog.New(slog.DiscardHandler))
	t.Cleanup(f.running.Wait)
	put := func(host, revision, password string) { // with no address, no BMC is tried
		f.Change(t.Context(), lease.EntryChange{Put: []lease.Entry{{Host: host, Revision: revision, Password: password}}})
	}
	drop := func(hosts ...string) { f.Change(t.Context(), lease.EntryChange{Drop: hosts}) }
	want := func(rule, list string) {
		t.Helper()
		var got []string
		for _, target := range f.Report().Targets {
			got = append(got, fmt.Sprint(target.Host, "@", target.Revision, target.Attempt.Outcome == lease.Unconfirmed))
		}
		if strings.Join(got, " ") != list {
			t.Errorf("%s: got %q, want %q", rule, got, list)
		}
	}
	put("local", "1", "x")
	put("a", "1", "x")
	drop("local", "unknown")
	want("the config's entry wins", "local@false a@1false")

	f.Take(lease.WithdrawOrder{Target: "a", Request: "r"}, nil)
	put("a", "2", "x")
	want("the same login is not started afresh", "local@false a@2true")

	drop("a")
	want("an entry is taken back", "local@false")
	put("a", "3", "y")
	f.Take(lease.FenceOrder{Target: "a", Request: "r", Action: lease.ActionOff}, nil)
	want("an answer outlasts its entry", "local@false a@3true")

	f.mu.Lock()
	f.state.OnOrder(lease.FenceOrder{Target: "a", Request: "running"})
	f.mu.Unlock()
	drop("a")
	put("a", "4", "z")
	want("a running attempt keeps its entry", "local@false a@3false")

	for i := range lease.MaxTargets {
		put(fmt.Sprint("h", i), "1", "x")
	}
	if n := len(f.Report().Targets); n != lease.MaxTargets {
		t.Errorf("the list has %d entries", n)
	}
}

func TestAGivenAddressIsNeverTheFencersOwnBMC(t *testing.T) {
	for _, word := range []string{config.InBand, config.NoBMC} {
		if c, err := config.Given(lease.Entry{Address: word}).BMC().Resolve(); err == nil && c.Address.String() == "in-band" {
			t.Errorf("%q leads to the BMC in band", word)
		}
	}
}

func TestAPasswordWithACAGoesOnlyWhereThatIsChecked(t *testing.T) {
	for _, tc := range []struct {
		entry lease.Entry
		used  bool
	}{
		{lease.Entry{Address: "redfish://127.0.0.1", CA: "ca"}, true},
		{lease.Entry{Address: "redfish://127.0.0.1", CA: "ca", InsecureSkipVerify: true}, false},
		{lease.Entry{Address: "redfish+http://127.0.0.1", CA: "ca"}, false},
		{lease.Entry{Address: "ipmi://127.0.0.1", CA: "ca"}, false},
		{lease.Entry{Address: "redfish://127.0.0.1", InsecureSkipVerify: true}, true},
		{lease.Entry{Address: "redfish+http://127.0.0.1"}, true},
		{lease.Entry{Address: "ipmi://127.0.0.1"}, true},
	} {
		tc.entry.Password = "swordfish"
		if c, err := config.Given(tc.entry).BMC().Resolve(); (err == nil) != tc.used || (c.Password != "") != tc.used {
			t.Errorf("%s with CA %q, unchecked %t: got %v", tc.entry.Address, tc.entry.CA, tc.entry.InsecureSkipVerify, err)
		}
	}
}
