//go:build simulation

package simulation

import (
	decide "github.com/hostlease/hostlease/agent/simulated"
	"github.com/hostlease/hostlease/lease"
)

// The checks on what ran on the servers.

func (h *history) forgot(slot int) { h.hosts[slot].forgot = h.moment() }

// orderTaken lets an order be late, which nothing can prevent, but not older
// than the agent's last fresh start.
func (h *history) orderTaken(slot int, o lease.Order) {
	_, provisions := o.(lease.ProvisionOrder)
	if t := h.tenancy(string(lease.BindingOf(o))); (provisions || o.Verb() == lease.WriteImage) && t.over != 0 && t.over < h.hosts[slot].forgot {
		h.broken(RecordFirst, "%s took a replayed order to provision %s, which Kubernetes no longer has", hostNames[slot], t.id)
	}
	h.forgot(slot)
}

func (h *history) journalled(job decide.Job) {
	t := h.tenancy(string(job.Binding))
	if job.Phase.Provisioning() && !job.Phase.Staging() && !t.passed {
		h.wantGranted(t, false)
	}
	if job.Adopted && t != nil && t.unrecorded {
		t.unrecorded = false
		h.Counts["adoptions"]++
	}
}

func (h *history) staged(job decide.Job) { h.tenancy(string(job.Binding)).staged = h.moment() }

// overwritten takes an order that is newer than the download, which may outlast its Machine.
func (h *history) overwritten(slot int, job decide.Job) {
	t := h.tenancy(string(job.Binding))
	if h.Counts["reinstalls"]++; t.life.deleted != 0 && t.life.deleted < t.staged {
		h.broken(OnlyAnOrder, "the disk of %s is overwritten for %s, whose Machine was deleted before the image was there", hostNames[slot], t.id)
	}
	h.wantGranted(t, true)
	h.provisioning(slot, t, true)
}

func (h *history) stepStarted(slot int, job decide.Job) {
	if h.advance(); job.Phase.Staging() {
		return // the host is as it was
	}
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
	host := &h.hosts[slot]
	switch h.wantClean(t); {
	case !h.rolledBack && (!t.bound || t.life.committed != t || t.host != slot):
		h.broken(RecordFirst, "%s works for %s, which Host and Machine have not both stored", hostNames[slot], t.id)
	case bootstrap && t.bootstrapped:
		h.harmed(OneToOne, "%s runs the bootstrap of %s a second time", hostNames[slot], t.id)
	case host.data != "" && host.data != t.life.pool && !host.unknowable:
		h.broken(CleanBeforeReuse, "%s finds the data of %s on %s", t.id, host.data, hostNames[slot])
	case bootstrap:
		t.bootstrapped = true
		if h.Counts["bootstraps"]++; host.data != "" && host.holds == nil {
			h.Counts["reuses"]++
		}
	}
	host.holds, host.data, host.amnesia, host.unknowable = t, t.life.pool, false, false
}

func (h *history) stepFailed(job decide.Job) {
	if job.Phase.Provisioning() {
		h.tenancy(string(job.Binding)).troubled = true
	}
}

func (h *history) cleaned(slot int, job decide.Job) {
	host := &h.hosts[slot]
	if t := host.holds; !job.KeepDisks {
		if host.data = ""; t != nil && t.life.reuse && job.Request == "" {
			h.broken(OnlyAnOrder, "the data that %s was to keep for its pool is wiped", t.id)
		}
	}
	host.holds, host.amnesia, host.unknowable, host.kept = nil, false, false, job.KeepDisks
	h.Counts["cleanings"]++
}
