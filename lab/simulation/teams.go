//go:build simulation

package simulation

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// What operators and teams do in the schedules with several namespaces.

const teamA, teamB, siteLabel = "team-a", "team-b", "site"

var (
	// layouts give each Machine's slot its namespace.
	layouts = [...][slots]string{{teamA, teamA, teamB}, {teamA, teamB, teamA}, {teamA, teamB, namespace}, {namespace, teamA, teamA}}
	sites   = [slots]string{"east", "east", "west"}

	teamFaults = []fault{handOver, handOver, forge, race, race, dropImage, deleteTeam}
)

// machineKey numbers the Machines of each namespace from zero, so that they share names.
func (w *World) machineKey(slot int) types.NamespacedName {
	earlier := 0
	for _, other := range w.namespaces[:slot] {
		if other == w.namespaces[slot] {
			earlier++
		}
	}
	return types.NamespacedName{Namespace: w.namespaces[slot], Name: machineNames[earlier]}
}

// machineSlot undoes machineKey.
func (w *World) machineSlot(namespace, name string) int {
	earlier := slotOf(name)
	for slot, other := range &w.namespaces {
		if other == namespace {
			if earlier--; earlier < 0 {
				return slot
			}
		}
	}
	panic("no Machine was ever named " + namespace + "/" + name)
}

// changeGrant makes, changes or removes one. Each team has a slot, and the last is for a second grant or the operators'.
func (w *World) changeGrant(slot int) {
	if w.kube.grants.now[slot] != nil && w.oneIn(4) {
		w.note(operator, "removes grant", fmt.Sprint(slot))
		w.kube.grants.put(slot, nil)
		return
	}
	g := &grant{
		namespace: [...]string{teamA, teamB, w.namespaces[w.pick(slots)]}[slot], reserved: w.oneIn(8), inPlace: w.oneIn(2),
		max: [...]int{1, 1, 1, w.pick(3), reconcile.Unlimited}[w.pick(5)],
	}
	if w.oneIn(4) {
		g.site = sites[w.pick(slots)]
	}
	w.note(operator, "sets grant", fmt.Sprintf("%d to %+v", slot, *g))
	w.kube.grants.put(slot, g)
}

// grantChanged is the controller's part. It wakes a namespace that gets its first grant, or loses its last.
func (c *coordinator) grantChanged(int, *grant, *grant) {
	before, after := c.loop.Grants(), reconcile.Grants{}
	for _, g := range c.grants.objects {
		if g == nil {
			continue
		}
		read := &reconcile.Grant{Namespace: g.namespace, Selector: labels.Everything(), Max: g.max, Reserved: g.reserved, InPlaceReuse: g.inPlace}
		if g.site != "" {
			read.Selector = labels.SelectorFromSet(labels.Set{siteLabel: g.site})
		}
		after[g.namespace] = append(after[g.namespace], read)
	}
	c.loop.SetGrants(after)
	for slot, m := range c.machines.objects {
		if name := c.namespaces[slot]; (before[name] == nil) != (after[name] == nil) {
			c.machineChanged(m)
		}
	}
}

// forge gives a team's new Machine the annotations of another namespace's, or some of them.
func forge(w *World) {
	slot, machines := w.pick(slots), &w.kube.machines.now
	w.createMachine(slot)
	w.workUntil(func() bool { return machines[slot] == nil || machines[slot].Host != "" })
	w.work(w.pick(64))
	w.forge((slot+1+w.pick(2))%slots, machines[slot])
}

func (w *World) forge(slot int, victim *machine) {
	team := w.namespaces[slot]
	if victim == nil || victim.Host == "" || victim.life.forged || team == namespace || team == victim.Ref.Namespace || w.kube.machines.now[slot] != nil || w.kube.going(team) {
		return
	}
	m := w.newMachine(slot, &life{forged: true})
	m.Ref.ID, m.Host, m.BindingID, m.Image, m.Bootstrap = victim.Ref.ID, victim.Host, victim.BindingID, victim.Image, script
	if w.oneIn(4) {
		m.BindingID = w.id("forged")
	} else if w.oneIn(2) {
		m.ProviderID = reconcile.ProviderID(m.Host, m.BindingID, nil)
	}
	w.inject("forges Machine", m.name(), "with", m.Host, m.BindingID)
	w.Counts["forgeries"]++
	if w.putMachine(slot, m); w.oneIn(2) {
		w.remakeHost(slotOf(m.Host))
	}
}

// remakeHost loses all that a Host had. A slow step on the server may outlast that.
func (w *World) remakeHost(slot int) {
	w.removeHost(slot)
	if w.createHost(slot); w.oneIn(2) {
		w.asleep |= w.servers[slot].agent.worker.bit | w.servers[slot].agent.loop.bit
	}
}

// race makes all Machines at once, while a coordinator has no news of Hosts, and is slow to ask for the first one's.
func race(w *World) {
	c := w.someCoordinator()
	w.work(256)
	w.hold(c.hosts.watch.bit|c.workers[slots].bit, c.name, "in its watch of Hosts, and its pass of the first Machine")
	for slot := range slots {
		w.createMachine(slot)
		w.work(w.pick(256))
	}
}

// handOver frees a host, and has Machines wait for it. A record of its last tenant may go, or go back.
func handOver(w *World) {
	w.work(w.pick(128))
	slot, snapshot := w.pick(slots), w.etcd.snapshot()
	w.createMachine(slot)
	w.work(512)
	m := w.kube.machines.now[slot]
	if m == nil || m.Host == "" {
		return
	}
	w.deleteMachine(slot)
	w.work(w.pick(512))
	switch w.pick(4) {
	case 0:
		w.servers[slotOf(m.Host)].loseJournal()
	case 1:
		w.remakeHost(slotOf(m.Host))
	}
	if w.oneIn(4) {
		w.inject("restores etcd to before that Machine")
		w.etcd = snapshot
		w.breakConnections()
	}
	for next, name := range w.namespaces {
		if name != m.Ref.Namespace {
			w.createMachine(next)
		}
	}
	// The last tenant forges the next one's binding, while the journal has both.
	job := &w.servers[slotOf(m.Host)].disk.journal.Job
	w.workUntil(func() bool { return job.Binding != "" && string(job.Binding) != m.BindingID })
	for _, next := range w.kube.machines.now {
		w.forge(slot, next)
	}
}

// dropImage edits a Machine that may just have won a host by its image.
func dropImage(w *World) {
	slot, machines := w.pick(slots), &w.kube.machines.now
	w.createMachine(slot)
	w.workUntil(func() bool { return machines[slot] == nil || machines[slot].Host != "" })
	if m := machines[slot]; m != nil && m.Image != nil {
		w.inject("takes the image from Machine", m.name())
		m.life.edited = true
		w.editMachine(slot, func(m *machine) { m.Image = nil })
	}
}

// deleteTeam deletes a team's namespace, which orders nothing.
func deleteTeam(w *World) {
	if w.kube.going(teamA) {
		return
	}
	w.inject("deletes namespace", teamA)
	w.kube.deletedTeam = teamA
	for slot, m := range w.kube.machines.now {
		if m != nil && m.Ref.Namespace == teamA {
			m.life.vanished = true
			w.until(func() { w.deleteMachine(slot) })
		}
	}
	w.until(w.reclaim)
}

// reclaim is 'host reclaim'.
func (w *World) reclaim() {
	for slot, h := range w.kube.hosts.now {
		if h != nil && reconcile.Holder(h) == w.kube.deletedTeam {
			w.Counts["reclaims"]++
			w.request(slot, v1alpha1.ActionClean)
		}
	}
}

// freeFor says that nothing should keep a Machine from a host that has no binding.
func (s *server) freeFor(m *machine) bool {
	team, gs, journal := m.Ref.Namespace, grants(s.kube.grants.now), s.disk.journal
	if journal.KeptFor != "" && journal.KeptFor != m.Pool.Stored(namespace) || !gs.offer(team, s.slot) || team != namespace && s.fenced() > 0 {
		return false
	}
	if last := s.recordedTenant(); m.Image == nil && (s.imaged || !gs.allowInPlace(last, team, s.slot)) {
		return false
	}
	return journal.KeptFor != "" || !slices.ContainsFunc(gs[:], func(g *grant) bool { return g.gives(team, s.slot) && s.used(g) >= g.max })
}

// recordedTenant may never have run, or be unknown: the records err on the safe side.
func (s *server) recordedTenant() string {
	f := reconcile.Facts{}
	f.Key.Namespace, f.Host = namespace, s.kube.hosts.now[s.slot]
	f.Agent.Report = &s.agent.report
	return f.LastTenant()
}

// used also counts the hosts that no grant of the namespace selects.
func (w *World) used(g *grant) (n int) {
	for slot, h := range w.kube.hosts.now {
		selected := slices.ContainsFunc(w.kube.grants.now[:], func(other *grant) bool { return other.gives(g.namespace, slot) })
		if h != nil && reconcile.Holder(h) == g.namespace && (g.gives(g.namespace, slot) || !selected) {
			n++
		}
	}
	return n
}
