package reconcile

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

// What a host can make the coordinator write, by changing its report or by
// dropping its order. A Machine's whole life takes up to four statuses and one order.
const (
	statusInterval, statusBurst   = 2 * time.Second, 400
	orderByteRate, orderByteBurst = 64 << 10, 8 * lease.MaxBootstrapBytes
)

var errOrderBudget = errors.New("the agent has been sent its order too often without taking it")

// budget keeps one host from flooding the API server or filling etcd.
type budget struct{ statuses, orderBytes *rate.Limiter }

func (p *pass) budget() budget {
	b, known := p.loop.budgets.get(p.facts.Key.Name)
	if !known {
		b = budget{rate.NewLimiter(rate.Every(statusInterval), statusBurst), rate.NewLimiter(orderByteRate, orderByteBurst)}
		p.loop.budgets.set(p.facts.Key.Name, b)
	}
	return b
}

// finish writes no status that would be outdated before anyone sees it: a watch
// is about to end the wait, or the agent may be about to finish.
func (p *pass) finish(ctx context.Context, step binding.Step) error {
	f := &p.facts
	if p.key.Kind == binding.HostKind {
		p.timeStep() // from its start, whether or not a status follows
		// An operator waits for a request's status, and a fencer goes by the status's word of a reboot.
		working := f.Report() != nil && f.Host.Spec.Request == nil && f.Remediation == nil && !f.Report().Cleaning.Reboot && !f.AgentSilent() &&
			(step.Action == binding.SendOrder || f.Agent.Order != nil || f.Reports(lease.Provisioning) || f.Reports(lease.Deprovisioning))
		if left := p.loop.quickWork.observe(p.key.Name, f.Now, working, false); left > 0 {
			p.result.requeue(left)
			return nil
		}
	}
	if f.CommitUnseen {
		p.result.requeue(statusInterval)
		return nil
	}
	return p.writeStatuses(ctx, step)
}

// withHardware returns a Host's labels with those of the report, which may be nil. No other label is an agent's to set.
func withHardware(labels map[string]string, r *lease.Report) map[string]string {
	if r == nil {
		return labels
	}
	next := map[string]string{}
	maps.Copy(next, labels)
	maps.DeleteFunc(next, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.HardwareLabelPrefix) })
	maps.Copy(next, status.HardwareLabels(r.Inventory))
	return next
}

func (p *pass) writeStatuses(ctx context.Context, step binding.Step) (hostErr error) {
	f := &p.facts
	if host, machine := f.Host, f.Machine; host != nil {
		budget := p.budget().statuses
		if budget.TokensAt(p.io.Process.Now()) < 1 {
			p.result.requeue(statusInterval)
			return nil
		}
		defer func() {
			if f.Host != host || machine != nil && f.Machine != nil && f.Machine.Object != machine.Object {
				budget.AllowN(p.io.Process.Now(), 1)
			}
		}()
		hostErr = errors.Join(p.writeLastKnown(ctx), p.writeHostStatus(ctx, step.Wait))
	}
	if m := f.Tenant(); m == nil || m.Deleting && !m.Finalized {
		return hostErr
	}
	if f.Remediation != nil {
		hostErr = errors.Join(hostErr, p.io.Remediations.SetStatus(ctx, &f.Facts, f.ForPower().RemediationStatus()))
	}
	return errors.Join(hostErr, p.writeMachineStatus(ctx, step))
}

// writeLastKnown also puts a Host that was stored without a revision under the CRD's guard.
func (p *pass) writeLastKnown(ctx context.Context) error {
	h, known := p.facts.Host, status.LastKnown(p.facts.ForStatus())
	wanted := &known
	if h.Spec.LastKnown == nil && equality.Semantic.DeepEqual(known, v1alpha1.LastKnown{}) {
		wanted = nil
	}
	unguarded := h.Spec.Revision == 0 && (h.Spec.EnrollmentID != "" || h.Spec.JournalID != "" || h.Spec.Binding != nil)
	labels := withHardware(h.Labels, p.facts.Report())
	if binding.Paused(h) || !unguarded && maps.Equal(labels, h.Labels) && equality.Semantic.DeepEqual(wanted, h.Spec.LastKnown) {
		return nil
	}
	h, err := p.loop.patchAsOwner(ctx, h, func(h *v1alpha1.Host) { h.Spec.LastKnown, h.Labels = wanted, labels })
	if h != nil {
		p.facts.Host = h
	}
	return err
}

func (p *pass) statusFacts() *status.Facts {
	f := p.facts.ForStatus()
	f.Step = p.timeStep()
	return f
}

func (p *pass) writeHostStatus(ctx context.Context, wait *binding.Condition) error {
	before, f := p.facts.Host, p.statusFacts()
	host, err := p.io.Hosts.PatchStatus(ctx, before, func(h *v1alpha1.Host) { h.Status = status.OfHost(f, wait) })
	if err != nil {
		return err
	}
	p.facts.Host = host
	if why := f.Scheduling.Quarantine; why != nil && host.Status.Phase == v1alpha1.PhaseQuarantined && before.Status.Phase != host.Status.Phase {
		p.io.Process.Announce(host, binding.Event{Warning: true, Reason: string(v1alpha1.PhaseQuarantined), Message: why.Message})
	}
	return nil
}

func (p *pass) writeMachineStatus(ctx context.Context, step binding.Step) error {
	s, worthIt := status.OfMachine(p.statusFacts(), step)
	if !worthIt {
		return nil
	}
	m, err := p.api.SetStatus(ctx, p.facts.Machine, s)
	if err == nil && m != nil && m.Object == p.facts.Machine.Object {
		p.takeMachine(m) // nothing was written, so nothing is proved fresh
		return nil
	}
	return p.freshMachine(m, err)
}
