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
	actor   *actor
	wins    []win
	market  *binding.Market
	offered [slots]sources
	// lookAgain makes up for a failed write, and for news that came meanwhile.
	lookAgain bool
}

// sources are what a host's offer on the Market was made from.
type sources struct {
	host    *v1alpha1.Host
	records *records
	etcd    error
	node    *node
	named   bool
}

type win struct {
	host    *v1alpha1.Host
	machine *machine
	// named says that the caches had a Machine or a Node that names the host.
	named bool
}

func (m *matcher) start() {
	m.wins, m.lookAgain, m.market, m.offered = nil, false, binding.NewMarket(), [slots]sources{}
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
	for slot := range m.servers {
		m.offer(slot)
	}
	wins, _ := m.market.Match(waiting)
	for _, w := range wins {
		seen := m.offered[hostSlot(w.Host.Name)]
		m.wins = append(m.wins, win{w.Host, m.machines.objects[machineSlot(w.Machine.Ref)], seen.named || seen.node != nil})
		m.actor.wake()
	}
}

// offer tells the Market of a host, if there is news.
func (m *matcher) offer(slot int) {
	others := m.machinesOn(hostNames[slot], v1alpha1.MachineReference{})
	now := sources{m.hosts.objects[slot], m.mirror.hosts[slot], m.mirror.err, m.nodes.objects[slot], others != nil}
	if now == m.offered[slot] {
		return
	}
	f := m.hostFacts(slot)
	if f.Host = now.host; f.Binding() == nil {
		f.Others, f.Stray = others, now.node.view()
	}
	m.market.Update(f)
	m.offered[slot] = now
}

func (m *matcher) reserve(w win) {
	slot := hostSlot(w.host.Name)
	b := &v1alpha1.Binding{ID: m.id("b"), Stage: v1alpha1.StageReserved, Machine: w.machine.Ref}
	m.note(m.name, "reserves", w.host.Name, "for", b.Machine.Name, b.Machine.ID, "as", b.ID)
	if m.write(m.kube.hosts.now[slot] == w.host, func() {
		m.history.reserved(b.ID, slot, w.machine.life, !w.named)
		m.editHost(slot, func(h *v1alpha1.Host) { setBinding(h, b) })
	}) {
		m.hosts.read(slot)
		m.hostPasses[slot].queue()
	}
}
