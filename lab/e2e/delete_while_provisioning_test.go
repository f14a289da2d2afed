package e2e

import (
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// phase brings a new Machine to one point of its life and keeps it there.
type phase func(*lab.Lab, *lab.Host) stopped

type stopped struct {
	machine *lab.Machine
	// hold, if any, is a write that the coordinator decided on before the deletion.
	hold *proxy.Hold
	// repair, if any, makes the host fit for the next Machine.
	repair func()
}

// delete-while-provisioning: the write that recorded the instance lost a
// conflict, so the instance leaked and the Machine stayed Deleting.
func TestDeleteWhileProvisioning(t *testing.T) { lab.UnderEachAPI(t, deleteWhileProvisioning) }

func deleteWhileProvisioning(t *testing.T, api cluster.MachineAPI) {
	t.Parallel()
	for name, tc := range map[string]struct {
		reach     phase
		untouched bool // nothing may ever run on the host for this Machine
	}{
		"waiting for a host":            {waitingForHost, true},
		"before the reservation":        {before(lab.ReserveWrite), true},
		"before the commit":             {before(lab.CommitWrite), true},
		"before the Host is Bound":      {reach: before(lab.BindWrite)},
		"before the order":              {reach: beforeOrder},
		"in the provision hook":         {reach: during(lab.ProvisionHook)},
		"in the bootstrap":              {reach: during(lab.Bootstrap)},
		"in the bootstrap, with a Node": {reach: withNode(during(lab.KubeletStarted))},
		"before the providerID":         {reach: before(lab.ProviderIDWrite)},
		"after a failure":               {reach: failed},
		"running":                       {reach: running},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t, lab.Under(api), lab.ProxyEtcd)
			h := l.AddHost("only")
			at := tc.reach(l, h)

			// A held write to the Machine loses to the deletion itself. These
			// make the next write to each object lose as well.
			conflict := l.Coordinator.Proxy.Conflict(lab.MachineWrite)
			l.Coordinator.Proxy.Conflict(proxy.ObjectWrites(proxy.Hosts))
			l.DeleteMachine(at.machine)
			if at.hold != nil {
				l.WaitDeleting(at.machine)
				at.hold.Release()
			}
			l.WaitGone(at.machine)
			l.WaitSprung(conflict)
			l.WaitFree(h)

			if at.repair != nil {
				at.repair()
			}
			l.WaitRunning(l.CreateMachine("next"))
			ran := stepsFor(at.machine, h)
			if tc.untouched && len(ran) > 0 {
				t.Errorf("broken promise, record first: the host ran %v for a Machine that it was never bound to", ran)
			}
			if len(ran) > 0 && ran[len(ran)-1] != lab.DeprovisionHook {
				t.Errorf("the host ran %v, and did not end with the deprovision hook", ran)
			}
		})
	}
}

// stepsFor returns what really ran on the host for one Machine.
func stepsFor(m *lab.Machine, h *lab.Host) []lab.Step {
	var steps []lab.Step
	for _, entry := range h.Ledger() {
		if entry.Machine == m.Name {
			steps = append(steps, entry.Step)
		}
	}
	return steps
}

func waitingForHost(l *lab.Lab, _ *lab.Host) stopped {
	m := l.CreateMachine("doomed", lab.Selecting(map[string]string{"rack": "none"}))
	l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonNoHostAvailable)
	return stopped{machine: m}
}

func before(write proxy.Match) phase {
	return func(l *lab.Lab, _ *lab.Host) stopped {
		hold := l.Coordinator.Proxy.Hold(write)
		m := l.CreateMachine("doomed")
		l.WaitSprung(hold)
		return stopped{machine: m, hold: hold}
	}
}

func beforeOrder(l *lab.Lab, h *lab.Host) stopped { return before(l.OrderWrite)(l, h) }

// during leaves the step hanging, so only a cancellation can end the deletion.
func during(step lab.Step) phase {
	return func(l *lab.Lab, h *lab.Host) stopped {
		resume := h.Stall(step)
		m := l.CreateMachine("doomed")
		l.WaitStep(h, step)
		return stopped{machine: m, repair: resume}
	}
}

func withNode(reach phase) phase {
	return func(l *lab.Lab, h *lab.Host) stopped {
		at := reach(l, h)
		l.Wait("the Node", func() bool { return h.Node() != nil })
		return at
	}
}

func failed(l *lab.Lab, h *lab.Host) stopped {
	mend := h.Break(lab.Bootstrap, "no space left on device")
	m := l.CreateMachine("doomed")
	l.WaitFailed(m)
	return stopped{machine: m, repair: mend}
}

func running(l *lab.Lab, _ *lab.Host) stopped {
	m := l.CreateMachine("doomed")
	l.WaitRunning(m)
	return stopped{machine: m}
}
