package reconcile

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
)

// confirmInterval is how often a reservation looks again at those that it races with.
const confirmInterval = 200 * time.Millisecond

// Grants returns those in force.
func (l *Loop) Grants() binding.Grants { return ptr.Deref(l.grants.Load(), nil) }

// SetGrants replaces them. Tell the Loop of the waiting Machines that this may concern.
func (l *Loop) SetGrants(grants binding.Grants) {
	l.grants.Store(&grants)
	l.scheduler.touch()
}

// Granted says that the waiting Machines of a namespace may get hosts.
func (l *Loop) Granted(namespace string) bool {
	return namespace == l.config.Namespace || len(l.Grants()[namespace]) > 0
}

// HeldBy returns the Hosts that a namespace has, or whose data they keep.
func (l *Loop) HeldBy(namespace string) []*v1alpha1.Host { return l.io.Hosts.Find(byHolder, namespace) }

// confirm waits until the watch has delivered a provisional reservation, and so every earlier one.
func (p *hostPass) confirm() binding.Confirmation {
	h := p.facts.Host
	if !bindingOf(h).Provisional || bindingOf(p.io.Hosts.Watched(h.Name)).ID != h.Spec.Binding.ID {
		return binding.Undecided
	}
	verdict := scheduling.Confirm(p.loop.Grants(), h, p.loop.HeldBy(binding.Holder(h)))
	if verdict == binding.Undecided {
		p.result.requeue(confirmInterval)
	}
	return verdict
}

// machinesOn returns those that name the host, and count.
func (l *Loop) machinesOn(f *lifecycle.Facts) []*binding.Machine {
	namespaces := f.Namespaces()
	return slices.DeleteFunc(l.io.Machines.OnHost(f.Key.Name), func(m *binding.Machine) bool { return !slices.Contains(namespaces, m.Ref.Namespace) })
}
