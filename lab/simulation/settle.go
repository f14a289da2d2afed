//go:build simulation

package simulation

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
	"github.com/hostlease/hostlease/lease"
)

const (
	// These are far more than any schedule needs that does come to rest.
	maxSteps, maxTicks, maxRemedies = 20_000, 60, 16
)

// settle ends the faults. Then all must come to rest, and whatever still waits
// must name a command that ends the wait.
func (w *World) settle() {
	w.note("time", "the faults end")
	w.endAllOutages()
	w.slow = 0
	w.core.wake()
	for range maxRemedies {
		if !w.comeToRest() {
			return
		}
		if w.wantEtcdRebuilt(); w.history.breach != nil || !w.followAdvice() {
			w.wantNothingLeft()
			w.wantNoHoldLeft()
			w.wantNoMediumLeft()
			return
		}
	}
	w.history.broken(DeletionEnds, "the commands that the conditions name do not end the waits")
}

func (w *World) comeToRest() bool {
	// An agent may need a tick to notice, and the next for its old lease to expire.
	const quietTicks = 3
	quiet := 0
	for ticks := range maxTicks {
		before := w.history.progress
		if !w.work(maxSteps) {
			break
		}
		if quiet++; w.history.progress != before || w.counting() {
			quiet = 0
		}
		if quiet == quietTicks {
			return true
		}
		// Each leader has its own drain, and may word a wait otherwise. An election ends that.
		if ticks == maxTicks/4 && len(w.coordinators) > 1 && w.asleep != 0 {
			for _, c := range w.coordinators {
				c.start()
			}
		}
		if w.tick(); ticks == maxTicks/2 { // a reinstall's clock may run for hours
			for _, c := range w.coordinators {
				c.loop.Tick(24 * time.Hour)
			}
		}
	}
	w.wantEtcdRebuilt()
	w.history.broken(DeletionEnds, "the world does not come to rest")
	return false
}

// counting says that somebody sleeps, or that a clock, a request's lifetime or a step of power has yet to run out.
func (w *World) counting() bool {
	young := func(t metav1.Time) bool { return w.now.Sub(t.Time) < 3*tickLength }
	return w.asleep != 0 || slices.ContainsFunc(w.coordinators, func(c *coordinator) bool { return c.loop.Counting() }) ||
		slices.ContainsFunc(w.kube.hosts.now[:], func(h *v1alpha1.Host) bool {
			return h != nil && (h.Spec.Request != nil || h.Spec.Installation.Running() || resuming(h) || h.Spec.Remediation != nil && young(h.Spec.Remediation.Since))
		})
}

func (w *World) wantEtcdRebuilt() {
	for _, s := range w.servers {
		a, stored := &s.agent, w.etcd.hosts[s.slot]
		switch {
		case !a.up() || !a.admitted():
		case stored.report == nil || stored.values.Report != a.belief.Report:
			w.history.broken(EtcdIsDisposable, "etcd never gets the report of %s back", a.name)
		case a.inboxes[forItself].misses(stored.inboxes[forItself]), a.inboxes[forOthers].misses(stored.inboxes[forOthers]):
			w.history.broken(EtcdIsDisposable, "%s never hears of its order", a.name)
		}
		for _, c := range w.coordinators {
			if c.mirror.err != nil || c.mirror.hosts[s.slot].values != stored.values {
				w.history.broken(EtcdIsDisposable, "%s never learns what etcd has of %s", c.name, a.name)
			}
		}
	}
}

func (in inbox) misses(p lease.Posted) bool {
	return p.Order != nil && p.Echoed == in.nonce && in.order == nil
}

// followAdvice does what one condition says, and returns false if none says anything.
func (w *World) followAdvice() bool {
	for slot := range w.hosts {
		if w.resume(slot) {
			return true
		}
	}
	for slot, m := range w.kube.machines.now {
		if m != nil && m.Failure != nil && !m.life.forged && !m.Deleting && !m.OwnerDeleting {
			w.deleteMachine(slot)
			return true
		}
	}
	for _, t := range [...]v1alpha1.ConditionType{v1alpha1.AgentConnected, v1alpha1.Released, v1alpha1.Provisioned, v1alpha1.Available} {
		for slot, h := range w.kube.hosts.now {
			if h == nil {
				continue
			}
			if c := meta.FindStatusCondition(h.Status.Conditions, string(t)); c != nil && w.obey(slot, c.Message) {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.kube.machines.now[:], func(m *machine) bool {
		return m.view() != nil && m.Host != "" && (!m.life.forged || m.OwnerDeleting) && w.obey(slotOf(m.Host), m.wait.Message)
	})
}

// obey is an operator who reads nothing but the message.
func (w *World) obey(host int, message string) bool {
	says := func(words string) bool { return strings.Contains(message, words) }
	if !says("'") && !says("create it anew") {
		return false
	}
	w.note(operator, "reads:", message)
	before, s := w.history.progress, w.servers[host]
	if says("make sure that the host is off") || says("Make sure that it is off") {
		s.powerOff()
	}
	switch {
	case says("--force"):
		w.retireHost(host, v1alpha1.DeletionForce)
	case says("host retire"):
		w.retireHost(host, v1alpha1.DeletionRetire)
	case says("'kubectl delete node"):
		w.deleteNode(host)
	case says("delete machine"):
		for slot, m := range w.kube.machines.now {
			if m != nil && says(m.DeleteCommand()) {
				w.history.deletedOnAdvice(host, m)
				w.deleteMachine(slot)
			}
		}
	case says("adoption is not complete") && !w.adopt(host):
		w.deleteMachine(host)
	case !s.running:
	case says("host approve") && !says("If the board was replaced"): // no fault replaces one
		w.approve(host)
	case says("coordinator enroll"):
		w.enrol(s)
	case says("--keep-data"):
		w.clean(host, v1alpha1.ActionCleanKeepingData)
	case says("host clean"):
		w.clean(host, v1alpha1.ActionClean)
	case says("last install failed") && !s.admitted():
		// The command's own refusal may name another that must come first.
		if last := w.kube.hosts.now[host].Status.LastRequest; last != nil && last.State == v1alpha1.RequestRefused && w.obey(host, last.Message) {
			return true
		}
		w.orderInstall(host, true, v1alpha1.InstallWriting)
	case says("create it anew"):
		w.createHost(host)
	}
	return w.history.progress != before
}

// clean also does what the command's refusal asks for.
func (w *World) clean(host int, action v1alpha1.Action) {
	w.request(host, action)
	w.work(maxSteps)
	if h := w.kube.hosts.now[host]; h != nil && h.Spec.Request == nil && h.Status.LastRequest != nil && h.Status.LastRequest.State == v1alpha1.RequestRefused {
		w.obey(host, h.Status.LastRequest.Message)
	}
}

func (w *World) wantNothingLeft() {
	var waiting []*machine
	for _, m := range w.kube.machines.now {
		switch {
		case m == nil:
		case m.Deleting || m.OwnerDeleting:
			w.history.broken(DeletionEnds, "Machine %s is never gone", m.Ref.Name)
		case m.life.forged:
		case m.Host == "":
			waiting = append(waiting, m)
		case !m.Provisioned() && w.servers[slotOf(m.Host)].running:
			w.history.broken(DeletionEnds, "Machine %s is never provisioned, and names no way out", m.Ref.Name)
		}
	}
	for slot, s := range w.servers {
		h, n := w.kube.hosts.now[slot], w.kube.nodes.now[slot]
		if h == nil {
			continue
		}
		wanted := slices.ContainsFunc(waiting, s.freeFor)
		switch t, r := w.history.tenancyOf(h), h.Spec.Remediation; {
		case h.DeletionTimestamp != nil:
			w.history.broken(DeletionEnds, "Host %s is never gone", h.Name)
		case t == nil && wanted && s.wakeable(h):
			w.history.broken(DeletionEnds, "Host %s is never woken for a Machine that waits", h.Name)
		case r != nil && r.Step != v1alpha1.RemediationRecovered && r.Step != v1alpha1.RemediationGaveUp && meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.Fenceable)):
			w.history.broken(DeletionEnds, "the remediation of %s stays at %s", h.Name, r.Step)
		case !s.running:
		case t != nil && (t.life.deleted != 0 || h.Spec.Binding.Stage != v1alpha1.StageBound):
			w.history.broken(DeletionEnds, "Host %s stays %s as %s", h.Name, h.Spec.Binding.Stage, t.id)
		case t == nil && wanted:
			w.history.broken(DeletionEnds, "Host %s never serves a Machine that waits, and names no way out", h.Name)
		case t != nil && n != nil && n.Ready && n.OutOfService != reconcile.Untainted:
			w.history.broken(DeletionEnds, "Node %s stays out of service", n.Name)
		}
	}
}

// wakeable says that a free host is known to be off and clean, was never tried, and is named by nothing (rule 7).
func (s *server) wakeable(h *v1alpha1.Host) bool {
	named := s.kube.nodes.now[s.slot] != nil || slices.ContainsFunc(s.kube.machines.now[:], func(m *machine) bool { return m != nil && m.Host == h.Name })
	return h.Status.Phase == v1alpha1.PhaseOff && h.Status.Offer != nil && h.Status.KeptFor == string(s.disk.journal.KeptFor) && h.Spec.Fencing == nil && !named
}
