//go:build simulation

package simulation

import (
	"slices"

	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/lease"
)

// The checks on what ran on the servers.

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
