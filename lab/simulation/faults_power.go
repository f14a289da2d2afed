//go:build simulation

package simulation

import "github.com/hostlease/hostlease/coordinator/api/v1alpha1"

// powerFaults are for the schedules with fencers.
var powerFaults = []fault{loseTenant, loseTenant, delayCommand, delayCommand, breakBMC, turnOffSpare}

// loseTenant hangs a server, and a health check or an operator soon acts on its Machine.
func loseTenant(w *World) {
	slot := w.pick(w.machines)
	m := w.kube.machines.now[slot]
	if m == nil || m.Host == "" {
		return
	}
	w.inject("hangs", m.Host)
	s := w.servers[slotOf(m.Host)]
	s.halt()
	w.tick()
	if w.work(w.pick(64)); w.oneIn(2) {
		w.deleteMachine(slot)
	} else {
		w.askRemediation(slot)
	}
	w.work(w.pick(64))
	w.tick()
	if w.work(w.pick(32)); w.oneIn(3) {
		s.breakBMC()
	}
}

// turnOffSpare leaves a host for a later Machine to wake.
func turnOffSpare(w *World) {
	slot := w.pick(w.hosts)
	if h := w.kube.hosts.now[slot]; h != nil && h.Spec.Binding == nil {
		w.request(slot, v1alpha1.ActionPowerOff)
	}
}

func breakBMC(w *World) { w.someServer().breakBMC() }

func (s *server) breakBMC() {
	s.bmc = unreachable + bmcFault(s.pick(3))
	s.inject("makes the BMC of", hostNames[s.slot], [...]string{unreachable: "unreachable", deaf: "deaf", mute: "mute"}[s.bmc])
	s.until(func() { s.bmc = sound })
}

// delayCommand waits for a fencer to be in mid-order. Then the BMC fails or is slow, or the fencer freezes.
func delayCommand(w *World) {
	l := &w.servers[len(w.servers)-1].agent.links[0]
	w.request(slotOf(l.host), v1alpha1.ActionPowerCycle)
	for steps := 0; steps < 128 && l.order == nil; steps++ {
		w.work(1)
	}
	switch w.work(w.pick(8)); {
	case l.order == nil:
	case w.oneIn(4):
		l.target.breakBMC()
	default:
		w.Counts["delayed commands"]++
		w.hold([...]actors{l.all, l.thread.bit}[w.pick(2)], l.name, "on its way to a BMC")
		w.tick()
	}
}
