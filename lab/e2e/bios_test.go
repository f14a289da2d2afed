package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

func TestBIOSRebootsComeInTurnAndNotFromARestore(t *testing.T) {
	l := lab.Start(t)
	var hosts []*lab.Host
	bmcs := map[*lab.Host]*redfish.Server{}
	for _, name := range []string{"a", "b"} {
		s := l.NewBMC()
		s.AddBIOS()
		h := l.AddHost(name, lab.WithBMC(s))
		l.WaitFree(h)
		hosts, bmcs[h] = append(hosts, h), s
	}
	reboots := func(h *lab.Host) int { return strings.Count(h.Agent.Log(), rebootingForBIOS) }
	waitsFor := func(h, other *lab.Host) bool {
		return strings.Contains(h.Condition(v1alpha1.BIOSApplied).Message, "Host "+other.Name+" is not back")
	}
	first, second := hosts[0], hosts[1]

	step(t, "of two hosts that one edit reaches, one reboots", func() {
		l.Coordinator.Stop()
		for _, h := range hosts {
			lab.Edit(l, h.Name, func(host *v1alpha1.Host) { host.Spec.BIOS = v1alpha1.BIOSSettings{"BootDelay": {Raw: []byte("7")}} })
		}
		l.Coordinator.Start()
		l.Wait("one to wait for the other", func() bool { return waitsFor(first, second) || waitsFor(second, first) })
		if waitsFor(first, second) {
			first, second = second, first
		}
		first.WaitLog(rebootingForBIOS, 1)
		first.Agent.Stop()
	})
	step(t, "the other goes on once that is back", func() {
		bmcs[first].Reboot()
		if got := reboots(second); got != 0 {
			t.Errorf("got %d reboots out of turn", got)
		}
		first.Agent.Start()
		second.WaitLog(rebootingForBIOS, 1)
		l.WaitCondition(first, v1alpha1.BIOSApplied, v1alpha1.ReasonBIOSApplied)
	})
	step(t, "a restored Host shows the difference, and the step that applies it", func() {
		backup := l.BackUpAndLose()
		for _, saved := range backup.Hosts {
			l.Must(unstructured.SetNestedField(saved.Object, int64(8), "spec", "bios", "BootDelay"))
		}
		l.Restore(backup.Hosts)
		wantContains(t, l.WaitCondition(first, v1alpha1.Available, v1alpha1.ReasonBIOSNotOrdered).Message, "BootDelay is 7, not 8", "biosOrder")
		if got := reboots(first); got != 1 {
			t.Errorf("got %d reboots, want 1", got)
		}
		lab.Edit(l, first.Name, func(host *v1alpha1.Host) { host.Spec.BIOSOrder.State = v1alpha1.BIOSOrdered })
		first.WaitLog(rebootingForBIOS, 2)
	})
}
