package lab

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// WaitProvisioned waits until the Machine is provisioned, which must be on h.
func (l *Lab) WaitProvisioned(m *Machine, h *Host) {
	l.t.Helper()
	state := l.waitHealthy(m, "be provisioned", func(s MachineState) bool { return s.Provisioned })
	if state.Host != h.Name {
		l.t.Fatalf("Machine %s is on %s, want %s", m.Name, state.Host, h.Name)
	}
}

// WaitRunning waits until the Machine has a Ready Node, and returns its host.
func (l *Lab) WaitRunning(m *Machine) *Host {
	l.t.Helper()
	state := l.waitHealthy(m, "have a Ready Node", func(s MachineState) bool {
		return s.Provisioned && s.Node == s.Host && l.Host(s.Host).NodeReady()
	})
	return l.Host(state.Host)
}

// waitHealthy waits for a state that a Machine cannot reach once it has failed.
func (l *Lab) waitHealthy(m *Machine, goal string, reached func(MachineState) bool) MachineState {
	l.t.Helper()
	var state MachineState
	l.Wait(fmt.Sprintf("Machine %s to %s", m.Name, goal), func() bool {
		state = m.State()
		return state.Failed || !state.Exists || reached(state)
	})
	if state.Failed || !state.Exists {
		l.t.Fatalf("Machine %s cannot %s any more: %+v", m.Name, goal, state)
	}
	return state
}

// WaitFailed waits until the Machine has failed.
func (l *Lab) WaitFailed(m *Machine) {
	l.t.Helper()
	l.Wait("Machine "+m.Name+" to fail", func() bool { return m.State().Failed })
}

// WantFailed checks that the Machine has failed and that nobody has deleted it.
func (l *Lab) WantFailed(m *Machine) {
	l.t.Helper()
	if state := m.State(); !state.Failed || state.Deleting {
		l.t.Errorf("Machine %s is %+v, want it failed and not deleted", m.Name, state)
	}
}

// WaitDeleting waits until the Machine's deletion has reached the object that
// holds its binding. Cluster API's core passes it on in its own time.
func (l *Lab) WaitDeleting(m *Machine) {
	l.t.Helper()
	l.Wait("the deletion of Machine "+m.Name+" to reach Hostlease", func() bool {
		state := m.State()
		return state.HolderDeleting || !state.Exists
	})
}

// WaitGone waits until the Machine no longer exists.
func (l *Lab) WaitGone(m *Machine) {
	l.t.Helper()
	l.Wait("Machine "+m.Name+" to go", func() bool { return !m.State().Exists })
}

// WaitSize waits until the pool has exactly n Machines, and returns them.
func (l *Lab) WaitSize(p *Pool, n int) []*Machine {
	l.t.Helper()
	var machines []*Machine
	l.Wait(fmt.Sprintf("%s to have %d Machines", p.Name, n), func() bool {
		machines = p.Machines()
		return len(machines) == n
	})
	return machines
}

// Conditioned is a Host or a Machine.
type Conditioned interface {
	Condition(v1alpha1.ConditionType) Condition
}

// WaitCondition waits until a condition has the reason, and returns it.
func (l *Lab) WaitCondition(of Conditioned, kind v1alpha1.ConditionType, reason v1alpha1.Reason) Condition {
	l.t.Helper()
	var condition Condition
	l.Wait(fmt.Sprintf("condition %s to have reason %s", kind, reason), func() bool {
		condition = of.Condition(kind)
		return condition.Reason == reason
	})
	return condition
}

// WaitPhase waits until the Host is in the phase.
func (l *Lab) WaitPhase(h *Host, phase v1alpha1.Phase) {
	l.t.Helper()
	l.Wait(fmt.Sprintf("Host %s to be %s", h.Name, phase), func() bool {
		host := h.Object()
		return host != nil && host.Status.Phase == phase
	})
}

// WaitHostGone waits until the Host object no longer exists.
func (l *Lab) WaitHostGone(h *Host) {
	l.t.Helper()
	l.Wait("Host "+h.Name+" to go", func() bool { return h.Object() == nil })
}

// WaitStep waits until the step has begun on the host.
func (l *Lab) WaitStep(h *Host, step Step) {
	l.t.Helper()
	l.Wait(fmt.Sprintf("%s to begin on %s", step, h.Name), func() bool { return h.Ran(step) > 0 })
}

// WantRan checks how often the step has begun on the host.
func (l *Lab) WantRan(h *Host, step Step, times int) {
	l.t.Helper()
	if got := h.Ran(step); got != times {
		l.t.Errorf("%s ran %d times on %s, want %d", step, got, h.Name, times)
	}
}

// WaitFree waits until the Host is unbound and Available, and checks that it is clean.
func (l *Lab) WaitFree(h *Host) {
	l.t.Helper()
	l.Wait("Host "+h.Name+" to be free", func() bool {
		host := h.Object()
		return host != nil && host.Spec.Binding == nil && len(host.Finalizers) == 0 && host.Status.Phase == v1alpha1.PhaseAvailable
	})
	l.WantClean(h)
}

// WantClean checks that no process, file or Node of a tenant is left.
func (l *Lab) WantClean(h *Host) {
	l.t.Helper()
	if h.HasWorkload() {
		l.t.Errorf("%s is not clean: a tenant's process still runs", h.Name)
	}
	for _, path := range []string{"etc/kubernetes", "var/lib/kubelet", "var/lib/etcd"} {
		if left, _ := os.ReadDir(filepath.Join(h.Root, path)); len(left) > 0 { // no folder is fine
			l.t.Errorf("%s is not clean: /%s holds %v", h.Name, path, left)
		}
	}
	if !l.workloadDown && h.Node() != nil {
		l.t.Errorf("%s is not clean: its Node exists", h.Name)
	}
}
