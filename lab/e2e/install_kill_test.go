package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostlease/hostlease/agent/mediumtest"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/bootmedium"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
	"github.com/hostlease/hostlease/lease"
)

// The fencer's changes to the BMC, in their order, and then the server's calls.
const (
	atInsert = iota + 1
	atPowerOff
	atOverride
	atPowerOn
	atBooted
	atDownloading
	atWriting
	atRebooting
)

func TestTheFencerIsKilledAtEachStepOfAnInstall(t *testing.T) {
	killAtEachStep(t, func(_ *lab.Lab, fencer *lab.Host) { fencer.Agent.Kill(); fencer.Agent.Start() })
}

func TestTheCoordinatorIsKilledAtEachStepOfAnInstall(t *testing.T) {
	killAtEachStep(t, func(l *lab.Lab, _ *lab.Host) { l.Coordinator.Kill(); l.Coordinator.Start() })
}

// holdChange has the BMC carry out its nth change from now, and not answer until release.
func holdChange(bmc *redfish.Server, n int32) (held *atomic.Bool, release chan struct{}) {
	held, release = new(atomic.Bool), make(chan struct{})
	var changes atomic.Int32
	bmc.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "Session") || changes.Add(1) != n {
			return false
		}
		held.Store(true) // first, since Obey is the event
		bmc.Obey(w, r)
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return true
	})
	return held, release
}

// killAtEachStep allows an install to fail if the kill comes before the server has called.
func killAtEachStep(t *testing.T, kill func(*lab.Lab, *lab.Host)) {
	l := lab.Start(t)
	h := l.NewHost("h", lab.InChassis(lab.Redfish))
	bmc := h.Chassis.Redfish
	var boots atomic.Int32
	bmc.OnPower(func(bool) {}) // the test plays the server
	bmc.OnBoot(func(bool) { boots.Add(1) })
	serial, override := bmc.Text(redfish.SystemPath, "SerialNumber"), bmc.Boot(redfish.SystemPath)
	h.SetSerial(serial)
	l.Create(&v1alpha1.Host{ObjectMeta: l.Meta(h.Name), Spec: v1alpha1.HostSpec{Serial: serial, SystemDisk: &v1alpha1.DiskHint{WWN: "w"}}})
	fencer := addFencer(l, "fencer", h)
	l.Must(mediumtest.WriteTree(fencer.Root))
	fencer.WaitLog("Connected to etcd", 1) // from now on its log is an event

	// play returns how many boots of the medium got leave to write.
	play := func(at int) (writes int) {
		reached := func(point int) {
			if point == at {
				kill(l, fencer)
			}
		}
		l.Wait("the server to boot, or the install to end", func() bool { return boots.Load() > 0 || h.Object().Spec.Request == nil })
		ticket, err := bootmedium.Ticket(bmc)
		if err != nil { // the medium is gone
			return 0
		}
		reached(atBooted)
		for _, s := range []*bootedServer{bootServer(l, ticket), bootServer(l, ticket)} {
			_, err := s.call(t, lease.InstallDownloading)
			if errors.As(err, new(lease.Refusal)) {
				continue
			}
			l.Must(err)
			reached(atDownloading)
			job := s.reach(t, lease.InstallWriting)
			writes++
			reached(atWriting)
			s.reach(t, lease.InstallRebooting)
			reached(atRebooting)
			s.startSystem(t, h, job)
		}
		return writes
	}
	for at := atInsert; at <= atRebooting; at++ {
		// An install that went to the fencer's dead process would end before its step.
		l.Wait("the fencer to take orders", func() bool {
			return strings.Contains(fencer.Command("status", "-o", "json").Stdout, `"connected": true`) &&
				l.CoordinatorCommand("host", "power", "off", h.Name).ExitCode == 0
		})
		bmc.Edit(redfish.SystemPath, func(system redfish.Resource) { system["PowerState"] = "On" })
		boots.Store(0)
		var held *atomic.Bool
		var release chan struct{}
		if at < atBooted {
			held, release = holdChange(bmc, int32(at))
		}
		_, exitCode := l.StartCoordinatorCommand("host", "install", h.Name, "--image=https://images.invalid/os.raw", "--checksum="+strings.Repeat("ab", 32))
		l.Wait("the install to begin", func() bool { return h.Object().Spec.Installation.Running() })
		if held != nil {
			l.Wait("the BMC's change", held.Load)
			kill(l, fencer)
			close(release)
		}
		writes := play(at)
		succeeded := exitCode() == 0
		l.Wait("the attempt to close", func() bool {
			spec := h.Object().Spec
			return spec.Request == nil && (spec.Fencing == nil || len(spec.Fencing.Open) == 0)
		})
		if writes > 1 || succeeded != (writes == 1) || at >= atDownloading && !succeeded || boots.Load() > 1 {
			t.Fatalf("killed at %d: %d boots and %d writes; %+v", at, boots.Load(), writes, h.Object().Spec.Installation)
		}
		if bmc.MediumURL() != "" || bmc.Boot(redfish.SystemPath) != override {
			t.Fatalf("killed at %d: the medium is %q, and the override %q", at, bmc.MediumURL(), bmc.Boot(redfish.SystemPath))
		}
		if succeeded {
			h.Agent.Kill()
		}
	}
}
