package reconcile

import (
	"context"
	"errors"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// machinePass reconciles a Machine that waits for a Host, or has lost its own.
type machinePass struct{ *pass }

func (p machinePass) begin(context.Context) (err error) {
	var m *binding.Machine
	if p.api, err = p.io.Machines.API(p.key); err == nil {
		m = p.api.Get(p.key.Name)
	} else if !errors.Is(err, ErrNotListed) {
		return err
	}
	if m == nil {
		p.facts, _ = p.loop.hostFacts("")
		p.io.Clusters.Subscribe(p.key, binding.Server{})
		return nil
	}
	facts, host := p.loop.hostFacts(m.Host)
	p.facts, p.machine = facts, m.Ref
	if p.takeMachine(m); m.Host != "" {
		p.findNode(m.Cluster)
		return p.takeHost(host)
	}
	p.facts.NoHost, p.facts.NotGranted = p.loop.scheduler.whyWaiting(m.Ref), !p.loop.Granted(m.Ref.Namespace)
	for _, h := range p.io.Hosts.Find(byMachineID, m.Ref.ID) {
		if present(h) != nil && binding.MachineOf(h) == m.Ref {
			p.facts.Host = h
		}
	}
	return nil
}

func (p machinePass) takeHost(h *v1alpha1.Host) error {
	f := &p.facts
	f.Host, f.CopyOf = nil, ""
	switch b := bindingOf(present(h)); {
	case f.Machine == nil || b.ID == "" || b.ID != f.Machine.BindingID:
	case binding.MachineOf(h) == p.machine:
		f.Host = h
		p.result.wake = append(p.result.wake, p.loop.hostKey(h.Name))
	case binding.MachineOf(h).Namespace == p.machine.Namespace:
		f.CopyOf = "Machine " + b.Machine.Name
	default:
		f.CopyOf = "another Machine"
	}
	return nil
}

func (p machinePass) concerns(m *binding.Machine) bool {
	return m.Is(p.machine) && m.Host == p.facts.Key.Name
}

// prepare leaves a Machine that a Host holds to that one's pass, which every change wakes too.
func (p machinePass) prepare(ctx context.Context) (over bool, _ error) {
	if p.facts.Host != nil {
		p.io.Drains.Stop(p.key, false)
		p.loop.lostClock.stop(p.key)
		p.loop.reinstallClock.stop(p.key)
		return true, nil
	}
	p.derive(false)
	return false, p.readHeartbeat(ctx)
}
