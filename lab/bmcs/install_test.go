package bmcs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/fencertest"
	"github.com/hostlease/hostlease/agent/mediumtest"
	"github.com/hostlease/hostlease/lab/internal/bootmedium"
	"github.com/hostlease/hostlease/lab/internal/ipmisim"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lease"
)

// fencer has one host on its list, named "h".
type fencer struct {
	*fencertest.Fencer
	t   *testing.T
	dir string
	// stale makes the guard of every order fail.
	stale atomic.Bool
	stop  func()
}

func startFencer(t *testing.T, address string) *fencer {
	f := &fencer{t: t, dir: t.TempDir()}
	must(t, mediumtest.WriteTree(filepath.Join(f.dir, "root")))
	password := redfish.Password
	if strings.HasPrefix(address, "ipmi") {
		password = ipmisim.Password
	}
	writeFile(t, f.dir, "password", password)
	writeFile(t, f.dir, "state/boot-media/left-by-a-crash", "")
	config := writeFile(t, f.dir, "agent.yaml", fmt.Sprintf(`name: peer
root: root
stateDir: state
leaseTTL: 1s
etcd: {endpoints: ["http://unused.invalid:1"], insecure: true}
fence: [{host: h, address: %q, username: %q, passwordFile: password}]
`, address, redfish.Username))
	var err error
	f.Fencer, err = fencertest.New(config, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	f.stop = func() { cancel(); running.Wait() }
	t.Cleanup(f.stop)
	return f
}

// withOverride is a BMC with an override of its own, which must come back.
func withOverride(t *testing.T, quirks ...redfish.Quirk) *redfish.Server {
	s, err := redfish.Start(redfish.Config{Quirks: quirks})
	must(t, err)
	t.Cleanup(s.Close)
	s.Edit(redfish.SystemPath, func(system redfish.Resource) {
		boot := system["Boot"].(redfish.Resource)
		system["SerialNumber"], boot["BootSourceOverrideTarget"], boot["BootSourceOverrideEnabled"] = "S1", "Hdd", "Continuous"
	})
	return s
}

func wantAsBefore(t *testing.T, s *redfish.Server) {
	t.Helper()
	want(t, "medium", s.MediumURL(), "")
	want(t, "override", s.Boot(redfish.SystemPath), "Hdd Continuous")
}

func installOrder(id lease.RequestID, lasts time.Duration) lease.InstallOrder {
	return lease.InstallOrder{Request: id, Target: "h", Ticket: lease.Ticket{
		Version: lease.TicketVersion, Host: "h", Installation: id, Serial: "s1", Expires: time.Now().Add(lasts),
		URLs: []string{"https://unused.invalid:1"}, Pin: [32]byte{1}, Secret: bytes.Repeat([]byte{7}, 32),
	}}
}

func (f *fencer) take(o lease.Order) {
	f.Take(o, func(context.Context) error {
		if f.stale.Load() {
			return errors.New("the lease was lost")
		}
		return nil
	})
}

func (f *fencer) await(what string, holds func(lease.Target) bool) lease.Target {
	f.t.Helper()
	for limit := time.After(2 * patience); ; {
		got := f.Report().Targets[0]
		if holds(got) {
			return got
		}
		select {
		case <-f.News():
		case <-limit:
			f.t.Fatalf("waiting for %s: %+v", what, got)
		}
	}
}

// boots returns once the server was turned on, or the attempt has ended.
func (f *fencer) boots(o lease.InstallOrder) {
	f.t.Helper()
	f.take(o)
	got := f.await("the boot", func(got lease.Target) bool {
		return got.Attempt.Outcome != lease.Running || got.Step == lease.InstallBooting && got.Power == lease.PowerIsOn
	})
	if got.Attempt.Outcome != lease.Running {
		f.t.Fatalf("got %+v", got.Attempt)
	}
}

func (f *fencer) answers(o lease.Order, outcome lease.Outcome, phrases ...string) {
	f.t.Helper()
	f.take(o)
	got := f.await("the answer", func(got lease.Target) bool {
		return got.Attempt.ID == lease.RequestOf(o) && got.Attempt.Outcome != lease.Running
	})
	want(f.t, "outcome, with "+got.Attempt.Message, got.Attempt.Outcome, outcome)
	wantPhrases(f.t, got.Attempt.Message, phrases...)
}

func ejectOrder(id lease.RequestID) lease.EjectOrder {
	return lease.EjectOrder{Request: id, Target: "h"}
}

func TestInstallBootsOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, quirk := range []redfish.Quirk{redfish.NeedsPlainURL, redfish.HidesURL, redfish.IsoConfig, redfish.BootsByImport} {
		t.Run(string(quirk), func(t *testing.T) {
			t.Parallel()
			s := withOverride(t, quirk)
			f, o := startFencer(t, s.Address()), installOrder("a", time.Hour)
			var fromMedium atomic.Bool
			s.OnBoot(fromMedium.Store)
			f.boots(o)
			want(t, "booted from the medium", fromMedium.Load(), true)
			ticket, err := bootmedium.Ticket(s)
			must(t, err)
			want(t, "ticket", ticket.Installation, "a")
			left, _ := os.ReadDir(filepath.Join(f.dir, "state"))
			want(t, "files of the fencer", len(left), 0)

			url := s.MediumURL()
			f.answers(ejectOrder("a"), lease.Done)
			wantAsBefore(t, s)
			if response, err := http.Head(url); err == nil {
				response.Body.Close()
				want(t, "status after the end", response.StatusCode, http.StatusNotFound) // the port is another test's by now
			}
			f.answers(o, lease.Done)
			wantList(t, "resets", s.Counts().Resets, "ForceOff", "On")
		})
	}
}

func TestInstallIsRefusedBeforeThePowerIsTouched(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		quirk   redfish.Quirk
		spoil   func(*fencer, *lease.InstallOrder)
		phrases []string
	}{
		"no slot":      {quirk: redfish.NoMedia, phrases: []string{"no virtual CD", "host install --ticket-out", "'hostlease-agent iso'"}},
		"no licence":   {quirk: redfish.NoLicence, phrases: []string{"needs a licence", "'hostlease-agent iso'"}},
		"no route":     {quirk: redfish.ImageUnreachable, phrases: []string{"never fetched", "127.0.0.1:", "CouldNotEstablishConnection"}},
		"wrong serial": {spoil: func(_ *fencer, o *lease.InstallOrder) { o.Ticket.Serial = "S2" }, phrases: []string{`"S1"`, `not "S2"`}},
		"no serial":    {spoil: func(_ *fencer, o *lease.InstallOrder) { o.Ticket.Serial = "" }, phrases: []string{"serial number"}},
		"expired":      {spoil: func(_ *fencer, o *lease.InstallOrder) { o.Ticket.Expires = time.Now() }, phrases: []string{"expired"}},
		"lease lost":   {spoil: func(f *fencer, _ *lease.InstallOrder) { f.stale.Store(true) }, phrases: []string{"out of date"}},
		"no kernel": {spoil: func(f *fencer, _ *lease.InstallOrder) {
			must(f.t, os.RemoveAll(filepath.Join(f.dir, "root/boot")))
		}, phrases: []string{"cannot build"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := withOverride(t, tc.quirk)
			f, o := startFencer(t, s.Address()), installOrder("a", time.Hour)
			if tc.spoil != nil {
				tc.spoil(f, &o)
			}
			f.answers(o, lease.Failed, tc.phrases...)
			wantAsBefore(t, s)
			wantList(t, "resets", s.Counts().Resets)
		})
	}
}

func TestInstallOverIPMINamesTheOtherWay(t *testing.T) {
	t.Parallel()
	f := startFencer(t, simulate(t).Address())
	f.answers(installOrder("a", time.Hour), lease.Failed, "IPMI", "host install --ticket-out", "'hostlease-agent iso'")
	f.answers(ejectOrder("a"), lease.Failed)
	f.answers(ejectOrder("another fencer's"), lease.Unconfirmed, "IPMI has no virtual media")
	want(t, "noMedia", f.Report().Targets[0].NoMedia, true)
}

func TestAnotherMediumIsLeftAlone(t *testing.T) {
	t.Parallel()
	s, image := withOverride(t), serveISO(t)
	onRedfish(t, s.Address()).prints("media insert "+image, "inserted")
	f := startFencer(t, s.Address())
	f.answers(installOrder("a", time.Hour), lease.Failed, "another medium is inserted (boot.iso)")
	f.answers(ejectOrder("b"), lease.Done)
	want(t, "medium", s.MediumURL(), image)
}

func TestAnExpiredTicketSaysHowFarTheServerCame(t *testing.T) {
	t.Parallel()
	for phrase, quirk := range map[string]redfish.Quirk{"never fetched": redfish.NeverFetches, "did not boot": "", "spec.network": ""} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			s := withOverride(t, quirk)
			f, o := startFencer(t, s.Address()), installOrder("a", 30*time.Second)
			if f.boots(o); phrase == "spec.network" {
				_, err := bootmedium.Ticket(s)
				must(t, err)
			}
			f.answers(o, lease.Failed, phrase)
			wantAsBefore(t, s)
		})
	}
}

func TestAnotherFencerEjects(t *testing.T) {
	t.Parallel()
	s := withOverride(t, redfish.HidesURL)
	first, second := startFencer(t, s.Address()), startFencer(t, s.Address())
	first.boots(installOrder("a", time.Hour))
	second.answers(ejectOrder("a"), lease.Done)
	wantAsBefore(t, s)

	// The first one's end must not spoil a later install.
	second.boots(installOrder("b", time.Hour))
	first.stop()
	ticket, err := bootmedium.Ticket(s)
	must(t, err)
	want(t, "ticket", ticket.Installation, "b")

	// An install replaces a medium that was left, and inherits the override to put back.
	third := startFencer(t, s.Address())
	third.boots(installOrder("c", time.Hour))
	third.stop()
	wantAsBefore(t, s)
}

func TestAMediumWithNoNameIsNotCalledEjected(t *testing.T) {
	t.Parallel()
	s := withOverride(t, redfish.HidesImage)
	first, second := startFencer(t, s.Address()), startFencer(t, s.Address())
	first.boots(installOrder("a", time.Hour))
	second.answers(ejectOrder("a"), lease.Unconfirmed, "media eject")
	first.answers(ejectOrder("a"), lease.Done)
	wantAsBefore(t, s)
}

func TestAnEjectThatFailsIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := withOverride(t, redfish.IgnoresEject)
	f := startFencer(t, s.Address())
	f.boots(installOrder("a", time.Hour))
	f.answers(ejectOrder("a"), lease.Unconfirmed, "may have stayed")
	s.Clear(redfish.IgnoresEject)
	f.answers(ejectOrder("a"), lease.Done)
	wantAsBefore(t, s)
}

func TestAPowerOrderEndsAnInstall(t *testing.T) {
	t.Parallel()
	for name, waits := range map[string]bool{"at once": false, "after the boot": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := withOverride(t)
			f, o := startFencer(t, s.Address()), installOrder("a", time.Hour)
			if f.take(o); waits {
				f.boots(o)
			}
			f.answers(lease.FenceOrder{Request: "off", Target: "h", Action: lease.ActionOff, Server: lease.Server{Serial: "S1"}}, lease.Done)
			f.answers(ejectOrder("a"), lease.Failed, "order to power")
			wantAsBefore(t, s)
			want(t, "power", s.Text(redfish.SystemPath, "PowerState"), "Off")
		})
	}
}

func TestALostLeaseStopsAnInstallAndStillEjects(t *testing.T) {
	t.Parallel()
	s := withOverride(t)
	f := startFencer(t, s.Address())
	s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch { // the override
			f.stale.Store(true)
		}
		return false
	})
	f.answers(installOrder("a", time.Hour), lease.Failed, "not turned on", "out of date")
	wantAsBefore(t, s)
	wantList(t, "resets", s.Counts().Resets, "ForceOff")
}
