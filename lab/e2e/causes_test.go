package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// waitCause waits until AgentConnected has the reason, and all the phrases in its message.
func waitCause(l *lab.Lab, h *lab.Host, reason v1alpha1.Reason, phrases ...string) {
	l.Wait(h.Name+" to show "+string(reason), func() bool {
		c := h.Condition(v1alpha1.AgentConnected)
		return c.Reason == reason && containsAll(c.Message, phrases...)
	})
}

// certificates_test.go has the revoked key and the expired certificate.
func TestEachCauseHasItsMessage(t *testing.T) {
	l := lab.Start(t)
	dead := l.AddHost("dead", lab.InChassis(lab.Redfish))
	addFencer(l, "fencer", dead)
	foreign, wary, stale := l.NewHost("foreign"), l.NewHost("wary"), l.AddHost("stale")

	step(t, "a server that never came", func() {
		foreign.Enroll()
		wary.Enroll()
		waitCause(l, foreign, v1alpha1.ReasonDisconnected, "no key knocks", "No agent has ever connected", "No fencer")
	})
	step(t, "another CA, on either side", func() {
		other, dir := l.Namespace+"-other", t.TempDir()
		l.Kubectl("create", "namespace", other)
		wantExit(t, l, 0, []string{"enroll", foreign.Name, wary.Name, "--namespace=" + other, "--out=" + dir, "--advertise-url=" + l.LeaseURL()})
		foreign.InstallFiles(filepath.Join(dir, foreign.Name), "tls.crt", "tls.key")
		wary.InstallFiles(filepath.Join(dir, wary.Name), "ca.crt")
		foreign.Agent.Start()
		wary.Agent.Start()
		waitCause(l, foreign, v1alpha1.ReasonForeignCertificate, "nothing proves", "enroll "+foreign.Name)
		waitCause(l, wary, v1alpha1.ReasonGateNotTrusted, "nothing proves", "enroll "+wary.Name)
	})
	step(t, "a key of an earlier Host", func() {
		prune(l, stale)
		l.Must(os.RemoveAll(stale.EnrolledDir()))
		stale.Issue()
		waitCause(l, stale, v1alpha1.ReasonKeySuperseded, "enroll "+stale.Name)
	})
	step(t, "a server that died", func() {
		dead.Agent.Kill()
		waitCause(l, dead, v1alpha1.ReasonDisconnected, "no key knocks", "not been heard since 20", "says that it is on", "power cycle")
		orderPower(t, l, dead, "off", 0)
		waitCause(l, dead, v1alpha1.ReasonDisconnected, "says that it is off", "power on")
	})
	step(t, "the remedy works", func() {
		for _, h := range []*lab.Host{foreign, wary, stale} {
			h.Enroll()
			l.WaitFree(h)
		}
	})
}

func TestNewMainboard(t *testing.T) {
	l := lab.Start(t)
	h := l.AddHost("h", lab.InChassis(lab.Redfish), lab.Labels(map[string]string{"rack": "r1"}))
	m := l.CreateMachine("m")
	l.WaitRunning(m)
	addFencer(l, "fencer", h)
	before, second, third := h.Object().Spec, uuid.NewString(), uuid.NewString()
	first := before.LastKnown.Identity.UUID
	oldBoard := cloneDisk(t, l, h, "old")
	setBMC := func(id string) {
		h.Chassis.Redfish.Edit(redfish.SystemPath, func(r redfish.Resource) { r["UUID"] = id })
	}
	wantBackOn := func(id string) {
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
		l.WaitCondition(h, v1alpha1.Fenceable, v1alpha1.ReasonBMCReady)
		l.WaitPhase(h, v1alpha1.PhaseProvisioned)
		if now := h.Object().Spec; now.JournalID != before.JournalID || now.Binding.ID != before.Binding.ID || now.LastKnown.Identity.UUID != id {
			t.Errorf("the spec was %+v, and is %+v", before, now)
		}
		note, err := os.ReadFile(filepath.Join(h.StateDir, "server.json"))
		l.Must(err)
		wantContains(t, string(note), `"version":1`, id)
		l.WantRan(h, lab.Bootstrap, 1)
	}

	step(t, "a copy cannot take the place of a connected agent", func() {
		clone := cloneDisk(t, l, h, "clone")
		ownUUID(clone)
		clone.Agent.Start()
		clone.WaitLog(boardRefused, 1)
		wantContains(t, clone.Command("status").Stdout, "another server", "host approve "+h.Name)
		wantExit(t, l, 1, approve(h.Name), "its agent is connected")
		clone.Agent.Stop()
		wantNothingRan(t, clone)
		// Its knock counts for a while yet, unless the agent gets in anew.
		h.Agent.Stop()
		h.Agent.Start()
		h.WaitLog(connectedLine, 2)
	})
	step(t, "the agent on a new board asks, and only its name approves it", func() {
		h.Agent.Stop()
		h.SetUUID(second)
		h.Agent.Start()
		waitCause(l, h, v1alpha1.ReasonNewMainboard, first, second, "runs nothing", "host approve "+h.Name)
		l.WaitPhase(h, v1alpha1.PhasePending)
		setBMC(second)
		wantExit(t, l, 1, approve("-l", "rack=r1"), "only by its Host's name")
		wantExit(t, l, 0, approve(h.Name), second)
		wantBackOn(second)
		wantUntouched(t, l, h)
	})
	step(t, "a server that is off is approved by its BMC's word, once", func() {
		hostSays(t, l, 0, "maintain", h.Name, "--reason=mainboard")
		orderPower(t, l, h, "off", 0)
		setBMC(third)
		h.SetUUID(third)
		waitCause(l, h, v1alpha1.ReasonNewMainboard, second, third, "fencer")
		if s := h.Object().Status; s.Phase != v1alpha1.PhasePending || s.Power == v1alpha1.PowerOff {
			t.Errorf("on the word of a BMC that nobody approved, the Host is %s and its power %s", s.Phase, s.Power)
		}
		orderPower(t, l, h, "on", 1, third, "host approve "+h.Name)
		wantCommands(t, h, "off")
		wantContains(t, hostSays(t, l, 1, "resume", h.Name), "host approve "+h.Name)
		l.Coordinator.Proxy.DelayWatches(time.Second)
		wantExit(t, l, 0, approve(h.Name), third)
		if c := h.Condition(v1alpha1.Fenceable); c.Reason != v1alpha1.ReasonBMCReady {
			t.Errorf("a resume right after the approval would find %+v", c)
		}
		l.Coordinator.Proxy.DelayWatches(0)
		orderPower(t, l, h, "on", 0)
		h.Agent.Start()
		h.StartKubelet()
		l.WaitCondition(h, v1alpha1.AgentConnected, v1alpha1.ReasonConnected)
		hostSays(t, l, 0, "resume", h.Name)
		wantBackOn(third)
	})
	step(t, "the first board stays out, even while the name is free", func() {
		h.Agent.Stop()
		oldBoard.Agent.Start()
		oldBoard.WaitLog(boardRefused, 1)
		connections := strings.Count(h.Agent.Log(), connectedLine)
		h.Agent.Start()
		h.WaitLog(connectedLine, connections+1)
		wantBackOn(third)
		wantNothingRan(t, oldBoard)
	})
}
