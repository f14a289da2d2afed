//go:build simulation

package simulation

import (
	"math"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// fault returns false if it found nothing to hit.
type fault func(*World) bool

var faults = []fault{
	pauseOne, stallWatch, stallCaches, pauseCoordinator, crashCoordinator, loseReplies, cutCoordinator,
	wipeEtcd, restoreEtcd, restoreEtcd,
	pauseAgent, killAgent, cutServer, cutPower, loseJournal, fillDisk, failSteps,
	loseMachine, loseHost, rollBack, uninstall,
}

// powerFaults are for the schedules with fencers.
var powerFaults = []fault{loseTenant, loseTenant, delayCommand, delayCommand, breakBMC, turnOffSpare}

const faultName = "FAULT"

// outage is a fault that lasts for some more of the schedule's events.
type outage struct {
	events int
	holds  actors
	end    func()
}

func (w *World) until(end func()) {
	w.outages = append(w.outages, outage{events: 1 + w.pick(1+w.pick(10)), end: end})
}

func (w *World) hold(set actors, who ...string) bool {
	w.note(faultName, append([]string{"pauses"}, who...)...)
	w.until(func() { w.note(faultName, append([]string{"resumes"}, who...)...) })
	w.outages[len(w.outages)-1].holds = set
	w.held |= set
	return true
}

func (w *World) endOutages(events int) {
	w.held = 0
	for i := 0; i < len(w.outages); {
		o := &w.outages[i]
		if o.events -= events; o.events > 0 {
			w.held |= o.holds
			i++
			continue
		}
		end := o.end
		w.outages = slices.Delete(w.outages, i, i+1)
		end()
	}
}

func (w *World) endAllOutages() { w.endOutages(math.MaxInt32) }

func (w *World) someCoordinator() *coordinator { return w.coordinators[w.pick(len(w.coordinators))] }

func (w *World) someServer() *server { return w.servers[w.pick(len(w.servers))] }

// pauseOne holds a pass between its decision and its call, which is also what a
// request does that lingers in the network.
func pauseOne(w *World) bool {
	c := w.someCoordinator()
	for _, t := range slices.Backward(c.threads) {
		if t.busy && w.held&t.bit == 0 {
			return w.hold(t.bit, c.name, "before a call")
		}
	}
	return stallWatch(w)
}

func stallWatch(w *World) bool {
	switch c := w.someCoordinator(); w.pick(5) {
	case 0:
		return w.hold(c.hosts.watch.bit, c.name, "in its watch of Hosts")
	case 1:
		return w.hold(c.machines.watch.bit|c.remediations.watch.bit, c.name, "in its watch of Machines")
	case 2:
		return w.hold(c.nodes.watch.bit, c.name, "in its watch of Nodes")
	case 3:
		return w.hold(c.mirror.watch.bit, c.name, "in its watch of etcd")
	}
	a := &w.someServer().agent
	return w.hold(a.watch.bit, a.name, "in its watch of etcd")
}

// stallCaches leaves a coordinator with news from etcd, and none from Kubernetes.
func stallCaches(w *World) bool {
	c := w.someCoordinator()
	return w.hold(c.hosts.watch.bit|c.machines.watch.bit|c.nodes.watch.bit|c.remediations.watch.bit, c.name, "in its watches of Kubernetes")
}

func pauseCoordinator(w *World) bool {
	c := w.someCoordinator()
	return w.hold(c.all, c.name)
}

func crashCoordinator(w *World) bool {
	c := w.someCoordinator()
	w.note(faultName, "restarts", c.name)
	c.start()
	return true
}

func loseReplies(w *World) bool {
	c := w.someCoordinator()
	c.flaky += 1 + w.pick(4)
	w.until(func() { c.flaky = 0 })
	return true
}

func cutCoordinator(w *World) bool {
	c := w.someCoordinator()
	w.note(faultName, "cuts", c.name, "off from etcd")
	c.cut = true
	c.mirror.fail(errEtcd)
	w.until(func() {
		w.note(faultName, "lets", c.name, "reach etcd")
		c.cut = false
	})
	return true
}

func wipeEtcd(w *World) bool {
	w.note(faultName, "wipes etcd")
	w.etcd.reset()
	w.breakConnections()
	return true
}

func restoreEtcd(w *World) bool {
	w.note(faultName, "takes a snapshot of etcd")
	snapshot := w.etcd.snapshot()
	w.until(func() {
		w.note(faultName, "restores that snapshot")
		w.etcd = snapshot
		w.breakConnections()
	})
	return true
}

// breakConnections spares some, as a proxy before etcd would. But it spares no
// coordinator whose last probe is in the snapshot: no restore is that quick.
func (w *World) breakConnections() {
	for _, c := range w.coordinators {
		if value, at := c.mirror.probe.Last(); w.etcd.probeAt(at) == value || w.oneIn(2) {
			c.mirror.fail(errEtcd)
		}
	}
}

func pauseAgent(w *World) bool {
	a := &w.someServer().agent
	return w.hold(a.all, a.name)
}

func killAgent(w *World) bool {
	s := w.someServer()
	w.note(faultName, "kills", s.agent.name)
	s.agent.kill()
	w.until(func() {
		if s.running && !s.agent.up() {
			s.agent.start()
		}
	})
	return true
}

func cutServer(w *World) bool {
	s := w.someServer()
	if s.cut, s.unplugged = true, w.oneIn(2); s.unplugged {
		w.note(faultName, "unplugs", hostNames[s.slot])
	} else {
		w.note(faultName, "cuts", hostNames[s.slot], "off from etcd")
	}
	w.until(func() {
		w.note(faultName, "reconnects", hostNames[s.slot])
		s.cut, s.unplugged = false, false
		s.agent.watch.wake()
		s.agent.writer.wake()
		s.registrar.wake()
		w.core.wake()
	})
	return true
}

// cutPower leaves some hosts dead for good.
func cutPower(w *World) bool {
	s := w.someServer()
	w.note(faultName, "cuts the power of", hostNames[s.slot])
	if s.powerOff(); w.oneIn(4) {
		return true
	}
	w.until(s.powerOn)
	return true
}

func loseJournal(w *World) bool {
	s := w.someServer()
	if s.disk = (disk{damaged: w.oneIn(3)}); s.disk.damaged {
		w.note(faultName, "damages the journal of", hostNames[s.slot])
	} else {
		w.note(faultName, "deletes the state folder of", hostNames[s.slot])
	}
	if w.history.journalLost(s.slot); s.agent.up() {
		s.agent.start()
	}
	return true
}

func fillDisk(w *World) bool {
	s := w.someServer()
	w.note(faultName, "fills the disk of", hostNames[s.slot])
	s.disk.full = true
	w.until(func() { s.disk.full = false })
	return true
}

func failSteps(w *World) bool {
	s := w.someServer()
	s.failing = 1 + 2*w.pick(2)
	w.until(func() { s.failing = 0 })
	return true
}

// loseTenant hangs a server, and a health check or an operator soon acts on its Machine.
func loseTenant(w *World) bool {
	slot := w.pick(w.machines)
	m := w.kube.machines.now[slot]
	if m == nil || m.Host == "" {
		return false
	}
	w.note(faultName, "hangs", m.Host)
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
	return true
}

// turnOffSpare leaves a host for a later Machine to wake.
func turnOffSpare(w *World) bool {
	slot := w.pick(w.hosts)
	if h := w.kube.hosts.now[slot]; h != nil && h.Spec.Binding == nil {
		w.request(slot, v1alpha1.ActionPowerOff)
	}
	return false // it is an operator's doing
}

func breakBMC(w *World) bool { return w.someServer().breakBMC() }

func (s *server) breakBMC() bool {
	s.bmc = unreachable + bmcFault(s.pick(3))
	s.note(faultName, "makes the BMC of", hostNames[s.slot], [...]string{unreachable: "unreachable", deaf: "deaf", mute: "mute"}[s.bmc])
	s.until(func() { s.bmc = sound })
	return true
}

// delayCommand waits for a fencer to be in mid-order. Then its BMC is slow, or it freezes.
func delayCommand(w *World) bool {
	a, target := &w.servers[len(w.servers)-1].agent, &w.servers[len(w.servers)-1].agent.links[0]
	w.request(slotOf(target.host), v1alpha1.ActionPowerCycle)
	for steps := 0; steps < 128 && target.order == nil; steps++ {
		w.work(1)
	}
	if w.work(w.pick(8)); target.order == nil {
		return false
	}
	if w.oneIn(4) {
		return target.target.breakBMC()
	}
	w.Counts[DelayedCommands]++
	defer w.tick()
	if w.oneIn(2) {
		return w.hold(a.all, a.name)
	}
	return w.hold(target.thread.bit, a.name, "on its way to a BMC")
}
