package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// hostWithBMC returns a lab with one Available host, whose BMC has answered.
func hostWithBMC(t *testing.T, quirks ...redfish.Quirk) (*lab.Lab, *lab.Host, *redfish.Server) {
	l := lab.Start(t)
	s := l.NewBMC(quirks...)
	h := l.AddHost("h", lab.WithBMC(s))
	l.WaitCondition(h, v1alpha1.BMCReady, v1alpha1.ReasonBMCReady)
	return l, h, s
}

// orderPower runs 'host power', and checks its exit status and what it says.
func orderPower(t *testing.T, l *lab.Lab, h *lab.Host, action string, status int, phrases ...string) {
	t.Helper()
	result := l.CoordinatorCommand("host", "power", action, h.Name, "--wait=1m")
	if wantContains(t, result.Stdout+result.Stderr, phrases...); result.ExitCode != status {
		t.Errorf("host power %s: got %+v, want exit status %d", action, result, status)
	}
}

func requestPower(l *lab.Lab, h *lab.Host, id string, action v1alpha1.Action, age time.Duration) {
	lab.Edit(l, h.Name, func(host *v1alpha1.Host) {
		host.Spec.Request = &v1alpha1.Request{ID: id, Action: action, RequestedAt: metav1.NewTime(time.Now().Add(-age))}
		if b := host.Spec.Binding; b != nil {
			host.Spec.Request.BindingID = b.ID
		}
	})
}

func waitClosed(l *lab.Lab, h *lab.Host, id string, state v1alpha1.RequestState) {
	l.Wait("request "+id+" to be closed as "+string(state), func() bool {
		host := h.Object()
		last := host.Status.LastRequest
		return host.Spec.Request == nil && last != nil && last.ID == id && last.State == state
	})
}

func wantResets(t *testing.T, s *redfish.Server, want ...string) {
	t.Helper()
	if got := s.Counts().Resets; !slices.Equal(got, want) {
		t.Errorf("the BMC got the resets %q, want %q", got, want)
	}
}

// cutPowerAtReset kills the agent before the BMC can answer its command.
func cutPowerAtReset(s *redfish.Server, h *lab.Host) {
	s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, ".Reset") {
			h.Agent.Kill()
		}
		return false
	})
}

func TestPowerCycleResetsOnce(t *testing.T) {
	t.Parallel()
	for reset, quirks := range map[string][]redfish.Quirk{"PowerCycle": nil, "ForceRestart": {redfish.NoPowerCycle}} {
		t.Run(reset, func(t *testing.T) {
			l, h, s := hostWithBMC(t, quirks...)
			m := l.CreateMachine("m")
			l.WaitRunning(m)
			cutPowerAtReset(s, h)
			requestPower(l, h, "cycle", v1alpha1.ActionPowerCycle, 0)
			l.Wait("the reset", func() bool { return len(s.Counts().Resets) > 0 })

			s.Intercept(nil)
			h.Agent.Start()
			waitClosed(l, h, "cycle", v1alpha1.RequestUnconfirmed) // the kernel's boot ID is the same

			// A restored backup brings the order back, and the Host's memory of it is gone.
			orderPower(t, l, h, "on", 0, "done")
			requestPower(l, h, "cycle", v1alpha1.ActionPowerCycle, 0)
			waitClosed(l, h, "cycle", v1alpha1.RequestUnconfirmed)

			l.DeleteMachine(m)
			l.WaitFree(h)
			wantResets(t, s, reset)
			l.WantRan(h, lab.Bootstrap, 1)
		})
	}
}

func TestJournalledPowerOrderIsNeverSentLater(t *testing.T) {
	l := lab.Start(t)
	s := l.NewBMC()
	h := l.NewHost("h", lab.WithBMC(s))
	h.Enroll()
	h.StartCrashingAgent(3) // the new journal, the answer to the new Host, and then the order
	h.Agent.Supervise()
	l.WaitPhase(h, v1alpha1.PhaseAvailable)

	requestPower(l, h, "cycle", v1alpha1.ActionPowerCycle, 0)
	waitClosed(l, h, "cycle", v1alpha1.RequestUnconfirmed)
	l.WaitProvisioned(l.CreateMachine("afterwards"), h)
	if h.Agent.Restarts() != 1 {
		t.Errorf("the agent crashed %d times, want once", h.Agent.Restarts())
	}
	wantResets(t, s)
}

func TestPowerOrdersThatRunNothing(t *testing.T) {
	l, h, s := hostWithBMC(t, redfish.NoPowerCycle, redfish.NoForceRestart)
	requestPower(l, h, "old", v1alpha1.ActionPowerOff, 11*time.Minute)
	waitClosed(l, h, "old", v1alpha1.RequestExpired)
	orderPower(t, l, h, "cycle", 1, "strand", "from another host")
	orderPower(t, l, l.AddHost("bare"), "off", 1, "uses no BMC")
	wantResets(t, s)
}

func TestPowerOffIsUnconfirmed(t *testing.T) {
	l, h, s := hostWithBMC(t)
	cutPowerAtReset(s, h)
	orderPower(t, l, h, "off", 0, "ordered and unconfirmed")
	l.Wait("the reset", func() bool { return len(s.Counts().Resets) > 0 })
	if status := h.Object().Status; status.Power != v1alpha1.PowerOffUnconfirmed || status.Phase == v1alpha1.PhaseOff {
		t.Errorf("the Host is %s with power %s, want OffUnconfirmed", status.Phase, status.Power)
	}
	orderPower(t, l, h, "on", 1, "power on --bmc")

	s.Intercept(nil)
	if result := h.Command("power", "on"); result.ExitCode != 0 {
		t.Fatalf("power on: %+v", result)
	}
	h.Agent.Start()
	l.Wait("the power to be On", func() bool { return h.Object().Status.Power == v1alpha1.PowerOn })
	l.WaitProvisioned(l.CreateMachine("afterwards"), h)
	wantResets(t, s, "ForceOff", "On")
}

// The second order once left the host waiting for its restart for ever.
func TestHostThatStaysUpClaimsAgain(t *testing.T) {
	l, h, s := hostWithBMC(t, redfish.IgnoresPower)
	orderPower(t, l, h, "cycle", 0, "done")
	s.Set(redfish.AlreadyThere400)
	orderPower(t, l, h, "cycle", 1, "HTTP 400")
	l.WaitProvisioned(l.CreateMachine("afterwards"), h)
	wantResets(t, s, "PowerCycle")
}

func TestPowerOffFailsIfTheHostIsSeenToStayOn(t *testing.T) {
	t.Parallel()
	t.Run("by its own agent", func(t *testing.T) {
		l, h, _ := hostWithBMC(t, redfish.IgnoresPower)
		orderPower(t, l, h, "off", 1, "the host is on")
	})
	t.Run("by a fencer", func(t *testing.T) {
		l := lab.Start(t)
		h := l.AddHost("h", lab.InChassis(lab.Redfish))
		addFencer(l, "fencer", h)
		h.Chassis.IgnorePower()
		orderPower(t, l, h, "off", 1, "still says on")
	})
}
