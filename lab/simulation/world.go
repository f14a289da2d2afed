//go:build simulation

// Package simulation runs the coordinator's real loop and the agent's real decisions
// in a modelled world, one I/O call at a time, in an order that a seed chooses.
//
// Traffic, faults and checks are kept apart. The checks see only the history:
// each write to Kubernetes, and what really ran on each server.
// lab/robustness.md says what is real here and what is a model.
package simulation

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

const (
	// slots is how many names there are for hosts, and for Machines. So few are used again soon.
	slots = 3
	// A tick stands for every timer: a lease's TTL, the read-back, the probe, a pause before a retry.
	tickLength = 4 * time.Minute
	namespace  = "ns"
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
	bareNodes       bool
	stateful, hooks bool
	// fencers is how many hosts list all the others. The last is not allowed if it is
	// a stranger, and the first entry of each is another server's if they are miswired.
	fencers                                  int
	stranger, miswired                       bool
	images, reuse, adoption, gated, installs bool
	// namespaces are those of the Machines. Without teams they are all the Hosts' own.
	teams      bool
	namespaces [slots]string
}

// World runs schedules, one after the other.
type World struct {
	scheduler
	shape
	now time.Time
	ids int
	// current is the thread that is taking its step.
	current *thread
	stops   []func()

	kube         kubernetes
	etcd         etcd
	core         *actor
	coordinators []*coordinator
	servers      []*server
	history      history
	outages      []outage
	revoked      map[string]bool

	allCoordinators [2]coordinator
	allServers      [slots]server

	// Trace, if set, gets a line for all that happens.
	Trace io.Writer
	// Counts adds up what the schedules have done.
	Counts Counts
}

// Counts show that the schedules reach what they are meant to.
type Counts map[Feature]int

// Feature is something that a schedule may reach. The test lists them.
type Feature string

// New returns a World for one goroutine.
func New() *World {
	w := &World{Counts: Counts{}, revoked: map[string]bool{}}
	w.core = w.newActor(w.runCore)
	for i := range w.allCoordinators {
		w.allCoordinators[i].wire(w, "coordinator "+string(rune('A'+i)))
	}
	for i := range w.allServers {
		w.allServers[i].wire(w, i)
	}
	return w
}

// Close ends the World's coroutines.
func (w *World) Close() {
	w.killAll()
	for _, stop := range w.stops {
		stop()
	}
}

func (w *World) killAll() {
	for _, c := range w.coordinators {
		c.kill()
	}
	for _, s := range w.servers {
		s.agent.kill()
	}
}

// Run plays the schedule that the seed stands for, and returns what it broke.
func (w *World) Run(seed uint64) *Breach {
	defer w.killAll()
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
		images: w.oneIn(6), reuse: w.oneIn(6), adoption: w.oneIn(10), gated: w.oneIn(5),
	}
	if w.oneIn(4) {
		w.hosts = max(w.hosts, 2)
		w.fencers, w.stranger, w.miswired = 1+w.pick(w.hosts)*w.pick(2), w.oneIn(6), w.oneIn(10)
	}
	if w.teams, w.namespaces = w.oneIn(4), [slots]string{namespace, namespace, namespace}; w.teams {
		w.namespaces, w.machines, w.hosts = layouts[w.pick(len(layouts))], slots, max(w.hosts, 1+w.pick(2))
		w.clusterAPI, w.adoption, w.images, w.reuse, w.fencers = true, false, w.oneIn(2), w.oneIn(3), min(w.fencers, 1)
	}
	if w.fencers > 0 && !w.teams && w.oneIn(3) {
		w.installs, w.gated = true, true
	}
	if w.Trace != nil {
		w.note("world", fmt.Sprintf("%+v", w.shape))
	}
	w.history = history{World: w, tenancies: w.history.tenancies[:0], lives: map[reconcile.MachineRef]*life{}, orders: map[lease.RequestID]*powerOrder{}, installs: map[string]*installOrder{}}
	clear(w.revoked)
	w.kube.reset()
	w.etcd.reset()
	w.coordinators, w.servers, w.present = w.coordinators[:0], w.servers[:0], ^w.allCoordinators[1].all
	for i := range w.shape.coordinators {
		w.coordinators = append(w.coordinators, &w.allCoordinators[i])
		w.present |= w.allCoordinators[i].all
	}
	for i := range w.hosts {
		w.servers = append(w.servers, &w.allServers[i])
	}
	for _, s := range w.servers {
		s.install()
		w.createHost(s.slot)
	}
	if w.adoption {
		w.servers[0].joinByHand()
	}
	if w.teams {
		w.changeGrant(0)
		w.changeGrant(1)
	}
	for _, c := range w.coordinators {
		c.cut = false
		c.start()
	}
}

// play mixes traffic and faults into the work. Each schedule has only a few
// kinds of fault, so that the rare pairs meet often.
func (w *World) play() {
	kinds := []fault{faults[w.pick(len(faults))], faults[w.pick(len(faults))], faults[w.pick(len(faults))], pauseOne}
	if w.fencers > 0 {
		kinds = append(kinds, powerFaults[w.pick(len(powerFaults))], powerFaults[w.pick(len(powerFaults))])
	}
	if w.teams {
		kinds = append(kinds, handOver, teamFaults[w.pick(len(teamFaults))], teamFaults[w.pick(len(teamFaults))])
		[...]fault{handOver, handOver, race}[w.pick(3)](w) // while nothing else is in the way
	}
	if w.installs {
		kinds = append(kinds, installHost, installHost, installHost, killAgent)
	}
	if w.oneIn(6) {
		kinds = append(kinds, maintain, maintain)
	}
	if !w.adoption && (!w.installs || w.oneIn(2)) {
		w.createMachine(0)
	}
	for events := 4 + w.pick(12); events > 0 && w.history.breach == nil; events-- {
		w.work(w.pick(8 << w.pick(6)))
		for w.oneIn(3) {
			w.tick()
			w.work(w.pick(64))
		}
		w.endOutages(1)
		if w.oneIn(2) {
			w.traffic()
		} else {
			kinds[w.pick(len(kinds))](w)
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
	}
	return false
}

// workUntil goes on for a few steps after that, so that a fault can hit what follows.
func (w *World) workUntil(done func() bool) {
	for range 512 {
		if done() || w.work(1) {
			break
		}
	}
	w.work(w.pick(12))
}

func (w *World) tick() {
	w.now, w.asleep, w.history.statuses, w.history.patches = w.now.Add(tickLength), 0, 0, 0
	w.note("time", "passes")
	for _, s := range w.servers {
		s.agent.tick()
		s.heartbeat()
	}
	for _, c := range w.coordinators {
		c.tick()
	}
}

// slotOf takes a host's name, and returns -1 for "".
func slotOf(name string) int {
	if name == "" {
		return -1
	}
	return int(name[1] - '0')
}

// id returns a value that the schedule has not used.
func (w *World) id(kind string) string {
	w.ids++
	return kind + strconv.Itoa(w.ids)
}

func (w *World) note(who string, what ...string) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%-14s %s\n", who, strings.Join(strings.Fields(strings.Join(what, " ")), " "))
	}
}
