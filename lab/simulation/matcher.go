//go:build simulation

package simulation

import (
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	binding "github.com/hostlease/hostlease/coordinator/simulated"
)

// matcher makes the first write of each binding.
type matcher struct {
	*coordinator
	actor *actor
	wins  []win
	// lookAgain makes up for a failed write, and for news that came meanwhile.
	lookAgain bool
}

type win struct {
	host    *v1alpha1.Host
	machine *machine
}

func (m *matcher) step() {
	if len(m.wins) == 0 {
		m.match()
	} else {
		m.reserve(m.wins[0])
		if m.wins = m.wins[1:]; len(m.wins) > 0 || m.oneIn(2) {
			m.actor.wake()
		}
		m.lookAgain = true
	}
}

func (m *matcher) match() {
	m.lookAgain = false
	var waiting []*binding.Machine
	for _, o := range m.machines.objects {
		if o != nil && o.Host == "" && o.Waiting() {
			waiting = append(waiting, &o.Machine)
		}
	}
	// Without a free Host, Match only words the wait, which is most of its cost.
	if waiting == nil || !slices.ContainsFunc(m.hosts.objects[:], func(h *v1alpha1.Host) bool { return h != nil && h.Spec.Binding == nil }) {
		return
	}
	hosts := make([]binding.Facts, 0, len(m.servers))
	for slot, h := range m.hosts.objects {
		if h == nil {
			continue
		}
		f := m.hostFacts(slot)
		if f.Host = h; h.Spec.Binding == nil {
			f.Others, f.Stray = m.machinesOn(h.Name, v1alpha1.MachineReference{}), m.nodes.objects[slot].view()
		}
		hosts = append(hosts, f)
	}
	wins, _ := binding.Match(waiting, hosts)
	for _, w := range wins {
		m.wins = append(m.wins, win{w.Host, m.machines.objects[machineSlot(w.Machine.Ref)]})
		m.actor.wake()
	}
}

func (m *matcher) reserve(w win) {
	slot := hostSlot(w.host.Name)
	b := &v1alpha1.Binding{ID: m.id("b"), Stage: v1alpha1.StageReserved, Machine: w.machine.Ref}
	m.note(m.name, "reserves", w.host.Name, "for", b.Machine.Name, b.Machine.ID, "as", b.ID)
	if m.write(m.kube.hosts.now[slot] == w.host, func() {
		m.history.reserved(b.ID, slot, w.machine.life)
		m.editHost(slot, func(h *v1alpha1.Host) { setBinding(h, b) })
	}) {
		m.hosts.read(slot)
		m.hostPasses[slot].queue()
	}
}
