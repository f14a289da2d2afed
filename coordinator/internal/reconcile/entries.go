package reconcile

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/entries"
	"github.com/hostlease/hostlease/lease"
)

// Entries take BMC credentials from Secrets to fencers. They are used only for a
// Host with spec.bmc, or an agent that takes entries.
type Entries interface {
	// Secret is from the Hosts' namespace, or nil.
	Secret(name string) *corev1.Secret
	SendEntries(ctx context.Context, host string, seen lease.Agent, c lease.EntryChange) error
}

func (l *Loop) secret(name string) *corev1.Secret { return l.io.Entries.Secret(name) }

func (l *Loop) fencerAs(name string, a lease.Agent) entries.Fencer {
	return entries.Fencer{Name: name, Host: present(l.io.Hosts.Get(name)), Report: a.Report}
}

// noEntry is [binding.HostFacts.NoEntry].
func (l *Loop) noEntry(h *v1alpha1.Host) *binding.Condition {
	if h.Spec.BMC == nil {
		return nil
	}
	var fencers []entries.Fencer
	for _, by := range l.marked(byFencer) {
		fencers = append(fencers, l.fencerAs(by.Name, l.io.Agents.Agent(by.Name)))
	}
	return entries.Problem(h, fencers, l.secret)
}

// serveEntries takes an agent's fence list one change further. Its next report calls for the next.
func (l *Loop) serveEntries(ctx context.Context, name string) error {
	agent := l.io.Agents.Agent(name)
	l.noteStanding(l.fencerAs(name, agent))
	if !agent.Report.TakesEntries() || agent.EntriesWaiting || l.io.Agents.Err() != nil {
		return nil
	}
	// A cache may still show a fencer or a selector that is gone, and a password cannot be called back.
	read := map[string]bool{}
	for {
		change := l.planEntries(l.fencerAs(name, agent))
		if change.Empty() {
			return nil
		}
		before := len(read)
		for _, e := range change.Put {
			for _, host := range []string{e.Host, name} {
				if read[host] {
					continue
				}
				if _, err := l.io.Hosts.Read(ctx, host); err != nil {
					return err
				}
				read[host] = true
			}
		}
		if len(read) == before {
			return l.io.Entries.SendEntries(ctx, name, agent, change)
		}
	}
}

func (l *Loop) planEntries(f entries.Fencer) lease.EntryChange {
	hosts := l.marked(byOpenAttempt)
	if f.HasEntries() || f.Host != nil && f.Host.Spec.Fencer {
		hosts = append(hosts, l.marked(byBMC)...)
	}
	hosts = slices.DeleteFunc(hosts, func(h *v1alpha1.Host) bool { return present(h) == nil })
	slices.SortStableFunc(hosts, func(a, b *v1alpha1.Host) int { return cmp.Compare(a.Name, b.Name) })
	return f.Plan(slices.CompactFunc(hosts, func(a, b *v1alpha1.Host) bool { return a.Name == b.Name }), l.secret)
}

// noteStanding wakes the Hosts whose condition may tell of the fencer.
func (l *Loop) noteStanding(f entries.Fencer) {
	now := f.Standing()
	if before, _ := l.standings.get(f.Name); now == before {
		return
	}
	if l.standings.set(f.Name, now); now == (entries.Standing{}) {
		l.standings.forget(f.Name)
	}
	for _, h := range l.marked(byBMC) {
		l.io.Queue.Add(l.hostKey(h.Name))
	}
}

// SecretChanged is for a Secret in the Hosts' namespace.
func (l *Loop) SecretChanged(name string) {
	hosts := l.io.Hosts.Find(byCredentials, name)
	for _, h := range hosts {
		l.io.Queue.Add(l.hostKey(h.Name))
	}
	if len(hosts) > 0 {
		l.wakeFencers()
	}
}

func (l *Loop) wakeFencers() {
	for _, h := range l.marked(byFencer) {
		l.io.Queue.Add(l.hostKey(h.Name))
	}
}

// entryChanged wakes the agents whose lists a Host's change may change.
func (l *Loop) entryChanged(name string, before, after *v1alpha1.Host) {
	was, is := ptr.Deref(present(before), v1alpha1.Host{}).Spec, ptr.Deref(present(after), v1alpha1.Host{}).Spec
	if !equality.Semantic.DeepEqual(was.BMC, is.BMC) {
		l.wakeFencers()
	}
	// Such an agent may no longer be a fencer.
	for _, s := range []v1alpha1.HostSpec{was, is} {
		for _, a := range ptr.Deref(s.Fencing, v1alpha1.Fencing{}).Open {
			f := l.fencerAs(a.Fencer, l.io.Agents.Agent(a.Fencer))
			if f.HasEntries() || f.WillList() && !slices.Contains(l.fenceLists.on(a.Fencer), name) {
				l.io.Queue.Add(l.hostKey(a.Fencer))
			}
		}
	}
}
