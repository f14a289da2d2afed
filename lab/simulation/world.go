//go:build simulation

// Package simulation runs the real decisions of agent and coordinator in a
// modelled world, one I/O call at a time, in an order that a seed chooses.
//
// Traffic, faults and checks are kept apart. The checks see only the history:
// each write to Kubernetes, and what really ran on each server.
// docs/robustness.md says what is real here and what is a model.
package simulation

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	// slots is how many names there are for hosts, and for Machines. So few are used again soon.
	slots = 3
	// A tick stands for every timer: a lease's TTL, the read-back, the probe, a pause before a retry.
	tickLength = 4 * time.Minute
	lostTicks  = 2
)

var (
	hostNames    = [slots]string{"h0", "h1", "h2"}
	machineNames = [slots]string{"m0", "m1", "m2"}
	dawn         = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// shape is what differs between one schedule's world and the next.
type shape struct {
	hosts, machines, coordinators int
	clusterAPI                    bool
	// bareNodes says that kubelets register without a providerID.
	bareNodes bool
	stateful  bool
	hooks     bool
}

// World runs schedules, one after the other.
type World struct {
	scheduler
	shape
	now time.Time
	ids int

	kube         kubernetes
	etcd         etcd
	core         *actor
	coordinators []*coordinator
	servers      []*server
	history      history
	outages      []outage

	allCoordinators [2]coordinator
	allServers      [slots]server

	// Trace, if set, gets a line for all that happens.
	Trace io.Writer
	// Counts adds up what the schedules have done.
	Counts Counts
}

// Counts show that the schedules reach what they are meant to.
type Counts struct{ Steps, Faults, Bootstraps, Cleanings int }

// New returns a World for one goroutine.
func New() *World {
	w := &World{}
	w.core = w.newActor(w.runCore)
	for i := range w.allCoordinators {
		w.allCoordinators[i].wire(w, "coordinator "+string(rune('A'+i)))
	}
	for i := range w.allServers {
		w.allServers[i].wire(w, i)
	}
	return w
}

// Run plays the schedule that the seed stands for, and returns what it broke.
func (w *World) Run(seed uint64) *Breach {
	w.begin(seed)
	w.play()
	if w.history.breach == nil {
		w.settle()
	}
	return w.history.breach
}

func (w *World) begin(seed uint64) {
	w.reset(seed)
	w.now, w.ids, w.outages = dawn, 0, w.outages[:0]
	w.shape = shape{
		hosts: [...]int{1, 1, 1, 1, 2, 2, 2, 3}[w.pick(8)], machines: 1 + w.pick(slots), coordinators: 1 + w.pick(2),
		clusterAPI: w.oneIn(2), bareNodes: w.oneIn(2), stateful: w.oneIn(8), hooks: w.oneIn(8),
	}
	if w.Trace != nil {
		w.note("world", fmt.Sprintf("%+v", w.shape))
	}
	w.history = history{World: w, tenancies: w.history.tenancies[:0]}
	w.kube.reset()
	w.etcd.reset()
	w.coordinators, w.servers = w.coordinators[:0], w.servers[:0]
	for i := range w.shape.coordinators {
		w.coordinators = append(w.coordinators, &w.allCoordinators[i])
	}
	for i := range w.hosts {
		w.servers = append(w.servers, &w.allServers[i])
	}
	for _, s := range w.servers {
		s.install()
		w.createHost(s.slot)
	}
	for _, c := range w.coordinators {
		c.cut = false
		c.start()
	}
}

// play mixes traffic and faults into the work. Each schedule has only a few
// kinds of fault, so that the rare pairs meet often.
func (w *World) play() {
	kinds := [...]fault{faults[w.pick(len(faults))], faults[w.pick(len(faults))], faults[w.pick(len(faults))], pauseOne}
	w.createMachine(0)
	for events := 4 + w.pick(12); events > 0 && w.history.breach == nil; events-- {
		w.work(w.pick(8 << w.pick(6)))
		for w.oneIn(3) {
			w.tick()
			w.work(w.pick(64))
		}
		w.endOutages(1)
		if w.oneIn(2) {
			w.traffic()
		} else if kinds[w.pick(len(kinds))](w) {
			w.Counts.Faults++
		}
	}
	w.work(w.pick(32))
}

// work takes up to so many steps, and says whether nothing was left to do.
func (w *World) work(steps int) (idle bool) {
	for ; steps > 0 && w.history.breach == nil; steps-- {
		if !w.step() {
			return true
		}
		w.Counts.Steps++
	}
	return false
}

func (w *World) tick() {
	w.now = w.now.Add(tickLength)
	w.note("time", "passes")
	for _, s := range w.servers {
		s.agent.tick()
		s.heartbeat()
	}
	for _, c := range w.coordinators {
		c.tick()
	}
}

// id returns a value that the schedule has not used.
func (w *World) id(kind string) string {
	w.ids++
	return kind + strconv.Itoa(w.ids)
}

func (w *World) note(who string, what ...string) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%-14s %s\n", who, strings.Join(what, " "))
	}
}
