//go:build simulation

package simulation

// runCore is Cluster API's part in a deletion: it drains, deletes the
// HostleaseMachine, and at last deletes the Node by its name alone.
func (w *World) runCore() {
	for slot, m := range w.kube.machines.now {
		if m == nil || !m.OwnerDeleting {
			continue
		}
		host := slotOf(m.Host)
		linked := m.LinkedNode != nil && w.kube.nodes.now[host].in(m.Ref.Namespace) != nil
		switch {
		case m.remnant:
			if w.note("Cluster API", "lets", m.name(), "go"); linked {
				w.history.nodeDeletedByName(host, m)
				w.putNode(host, nil)
			}
			w.putMachine(slot, nil)
		case !m.Deleting && (!linked || m.OwnerSkipsDrain || w.servers[host].reachable()):
			w.note("Cluster API", "has drained", m.name())
			if t := m.life.committed; t != nil && !m.OwnerSkipsDrain {
				t.drained = true
			}
			w.editMachine(slot, func(m *machine) { m.Deleting, m.SkipDrain = true, true })
		default:
			continue
		}
		w.core.wake()
		return
	}
}
