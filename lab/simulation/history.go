//go:build simulation

package simulation

import (
	"fmt"
	"slices"

	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Promise is one of those in docs/architecture.md.
type Promise string

// The promises that the simulation checks.
const (
	OneToOne         Promise = "1, one to one"
	RecordFirst      Promise = "2, record first"
	OnlyAnOrder      Promise = "3, only an order destroys"
	DeletionEnds     Promise = "4, deletion ends"
	CleanBeforeReuse Promise = "5, clean before reuse"
	EtcdIsDisposable Promise = "8, etcd is disposable"
)

// Breach is a broken promise.
type Breach struct {
	Promise Promise
	How     string
}

func (b *Breach) Error() string { return fmt.Sprintf("promise %s, is broken: %s", b.Promise, b.How) }

// life is one Machine, whatever its name and ID.
type life struct {
	committed *tenancy
	// deleted says that an operator meant it to go. vanished says that it went unseen.
	deleted, vanished bool
}

// tenancy is one binding.
type tenancy struct {
	id       string
	host     int
	life     *life
	reserved moment
	// blind says that it was won on caches in which nothing named the host.
	blind bool
	// bound says that its Host has been Bound. over is when it last ceased to be.
	bound bool
	over  moment
	// dismissed says that an operator deleted its Host, or ordered it cleaned.
	dismissed bool
	// troubled says that something happened for which its Machine may fail.
	troubled              bool
	bootstrapped, drained bool
}

func (t *tenancy) ordered() bool { return t.dismissed || t.life.deleted }

// moment orders the history's events. Zero is never.
type moment int

type hostHistory struct {
	// holds is what the server has been changed for, and not cleaned of.
	holds *tenancy
	// amnesia says that its journal has been lost since, and unknowable that
	// its Host was then made anew: no record of that work is left anywhere.
	amnesia, unknowable bool
	// forgot is when the agent last started, lost its lease or took an order.
	forgot  moment
	created moment
}

type request struct {
	id  string
	ran bool
}

// history holds the promises against what really happened. It takes nobody's word.
type history struct {
	*World
	clock     moment
	tenancies []*tenancy
	hosts     [slots]hostHistory
	requests  []request
	// progress counts what shows that the world has not come to rest.
	progress int
	// rolledBack says that Kubernetes itself has forgotten what it knew.
	rolledBack bool
	breach     *Breach
}

func (h *history) broken(p Promise, format string, args ...any) {
	if !h.rolledBack {
		h.harmed(p, format, args...)
	}
}

// harmed is broken for what must not happen after a restore from an old backup either.
func (h *history) harmed(p Promise, format string, args ...any) {
	if h.breach == nil {
		h.breach = &Breach{p, fmt.Sprintf(format, args...)}
		h.note("BROKEN", h.breach.Error())
	}
}

func (h *history) moment() moment {
	h.clock++
	return h.clock
}

func (h *history) tenancy(id string) *tenancy {
	for _, t := range h.tenancies {
		if t.id == id {
			return t
		}
	}
	return nil
}

func (h *history) tenancyOf(host *v1alpha1.Host) *tenancy {
	if host == nil || host.Spec.Binding == nil {
		return nil
	}
	return h.tenancy(host.Spec.Binding.ID)
}

// What operators and faults did.

func (h *history) machineDeleted(m *machine) { m.life.deleted = m.life.deleted || !h.kube.uninstalling }

func (h *history) hostDeleted(host *v1alpha1.Host) {
	if t := h.tenancyOf(host); t != nil && !h.kube.uninstalling {
		t.dismissed = true
	}
}

func (h *history) hostVanished(host *v1alpha1.Host) {
	if t := h.tenancyOf(host); t != nil {
		t.troubled = true
	}
}

func (h *history) hostCreated(slot int) {
	host := &h.hosts[slot]
	host.created, host.unknowable = h.moment(), host.amnesia
}

func (h *history) journalLost(slot int) {
	host := &h.hosts[slot]
	host.amnesia = host.holds != nil
	if o := h.kube.hosts.now[slot]; o != nil && o.Spec.JournalID == "" {
		host.unknowable = host.amnesia
	}
}

func (h *history) requested(r *v1alpha1.Request) {
	h.requests = append(h.requests, request{id: r.ID})
}

// What Kubernetes was told.

func (h *history) reserved(id string, slot int, l *life, blind bool) {
	h.tenancies = append(h.tenancies, &tenancy{id: id, host: slot, life: l, blind: blind, reserved: h.moment()})
}

func (h *history) hostWritten(slot int, before, after *v1alpha1.Host) {
	h.progress++
	was, is := h.tenancyOf(before), h.tenancyOf(after)
	bound := is != nil && after.Spec.Binding.Stage == v1alpha1.StageBound
	if was != nil && before.Spec.Binding.Stage == v1alpha1.StageBound && !bound {
		was.over = h.moment()
	}
	if was != nil && after != nil && is != was {
		h.freed(was)
	}
	if !bound {
		return
	}
	if is.over = 0; !is.bound {
		is.bound = true
		h.reused(is)
	}
}

func (h *history) freed(t *tenancy) {
	switch name, n := hostNames[t.host], h.kube.nodes.now[t.host]; {
	case t.life.committed == t && !t.ordered() && !t.life.vanished && !h.kube.uninstalling:
		h.broken(OneToOne, "Host %s dropped binding %s, to which its Machine is committed", name, t.id)
	case h.hosts[t.host].holds == t:
		h.broken(CleanBeforeReuse, "Host %s was freed, but never cleaned of %s", name, t.id)
	case n != nil && n.of == t:
		h.broken(CleanBeforeReuse, "Host %s was freed while the Node of %s exists", name, t.id)
	}
}

func (h *history) reused(t *tenancy) {
	name := hostNames[t.host]
	// A Host that was made anew has only the agent's word, which may be an old
	// one. It can be bound in error; what is checked then is that no work starts.
	if host := h.hosts[t.host]; host.holds != nil && host.holds.reserved > host.created {
		h.wantClean(t)
	}
	// Nor does it remember its last tenant's Node, which only a cache can show.
	if n := h.kube.nodes.now[t.host]; n != nil && n.of != t && (!t.blind || n.of.reserved > h.hosts[t.host].created) && !h.hosts[t.host].unknowable {
		h.broken(CleanBeforeReuse, "%s was bound as %s while the Node of %s exists", name, t.id, n.of.id)
	}
	for _, m := range h.kube.machines.now {
		if m != nil && m.Host == name && m.life != t.life && !m.life.vanished {
			h.broken(CleanBeforeReuse, "%s was bound as %s while Machine %s names it", name, t.id, m.Ref.Name)
		}
	}
}

func (h *history) wantClean(t *tenancy) {
	if host := h.hosts[t.host]; host.holds != nil && host.holds != t && !host.unknowable {
		h.broken(CleanBeforeReuse, "%s was given to %s, but never cleaned of %s", hostNames[t.host], t.id, host.holds.id)
	}
}

func (h *history) machineWritten(m *machine) {
	if h.progress++; m == nil || m.BindingID == "" {
		return
	}
	t := h.tenancy(m.BindingID)
	switch {
	case t.life != m.life:
		h.broken(OneToOne, "Machine %s inherited binding %s from another of its name", m.Ref.Name, t.id)
	case m.life.committed != nil && m.life.committed != t:
		h.broken(OneToOne, "Machine %s had binding %s, and now has %s", m.Ref.Name, m.life.committed.id, t.id)
	case m.Failure != nil && !t.ordered() && !t.troubled && !m.life.vanished:
		h.broken(OnlyAnOrder, "Machine %s was failed without a cause: %s", m.Ref.Name, m.Failure.Message)
	}
	m.life.committed = t
}

// nodeTaken comes before a Node is drained or deleted.
func (h *history) nodeTaken(slot int, how string) {
	if n := h.kube.nodes.now[slot]; !n.of.ordered() {
		h.harmed(OnlyAnOrder, "%s the Node of %s, whose end nobody ordered", how, n.of.id)
	}
}

// nodeDeleted lets the Node's Pods start elsewhere.
func (h *history) nodeDeleted(slot int) {
	h.nodeTaken(slot, "a coordinator deleted")
	if t, s := h.kube.nodes.now[slot].of, h.servers[slot]; h.stateful && s.on && s.kubelet == t && !t.dismissed && !t.drained {
		h.broken(OnlyAnOrder, "a coordinator deleted the Node of %s, which may still be writing to a volume", t.id)
	}
}

// nodeDeletedByName is no fault of ours if the Node is that Machine's own.
func (h *history) nodeDeletedByName(slot int, m *machine) {
	if h.kube.nodes.now[slot].of.life != m.life {
		h.nodeTaken(slot, "Cluster API deleted")
	}
}

func (h *history) nodeLabelled(n *node, id string) { h.nodeTakenOver(n, h.tenancy(id)) }

func (h *history) nodeTakenOver(n *node, by *tenancy) {
	if n.of != by {
		h.broken(CleanBeforeReuse, "%s inherited the Node of %s", by.id, n.of.id)
	}
}

// What ran on the servers.

func (h *history) forgot(slot int) { h.hosts[slot].forgot = h.moment() }

// orderTaken lets an order be late, which nothing can prevent, but not older
// than the agent's last fresh start.
func (h *history) orderTaken(slot int, o lease.Order) {
	if t := h.tenancy(string(o.Binding)); o.Verb == lease.Provision && t.over != 0 && t.over < h.hosts[slot].forgot {
		h.broken(RecordFirst, "%s took a replayed order to provision %s, which Kubernetes no longer has", hostNames[slot], t.id)
	}
	h.forgot(slot)
}

func (h *history) stepStarted(slot int, job decide.Job) {
	h.progress++
	if job.Phase.Provisioning() {
		h.provisioning(slot, h.tenancy(string(job.Binding)), job.Phase == decide.Bootstrap)
		return
	}
	t := h.hosts[slot].holds
	if job.Request != "" {
		h.cleaningOnRequest(slot, job)
	}
	if t != nil && !t.ordered() {
		h.harmed(OnlyAnOrder, "%s is being cleaned of %s, whose end nobody ordered", hostNames[slot], t.id)
	}
}

// cleaningOnRequest takes the operator's word, unless Host and Machine were there to say otherwise.
func (h *history) cleaningOnRequest(slot int, job decide.Job) {
	for _, t := range []*tenancy{h.hosts[slot].holds, h.tenancy(string(job.RequestBinding))} {
		if t != nil && (t.troubled || t.life.vanished || h.kube.uninstalling || h.rolledBack) {
			t.dismissed = true
		}
	}
}

func (h *history) provisioning(slot int, t *tenancy, bootstrap bool) {
	switch h.wantClean(t); {
	case !h.rolledBack && (!t.bound || t.life.committed != t || t.host != slot):
		h.broken(RecordFirst, "%s works for %s, which Host and Machine have not both stored", hostNames[slot], t.id)
	case bootstrap && t.bootstrapped:
		h.harmed(OneToOne, "%s runs the bootstrap of %s a second time", hostNames[slot], t.id)
	case bootstrap:
		t.bootstrapped = true
		h.Counts.Bootstraps++
	}
	host := &h.hosts[slot]
	host.holds, host.amnesia, host.unknowable = t, false, false
}

func (h *history) stepFailed(job decide.Job) {
	if job.Phase.Provisioning() {
		h.tenancy(string(job.Binding)).troubled = true
	}
}

func (h *history) cleaned(slot int) {
	host := &h.hosts[slot]
	host.holds, host.amnesia, host.unknowable = nil, false, false
	h.Counts.Cleanings++
}

func (h *history) powerCycled(id lease.RequestID) {
	r := &h.requests[slices.IndexFunc(h.requests, func(r request) bool { return r.id == string(id) })]
	if r.ran {
		h.harmed(OnlyAnOrder, "%s cycled the power a second time", id)
	}
	r.ran = true
}
