package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

const rebootingForBIOS = "Rebooting for the BIOS settings"

func TestBIOSSettingsCostOneReboot(t *testing.T) {
	l := lab.Start(t)
	s := l.NewBMC()
	s.AddBIOS()
	h := l.AddHost("h", lab.WithBMC(s))
	setBIOS := func(h *lab.Host, settings string) {
		lab.Edit(l, h.Name, func(host *v1alpha1.Host) {
			host.Spec.BIOS = nil
			l.Must(json.Unmarshal([]byte(settings), &host.Spec.BIOS))
		})
	}
	shows := func(reason v1alpha1.Reason, reboots int, phrases ...string) {
		t.Helper()
		wantContains(t, l.WaitCondition(h, v1alpha1.BIOSApplied, reason).Message, phrases...)
		if got := strings.Count(h.Agent.Log(), rebootingForBIOS); got != reboots {
			t.Errorf("got %d reboots, want %d", got, reboots)
		}
		wantResets(t, s)
	}
	restart := func() {
		h.Agent.Stop()
		h.Agent.Start()
	}
	reboots := func(times int) {
		h.WaitLog(rebootingForBIOS, times)
		h.Agent.Stop()
		s.Reboot()
		h.Agent.Start()
	}
	var m *lab.Machine

	step(t, "the inventory has the firmware", func() {
		l.Wait("the versions", func() bool {
			in := h.Object().Status.Inventory
			return in != nil && in.SecureBoot == "Enabled" && slices.Contains(in.Firmware, v1alpha1.Firmware{Name: "Network card", Version: "4.5"})
		})
	})
	step(t, "bad settings keep a Machine waiting, and restart nothing", func() {
		setBIOS(h, `{"Turbo": true, "BootDelai": 7}`)
		shows(v1alpha1.ReasonBIOSInvalid, 0, "did you mean BootDelay")
		m = l.CreateMachine("m")
		l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)
	})
	step(t, "good ones are applied before the host is bound", func() {
		setBIOS(h, `{"Turbo": true, "BootDelay": 7, "Console": true, "Virtualization": "Enabled"}`)
		reboots(1)
		l.WaitProvisioned(m, h)
		shows(v1alpha1.ReasonBIOSApplied, 1)
	})
	step(t, "a bound host only shows a difference", func() {
		setBIOS(h, `{"Turbo": "Off"}`)
		shows(v1alpha1.ReasonBIOSDiffers, 1, `Turbo is "On", not "Off"`)
	})
	step(t, "once it is free, a value that does not stick has one reboot", func() {
		s.Set(redfish.DropsAtReset)
		l.DeleteMachine(m)
		reboots(2)
		shows(v1alpha1.ReasonBIOSNotApplied, 2, "Turbo")
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonBIOSNotApplied)
		restart()
	})
	step(t, "values that hold cost none", func() {
		setBIOS(h, `{"Turbo": "On"}`)
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonAvailable)
		shows(v1alpha1.ReasonBIOSApplied, 2)
	})
	step(t, "a host without Redfish waits until spec.bios is gone", func() {
		plain := l.AddHost("plain")
		setBIOS(plain, `{"Turbo": "On"}`)
		wantContains(t, l.WaitCondition(plain, v1alpha1.Available, v1alpha1.ReasonBIOSUnsupported).Message, "bmc.address")
		setBIOS(plain, `{}`)
		l.WaitCondition(plain, v1alpha1.Available, v1alpha1.ReasonAvailable)
	})
}
