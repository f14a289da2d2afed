//go:build simulation

package simulation

import (
	"math"
	"slices"
)

// fault does nothing if it finds nothing to hit.
type fault func(*World)

var faults = []fault{
	pauseOne, stallWatch, stallCaches, pauseCoordinator, crashCoordinator, loseReplies, cutCoordinator,
	wipeEtcd, restoreEtcd, restoreEtcd,
	pauseAgent, killAgent, cutServer, cutPower, loseJournal, fillDisk, failSteps,
	loseMachine, loseHost, rollBack, uninstall,
}

const faultName = "FAULT"

func (w *World) inject(what ...string) {
	w.note(faultName, what...)
	w.Counts["faults"]++
}

// outage is a fault that lasts for some more of the schedule's events.
type outage struct {
	events int
	holds  actors
	end    func()
}

func (w *World) until(end func()) {
	w.outages = append(w.outages, outage{events: 1 + w.pick(1+w.pick(10)), end: end})
}

func (w *World) hold(set actors, who ...string) {
	w.inject(append([]string{"pauses"}, who...)...)
	w.until(func() { w.note(faultName, append([]string{"resumes"}, who...)...) })
	w.outages[len(w.outages)-1].holds = set
	w.held |= set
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
func pauseOne(w *World) {
	c := w.someCoordinator()
	for _, t := range slices.Backward(c.threads) {
		if t.busy && w.held&t.bit == 0 {
			w.hold(t.bit, c.name, "before a call")
			return
		}
	}
	stallWatch(w)
}

func stallWatch(w *World) {
	switch c, a := w.someCoordinator(), &w.someServer().agent; w.pick(6) {
	case 0:
		w.hold(c.hosts.watch.bit, c.name, "in its watch of Hosts")
	case 1:
		w.hold(c.machines.watch.bit|c.remediations.watch.bit, c.name, "in its watch of Machines")
	case 2:
		w.hold(c.nodes.watch.bit, c.name, "in its watch of Nodes")
	case 3:
		w.hold(c.mirror.watch.bit, c.name, "in its watch of etcd")
	case 4:
		w.hold(c.grants.watch.bit, c.name, "in its watch of HostGrants")
	default:
		w.hold(a.watch.bit, a.name, "in its watch of etcd")
	}
}

// stallCaches leaves a coordinator with news from etcd, and none from Kubernetes.
func stallCaches(w *World) {
	c := w.someCoordinator()
	w.hold(c.hosts.watch.bit|c.machines.watch.bit|c.nodes.watch.bit|c.remediations.watch.bit, c.name, "in its watches of Kubernetes")
}

func pauseCoordinator(w *World) {
	c := w.someCoordinator()
	w.hold(c.all, c.name)
}

func crashCoordinator(w *World) {
	c := w.someCoordinator()
	w.inject("restarts", c.name)
	c.start()
}

func loseReplies(w *World) {
	c := w.someCoordinator()
	w.inject("loses writes of", c.name)
	c.flaky += 1 + w.pick(4)
	w.until(func() { c.flaky = 0 })
}

func cutCoordinator(w *World) {
	c := w.someCoordinator()
	w.inject("cuts", c.name, "off from etcd")
	c.cut = true
	c.mirror.fail(errEtcd)
	w.until(func() {
		w.note(faultName, "lets", c.name, "reach etcd")
		c.cut = false
	})
}

func wipeEtcd(w *World) {
	w.inject("wipes etcd")
	w.etcd.reset()
	w.breakConnections()
}

func restoreEtcd(w *World) {
	w.inject("takes a snapshot of etcd")
	snapshot := w.etcd.snapshot()
	w.until(func() {
		w.note(faultName, "restores that snapshot")
		w.etcd = snapshot
		w.breakConnections()
	})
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

func pauseAgent(w *World) {
	a := &w.someServer().agent
	w.hold(a.all, a.name)
}

func killAgent(w *World) {
	s := w.someServer()
	w.inject("kills", s.agent.name)
	s.agent.kill()
	w.until(func() {
		if s.running && !s.agent.up() {
			s.agent.start()
		}
	})
}

func cutServer(w *World) {
	s := w.someServer()
	if s.cut, s.unplugged = true, w.oneIn(2); s.unplugged {
		w.inject("unplugs", hostNames[s.slot])
	} else {
		w.inject("cuts", hostNames[s.slot], "off from etcd")
	}
	w.until(func() {
		w.note(faultName, "reconnects", hostNames[s.slot])
		s.cut, s.unplugged = false, false
		s.agent.watch.wake()
		s.agent.writer.wake()
		s.registrar.wake()
		w.core.wake()
	})
}

// cutPower leaves some hosts dead for good.
func cutPower(w *World) {
	s := w.someServer()
	w.inject("cuts the power of", hostNames[s.slot])
	if s.powerOff(); !w.oneIn(4) {
		w.until(s.powerOn)
	}
}

func loseJournal(w *World) { w.someServer().loseJournal() }

func (s *server) loseJournal() {
	if s.disk = (disk{damaged: s.oneIn(3)}); s.disk.damaged {
		s.inject("damages the journal of", hostNames[s.slot])
	} else {
		s.inject("deletes the state folder of", hostNames[s.slot])
	}
	if s.history.journalLost(s.slot); s.agent.up() {
		s.agent.start()
	}
}

func fillDisk(w *World) {
	s := w.someServer()
	w.inject("fills the disk of", hostNames[s.slot])
	s.disk.full = true
	w.until(func() { s.disk.full = false })
}

func failSteps(w *World) {
	s := w.someServer()
	w.inject("fails steps on", hostNames[s.slot])
	s.failing = 1 + 2*w.pick(2)
	w.until(func() { s.failing = 0 })
}
