package agent

import (
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/journal"
)

// lookForTenants looks for a node only on a free host: on any other, the data is ours.
func (l *loop) lookForTenants() {
	l.facts.Evidence, l.facts.Uncleanable, l.facts.Leftovers = nil, "", l.steps.Cleaner.Leftovers()
	if l.facts.Journal.Job.Phase != journal.Free {
		return
	}
	if l.facts.Evidence = l.host.Evidence(); len(l.facts.Evidence) > 0 {
		l.tenantsPaths = l.host.PathsToClean()
	}
	if err := l.host.CheckLayout(l.facts.HasProvisionHook, l.facts.HasDeprovisionHook); err != nil {
		l.facts.Uncleanable = err.Error()
	}
}

// readAddresses leaves out the virtual addresses that a cluster adds to a bound host.
func (l *loop) readAddresses() {
	read := inventory.Addresses
	if l.facts.Journal.Job.Phase != journal.Free {
		read = func(nodeIP string) ([]string, error) {
			return inventory.BoundAddresses(l.config.Root, nodeIP, l.addresses)
		}
	}
	addresses, err := read(l.config.NodeIP)
	if err != nil {
		l.log.Warn("The reported addresses may be incomplete", "error", err)
	}
	if err == nil || len(l.addresses) == 0 {
		l.addresses = addresses
	}
}

// lookAtSystem finds out whether the system came from an image, and leaves that known.
func (l *loop) lookAtSystem() {
	known := l.facts.Imaged
	l.facts.Imaged = l.facts.Journal.Job.Phase == journal.FirstBoot || firstboot.Imaged(l.config)
	if known || !l.facts.Imaged {
		return
	}
	if err := firstboot.MarkImaged(l.config); err != nil {
		l.log.Warn("If stateDir is lost before the agent's next start, this host will take Machines without an image", "error", err)
	}
}

// measureRoom passes over small changes in free memory, each of which would rewrite the claim.
func (l *loop) measureRoom() {
	if l.facts.Journal.Job.Phase != journal.Free {
		return
	}
	room, err := l.steps.Installer.Room()
	if old := l.facts.Room.MemoryBytes; max(room.MemoryBytes-old, old-room.MemoryBytes) < old/20 {
		room.MemoryBytes = old
	}
	l.facts.Room, l.facts.NoRoom = room, err
}

// keepReserve leaves a cleaning the room that it frees. Only a free host is held
// back by a failure: a bound one can still be released.
func (l *loop) keepReserve() {
	l.facts.NoReserve = nil
	phase := l.facts.Journal.Job.Phase
	if phase.Cleaning() {
		return
	}
	if err := l.journal.Reserve(); err != nil && phase == journal.Free {
		l.facts.NoReserve = l.stateDirFault(err)
	}
}
