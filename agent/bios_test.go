package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// startFencerWithBIOS returns the order that mends a difference, and a count of the
// resets that its own BMC gets. The other host's BMC never answers.
func (r *rig) startFencerWithBIOS() (apply lease.BIOSOrder, resets *atomic.Int32) {
	resets = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/own":
			fmt.Fprint(w, `{"SerialNumber":"S1","PowerState":"On","Bios":{"@odata.id":"/bios"},"Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`)
		case "/bios":
			fmt.Fprint(w, `{"Attributes":{"Turbo":"Off"}}`)
		case "/reset":
			resets.Add(1)
		case "/other":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	r.startWithBMCs(server)
	o := lease.BIOSOrder{OneShot: lease.OneShot{Request: "compare", Expires: time.Now().Add(time.Hour)}, Settings: lease.BIOSSettings{"Turbo": "On"}}
	r.order(o)
	r.await("the difference", func(got lease.Report) bool { return got.BIOS.State == lease.BIOSDiffers })
	o.Request, o.Step = "stage", lease.BIOSStage
	return o, resets
}

// A free host has mounted file systems, and may keep a pool's data.
func TestStagedBIOSSettingsWaitForAnOrderAndCutNoPower(t *testing.T) {
	r := newRig(t)
	apply, resets := r.startFencerWithBIOS()
	r.order(apply)
	// The Host may have been cordoned meanwhile.
	staged := r.await("the staging's end", func(got lease.Report) bool { return got.BIOS.Staged || got.Request != nil })
	if got := staged.Report.Request; got != nil {
		t.Fatalf("with no order to reboot, got %+v", got)
	}
	apply.Request, apply.Step = "reboot", lease.BIOSReboot
	r.order(apply)
	seen := r.await("the reboot", func(got lease.Report) bool { return got.Request != nil && got.Request.Outcome == lease.Done })
	if resets.Load() != 0 || seen.Report.BIOS.State != lease.BIOSApplying || seen.Report.BMC.Power == lease.PowerOffOrdered {
		t.Errorf("got %d resets, %+v and power %q", resets.Load(), seen.Report.BIOS, seen.Report.BMC.Power)
	}
}

// The two orders have their own inboxes, so the coordinator may have seen no attempt.
func TestAFencerStagesNoBIOSSettingsDuringAnAttempt(t *testing.T) {
	r := newRig(t)
	apply, _ := r.startFencerWithBIOS()
	r.until("the attempt to start", func() bool {
		seen := r.mirror.Agent(hostName)
		started := seen.Report.Fencer.Targets[0].Attempt.ID != ""
		if !started && !seen.FencerBusy() {
			r.must(r.mirror.Send(t.Context(), hostName, seen, lease.FenceOrder{Request: "fence", Target: "other", Action: lease.ActionCycle}))
		}
		return started
	})
	if got := r.order(apply).Report; got.Fencer.Targets[0].Attempt.Outcome == lease.Running && got.BIOS.State != lease.BIOSDiffers {
		t.Errorf("in the middle of another host's cycle, the BIOS is %+v", got.BIOS)
	}
}

func TestFirmwareIsPartialUntilTheBMCHasToldOfIt(t *testing.T) {
	r := newRig(t)
	answer := make(chan struct{})
	r.startWithBMCs(httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
		if request.URL.Path == "/own" {
			fmt.Fprint(w, `{"SerialNumber":"S1","PowerState":"On","BiosVersion":"1","Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`)
		} else {
			fmt.Fprint(w, "{}")
		}
	})))
	if in := r.await("a report", func(lease.Report) bool { return true }).Report.Inventory; !in.FirmwarePartial {
		t.Errorf("before the BMC has answered, %v counts as whole", in.Firmware)
	}
	close(answer)
	r.await("the whole list", func(got lease.Report) bool { return !got.Inventory.FirmwarePartial && len(got.Inventory.Firmware) > 0 })
}
