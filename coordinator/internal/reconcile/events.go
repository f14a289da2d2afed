package reconcile

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// HostIndex names a way to look Hosts up.
type HostIndex string

const (
	byMachineID   HostIndex = "machine"
	byAdoptedNode HostIndex = "node"
	byOpenAttempt HostIndex = "attempt"
	byHolder      HostIndex = "holder"
	byCredentials HostIndex = "credentials"
	byBMC         HostIndex = "bmc"
	byFencer      HostIndex = "fencer"
	byBIOSState   HostIndex = "bios"
)

// HostIndexes give a Host's value in each index, or "" for none.
var HostIndexes = map[HostIndex]func(*v1alpha1.Host) string{
	byMachineID:   func(h *v1alpha1.Host) string { return bindingOf(h).Machine.ID },
	byAdoptedNode: func(h *v1alpha1.Host) string { return ptr.Deref(bindingOf(h).Node, v1alpha1.AdoptedNode{}).Name },
	byHolder:      binding.Holder,
	byCredentials: func(h *v1alpha1.Host) string { return ptr.Deref(h.Spec.BMC, v1alpha1.BMCAccess{}).CredentialsName },
	byBIOSState:   func(h *v1alpha1.Host) string { return string(biosState(h)) },
	byOpenAttempt: markIf(hasOpenAttempt),
	byBMC:         markIf(func(h *v1alpha1.Host) bool { return h.Spec.BMC != nil }),
	byFencer:      markIf(func(h *v1alpha1.Host) bool { return h.Spec.Fencer }),
}

// mark is the one value of an index that only says whether.
const mark = "yes"

func markIf(test func(*v1alpha1.Host) bool) func(*v1alpha1.Host) string {
	return func(h *v1alpha1.Host) string {
		if test(h) {
			return mark
		}
		return ""
	}
}

func (l *Loop) marked(index HostIndex) []*v1alpha1.Host { return l.io.Hosts.Find(index, mark) }

func hasOpenAttempt(h *v1alpha1.Host) bool {
	return h.Spec.Fencing != nil && len(h.Spec.Fencing.Open) > 0
}

// Changed is for all news of a key: the scheduler knows only what it is told.
func (l *Loop) Changed(k binding.Key) {
	l.io.Queue.Add(k)
	l.scheduler.touch(k)
}

// WakeHost is Changed for a host's Host, and wakes the Machines that may have lost that.
func (l *Loop) WakeHost(name string) {
	l.Changed(l.hostKey(name))
	for _, m := range l.io.Machines.OnHost(name) {
		l.io.Queue.Add(m.Ref.Key)
	}
}

// HostChanged takes a Host before and after a change; one may be nil.
func (l *Loop) HostChanged(before, after *v1alpha1.Host) {
	name := cmp.Or(after, before).Name
	if l.WakeHost(name); after == nil {
		l.budgets.forget(name)
	}
	if before == nil || after == nil || before.Spec.JournalID != after.Spec.JournalID || mayFence(before) != mayFence(after) { // whether it counts as a fencer
		for _, host := range l.fenceLists.on(name) {
			l.Changed(l.hostKey(host))
		}
	}
	l.biosTurnChanged(biosState(before), biosState(after))
	if l.entryChanged(name, before, after); before == nil {
		return
	}
	if before.Spec.Binding != nil {
		l.io.Queue.Add(binding.MachineOf(before).Key)
	}
	// Until its lease expired, a revoked key would keep the name from the real agent, and its claim could still win.
	if before.Spec.EnrollmentID != "" && (after == nil || after.Spec.EnrollmentID != before.Spec.EnrollmentID) {
		l.io.Gate.Expel(name)
	}
}

// MachineChanged takes a Machine before a change, and again after it.
func (l *Loop) MachineChanged(m *binding.Machine) {
	if l.Changed(m.Ref.Key); m.Host != "" {
		l.Changed(l.hostKey(m.Host))
	}
	for _, h := range l.io.Hosts.Find(byMachineID, m.Ref.ID) {
		l.Changed(l.hostKey(h.Name))
	}
}

// AgentChanged also wakes the Hosts that the agent fences, or owes an answer.
func (l *Loop) AgentChanged(name string) {
	l.WakeHost(name)
	others := l.fenceLists.update(name, l.io.Agents.Agent(name).Report)
	for _, h := range l.marked(byOpenAttempt) {
		if slices.ContainsFunc(h.Spec.Fencing.Open, func(a v1alpha1.Attempt) bool { return a.Fencer == name }) {
			others = append(others, h.Name)
		}
	}
	for _, host := range others {
		if l.io.Hosts.Get(host) != nil {
			l.Changed(l.hostKey(host))
		}
	}
}

// EtcdChanged is for when [Agents.Err] changes between nil and not.
func (l *Loop) EtcdChanged() {
	for _, h := range l.io.Hosts.All() {
		l.WakeHost(h.Name)
	}
}
