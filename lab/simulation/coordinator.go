//go:build simulation

package simulation

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	binding "github.com/hostlease/hostlease/coordinator/simulated"
)

// coordinator is one process. All of them lead: no promise rests on an election.
type coordinator struct {
	*World
	name string
	all  actors

	hosts    cache[v1alpha1.Host]
	machines cache[machine]
	nodes    cache[node]
	mirror   mirror

	hostPasses, machinePasses [slots]pass
	matcher                   matcher

	// cut says that etcd is out of reach.
	cut bool
	// flaky is how many of the next writes to Kubernetes report a failure. Half are made all the same.
	flaky int
}

func (c *coordinator) wire(w *World, name string) {
	c.World, c.name = w, name
	first := len(w.actors)
	c.hosts.wire(w, &w.kube.hosts, func(slot int, before, _ *v1alpha1.Host) {
		if c.hostChanged(slot); before != nil && before.Spec.Binding != nil {
			c.machinePasses[machineSlot(before.Spec.Binding.Machine)].queue()
		}
	})
	c.machines.wire(w, &w.kube.machines, func(slot int, before, after *machine) {
		c.machineChanged(slot, before)
		c.machineChanged(slot, after)
	})
	c.nodes.wire(w, &w.kube.nodes, func(slot int, _, _ *node) { c.hostChanged(slot) })
	c.mirror = mirror{coordinator: c, watch: w.newActor(c.mirror.step)}
	c.matcher = matcher{coordinator: c, actor: w.newActor(c.matcher.step)}
	for slot := range slots {
		c.hostPasses[slot] = pass{coordinator: c, slot: slot, actor: w.newActor(c.hostPasses[slot].step)}
		c.machinePasses[slot] = pass{coordinator: c, slot: slot, forMachine: true, actor: w.newActor(c.machinePasses[slot].step)}
	}
	c.all = 1<<len(w.actors) - 1<<first
}

// start forgets all that an earlier process knew.
func (c *coordinator) start() {
	c.hosts.list()
	c.machines.list()
	c.nodes.list()
	c.flaky = 0
	c.matcher.start()
	for slot := range slots {
		c.hostPasses[slot].memory, c.machinePasses[slot].memory = memory{}, memory{}
		c.machineChanged(slot, c.machines.objects[slot])
	}
	c.mirror.start()
	if c.mirror.list(); c.cut {
		for slot := range c.servers {
			c.hostChanged(slot)
		}
	}
}

func (c *coordinator) tick() {
	if c.held&c.all == c.all {
		return
	}
	if c.mirror.tick(); c.matcher.lookAgain {
		c.matcher.actor.wake()
	}
	for slot := range slots {
		c.hostPasses[slot].tick()
		c.machinePasses[slot].tick()
	}
}

func (c *coordinator) hostChanged(slot int) {
	c.hostPasses[slot].queue()
	for i, m := range c.machines.objects {
		if m != nil && m.Host == hostNames[slot] {
			c.machinePasses[i].queue()
		}
	}
	c.matcher.actor.wake()
}

func (c *coordinator) machineChanged(slot int, m *machine) {
	if m == nil {
		return
	}
	c.machinePasses[slot].queue()
	for i, h := range c.hosts.objects {
		if m.Host == hostNames[i] || h != nil && h.Spec.Binding != nil && h.Spec.Binding.Machine.ID == m.Ref.ID {
			c.hostPasses[i].queue()
		}
	}
	c.matcher.actor.wake()
}

// hostFacts returns what the caches say of a host, without its Host.
func (c *coordinator) hostFacts(slot int) binding.Facts {
	f := binding.Facts{Now: c.now, Namespace: "ns", LostTimeout: lostTicks * tickLength, Etcd: c.mirror.err}
	if slot >= 0 {
		f.HostName, f.Agent = hostNames[slot], c.mirror.agent(slot)
	}
	return f
}

// machinesOn returns the cached Machines that name a host, but for one.
func (c *coordinator) machinesOn(host string, but v1alpha1.MachineReference) (out []*binding.Machine) {
	for _, m := range c.machines.objects {
		if m != nil && m.Host == host && !m.Is(but) {
			out = append(out, &m.Machine)
		}
	}
	return out
}

// write makes a call to Kubernetes whose precondition holds or does not, and
// says whether the caller hears of a success.
func (c *coordinator) write(current bool, apply func()) bool {
	switch {
	case !current:
		c.note(c.name, "  meets a conflict")
		return false
	case c.flaky == 0:
		apply()
		return true
	}
	if c.flaky--; c.oneIn(2) {
		c.note(c.name, "  loses the reply")
		apply()
	} else {
		c.note(c.name, "  loses the request")
	}
	return false
}

func hostSlot(name string) int { return slices.Index(hostNames[:], name) }

func machineSlot(ref v1alpha1.MachineReference) int { return slices.Index(machineNames[:], ref.Name) }
