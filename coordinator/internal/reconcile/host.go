package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
)

// settleTime lets a health check see that a Node is Ready before it may act on it again.
const settleTime = 3 * time.Second

// hostPass reconciles a Host, with the Machine that its binding names.
type hostPass struct {
	*pass
	// listened says that signs of life have been looked for.
	listened bool
}

func (p *hostPass) begin(ctx context.Context) error {
	f := &p.facts
	var h *v1alpha1.Host
	*f, h = p.loop.hostFacts(p.key.Name)
	err := p.takeHost(h)
	powering := f.ForPower()
	f.BrieflyAway = p.brief(&p.loop.agentAbsences, f.Host != nil && powering.Away())
	f.FencersBrieflyAway = p.brief(&p.loop.fencerAbsences, f.Host != nil && powering.FencersAway())
	back := f.Back()
	f.Settled = !p.brief(&p.loop.returns, back) && back
	if errors.Is(err, ErrNotListed) && f.HostDeleting() {
		err = p.deleteUnlisted(ctx, err)
	} else if err != nil {
		err = p.failed(ctx, binding.Read, err)
	}
	if err != nil {
		return err
	}
	if f.Etcd != nil {
		return nil
	}
	return errors.Join(p.tellIgnored(ctx), p.admit(ctx))
}

// deleteUnlisted returns nil once the Host is gone.
func (p *hostPass) deleteUnlisted(ctx context.Context, cause error) error {
	step := p.facts.DeletionWithoutMachines(cause)
	if step.Action == binding.Wait {
		return errors.Join(cause, p.writeStatuses(ctx, step))
	}
	subjects := p.eventSubjects(step)
	err := p.do(ctx, step)
	if err == nil {
		p.record(step, subjects)
	}
	return err
}

func (p *hostPass) brief(g *grace, away bool) bool {
	left := g.observe(p.key.Name, p.io.Process.Now(), away, p.facts.Etcd != nil)
	if left > 0 {
		p.result.requeue(left)
	}
	return left > 0
}

// takeHost also takes in the other Machine of another binding.
func (p *hostPass) takeHost(h *v1alpha1.Host) (err error) {
	f := &p.facts
	h = present(h)
	b := bindingOf(h)
	same := f.Host != nil && h != nil && f.BindingID() == b.ID
	if f.Host = h; same {
		return nil
	}
	// What was read for the old binding says nothing of the new one.
	p.machine, f.Machine, f.Fresh, f.Stateful, f.MissingOwner = binding.MachineOf(h), nil, 0, "", ""
	defer p.findNode(b.Cluster) // the Machine may lead to it
	if b.ID == "" {
		return nil
	}
	if p.api, err = p.io.Machines.API(p.machine.Key); err == nil {
		p.takeMachine(p.api.Get(p.machine.Name))
	}
	return err
}

func (p *hostPass) concerns(m *binding.Machine) bool { return m.Is(p.machine) }

func (p *hostPass) prepare(ctx context.Context) (over bool, err error) {
	f := &p.facts
	p.derive(p.annotationIsNews())
	// Before OtherMachines, or the watch could catch up in between.
	m, stage := f.Tenant(), f.Stage()
	f.CommitUnseen = m != nil && stage == v1alpha1.StageReserved && !p.api.CommitSeen(m)
	f.Confirmation, f.OtherMachines, f.NodeElsewhere, f.UnlistedCluster = p.confirm(), nil, nil, ""
	if f.BIOSTurn = p.loop.biosTurn(f.Host); f.Host != nil {
		installs := f.InstallRequested() || f.Installation().Running()
		if installs {
			f.OtherHost = power.OtherHostOf(f.Host, p.io.Hosts.All())
		}
		if installs || stage == "" || stage == v1alpha1.StageReserved || (f.Host.Spec.Request != nil || f.InMaintenance()) && stage == v1alpha1.StageBound {
			f.NodeElsewhere, f.UnlistedCluster = p.io.Clusters.NodeElsewhere(f.Server(), f.Namespaces(), p.nodes)
		}
		f.OtherMachines = slices.DeleteFunc(p.loop.machinesOn(&f.Facts), p.concerns)
	}
	if err := p.readHeartbeat(ctx); err != nil {
		return false, err
	}
	switch {
	case !f.Listening():
		p.loop.renewals.forget(f.Key.Name)
		f.Heard = false
	case !p.listened:
		p.listened = true
		f.Heard, err = p.heardSinceDeletion(ctx)
	}
	return false, err
}

// annotationIsNews dates OpenShift's remediation annotation, which has no time and
// which no health check takes back. It is news if this process saw the Machine with
// none, and could have acted on one at once ever since.
func (p *hostPass) annotationIsNews() bool {
	f, seen := &p.facts, &p.loop.seenHealthy
	m := f.Tenant()
	if m == nil || f.Paused() || f.Etcd != nil {
		seen.forget(f.Key.Name)
		return false
	}
	id, known := seen.get(f.Key.Name)
	if known = known && id == m.Ref.ID; !m.Unhealthy && !known {
		seen.set(f.Key.Name, m.Ref.ID)
	}
	return known
}

// tellIgnored lets an agent without a Host say why nothing happens.
func (p *hostPass) tellIgnored(ctx context.Context) error {
	f := &p.facts
	ignored := f.Host == nil && f.Agent.Report != nil
	if ignored == f.Agent.Ignored {
		return nil
	}
	var reason string
	if ignored {
		reason = fmt.Sprintf("there is no Host %s in namespace %s; create one to let this server take part", f.Key.Name, f.Key.Namespace)
		slog.Warn("ignoring an agent that has no Host", "host", f.Key.Name)
	}
	return p.io.Agents.Ignore(ctx, f.Key.Name, f.Agent, reason)
}

// admit keeps the Host and the gate in step.
func (p *hostPass) admit(ctx context.Context) error {
	f := &p.facts
	h, a := f.Host, f.Admission
	if h == nil || a.Authority == "" {
		return nil
	}
	err := p.io.Gate.Inform(ctx, h, f.Agent)
	invited := h.Annotations[v1alpha1.InvitedAnnotation]
	switch {
	case binding.Paused(h):
	// enroll made that enrolment while other keys waited.
	case f.Agent.Report == nil && slices.ContainsFunc(a.Pending, func(k v1alpha1.PendingKey) bool { return k.EnrollmentID == invited }):
		return errors.Join(err, p.patchHost(ctx, func(h *v1alpha1.Host) {
			h.Spec.EnrollmentID = invited
			delete(h.Annotations, v1alpha1.InvitedAnnotation)
		}))
	case f.Agent.Report != nil && h.Spec.EnrollmentID != "" && !metav1.HasAnnotation(h.ObjectMeta, v1alpha1.AuthorityAnnotation):
		return errors.Join(err, p.freshHost(p.io.Hosts.Patch(ctx, h, func(h *v1alpha1.Host) {
			metav1.SetMetaDataAnnotation(&h.ObjectMeta, v1alpha1.AuthorityAnnotation, a.Authority)
		})))
	}
	return err
}
