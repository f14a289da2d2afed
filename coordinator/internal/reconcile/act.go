package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
	"github.com/hostlease/hostlease/lease"
)

var errOldCRD = errors.New("the Host CRD is of an earlier release, and drops what the coordinator stores; apply this release's crds.yaml")

// do carries out one step, and brings the facts up to date with it.
func (p *pass) do(ctx context.Context, step binding.Step) error {
	f := &p.facts
	switch step.Action {
	case binding.Wait:
		return nil
	case binding.Read:
		return p.read(ctx, step.Read)
	case binding.SendOrder:
		if o, ok := step.Order.(lease.ProvisionOrder); ok && !p.budget().orderBytes.AllowN(f.Now, len(o.Bootstrap)) {
			return errOrderBudget
		}
		return p.io.Agents.Send(ctx, f.Key.Name, f.Agent, step.Order)
	case binding.OrderFencer:
		if o, ok := step.Order.(lease.InstallOrder); ok {
			o.Ticket = p.io.Gate.Ticket(f.Host)
			step.Order = o
		}
		return p.io.Agents.Send(ctx, step.Fencer.Name, step.Fencer.Agent, step.Order)
	case binding.EvictAgent:
		return p.io.Agents.Evict(ctx, f.Key.Name)

	case binding.InitializeMachine:
		return p.freshMachine(p.api.Initialize(ctx, f.Machine, p.identity(f.Machine), step.Whole))
	case binding.CommitMachine:
		return p.freshMachine(p.api.Commit(ctx, f.Machine, f.Key.Name, f.BindingID()))
	case binding.SetProviderID:
		return p.freshMachine(p.api.SetProviderID(ctx, f.Machine, f.ProviderID()))
	case binding.UpdateMachineStatus:
		return p.writeMachineStatus(ctx, step)
	case binding.ClearUnhealthy, binding.RemoveMachineFinalizer:
		return p.freshMachine(p.api.Do(ctx, f.Machine, step.Action))
	// These may write the Owner, which proves nothing fresh of the object that holds the binding.
	case binding.SkipDrain, binding.GuardOwner, binding.UnguardOwner, binding.RemoveOwnerFinalizer, binding.HoldMachine, binding.ReleaseMachine:
		m, err := p.api.Do(ctx, f.Machine, step.Action)
		if err == nil {
			p.takeMachine(m)
		}
		return err

	case binding.PinJournal:
		return p.patchHost(ctx, func(h *v1alpha1.Host) {
			h.Spec.JournalID = string(step.Journal)
			metav1.SetMetaDataLabel(&h.ObjectMeta, v1alpha1.MoveLabel, "")
			h.Labels = withHardware(h.Labels, f.Agent.Report) // before it can be chosen
		})
	case binding.SetBinding:
		return p.patchHost(ctx, func(h *v1alpha1.Host) {
			if h.Spec.Binding = step.Binding; step.Binding == nil && f.Cleaned() {
				// In one write, so that the host never looks new, and kept data never goes uncounted.
				h.Spec.LastKnown = new(status.LastKnown(f.ForStatus()))
				h.Spec.LastKnown.LastTenant = cmp.Or(step.Tenant, h.Spec.LastKnown.LastTenant)
				f.NoteRelease(h)
			}
			p.noteBootstrap(h)
		})
	case binding.CloseRequest:
		return p.closeRequest(ctx, step)
	case binding.SetFencing:
		return p.patchHost(ctx, func(h *v1alpha1.Host) { h.Spec.Fencing = step.Fencing })
	case binding.SetInstallation, binding.AllowWrite:
		return p.patchHost(ctx, func(h *v1alpha1.Host) {
			if h.Spec.Installation, h.Spec.Fencing = step.Installation, step.Fencing; step.Action == binding.AllowWrite {
				binding.HandOver(h, f.Admission.Authority)
			}
		})
	case binding.SetRemediation:
		return p.patchHost(ctx, func(h *v1alpha1.Host) { h.Spec.Remediation = step.Remediation })
	case binding.SetBIOSOrder:
		return p.setBIOSOrder(ctx, step.BIOSOrder)
	case binding.SetDeletionMode:
		return p.patchHost(ctx, func(h *v1alpha1.Host) { h.Spec.Deletion = &v1alpha1.Deletion{Mode: step.Mode, HostUID: h.UID} })
	case binding.RemoveHostFinalizer:
		if step.Revoke {
			if err := p.io.Gate.Revoke(ctx, f.Host); err != nil {
				return err
			}
		}
		return p.patchHost(ctx, func(h *v1alpha1.Host) { setFinalizer(h, false) })

	case binding.DrainNode:
		p.io.Drains.Start(p.key, p.nodes, &f.Facts)
		return nil
	case binding.SetNodeProviderID:
		return p.freshNode(p.nodes.SetProviderID(ctx, f.Node, f.ProviderID()))
	case binding.LabelNode:
		return p.freshNode(p.nodes.AddLabels(ctx, f.Node, step.Labels))
	case binding.TaintNode, binding.UntaintNode:
		return p.freshNode(p.nodes.SetOutOfService(ctx, f.Node, step.Action == binding.TaintNode))
	case binding.HoldNode, binding.ReleaseNode:
		return p.freshNode(p.nodes.SetMaintenance(ctx, f.Node, step.Action == binding.HoldNode))
	case binding.RemoveNode:
		if err := p.nodes.Remove(ctx, f.Node); err != nil {
			return err
		}
		return p.read(ctx, binding.NodeObject)
	}
	return fmt.Errorf("unknown step %q", step.Action)
}

// closeRequest stores the outcome before it removes the request.
func (p *pass) closeRequest(ctx context.Context, step binding.Step) error {
	host, err := p.io.Hosts.PatchStatus(ctx, p.facts.Host, func(h *v1alpha1.Host) { h.Status.LastRequest = step.Request })
	if err != nil {
		return err
	}
	p.facts.Host = host
	return p.patchHost(ctx, func(h *v1alpha1.Host) {
		if h.Spec.Request = nil; step.Journal != "" {
			h.Spec.JournalID, h.Spec.Fencing = string(step.Journal), step.Fencing
			p.facts.NoteRelease(h)
			forgetFailures(h)
		}
	})
}

// patchHost counts as an uncached read, since it has a precondition.
func (p *pass) patchHost(ctx context.Context, change func(*v1alpha1.Host)) error {
	return p.freshHost(p.loop.patchAsOwner(ctx, p.facts.Host, change))
}

// patchAsOwner is the one way to change what the coordinator owns of a Host.
func (l *Loop) patchAsOwner(ctx context.Context, h *v1alpha1.Host, change func(*v1alpha1.Host)) (*v1alpha1.Host, error) {
	h, err := l.io.Hosts.Patch(ctx, h, func(h *v1alpha1.Host) {
		change(h)
		if h.Spec.Revise(); h.DeletionTimestamp == nil { // else it goes by its own step alone
			setFinalizer(h, h.Spec.Binding != nil || hasOpenAttempt(h))
		}
	})
	if h != nil && h.Spec.Revision == 0 {
		return nil, errOldCRD
	}
	return h, err
}

func setFinalizer(h *v1alpha1.Host, wanted bool) {
	switch i := slices.Index(h.Finalizers, v1alpha1.HostFinalizer); {
	case wanted && i < 0:
		h.Finalizers = append(h.Finalizers, v1alpha1.HostFinalizer)
	case !wanted && i >= 0:
		h.Finalizers = slices.Delete(h.Finalizers, i, i+1)
	}
}

// identity also finds what an edit such as 'kubectl replace' took from a Machine.
// Its status then names its host, which a new Machine's never does.
func (p *pass) identity(m *binding.Machine) binding.Identity {
	if m.Ref.ID != "" {
		return binding.Identity{ID: m.Ref.ID}
	}
	for _, h := range append(p.io.Hosts.Find(byAdoptedNode, m.Hostname), p.io.Hosts.Get(m.Hostname)) {
		if b := bindingOf(h); binding.MachineOf(h).Key == m.Ref.Key {
			return binding.Identity{ID: b.Machine.ID, Host: h.Name, BindingID: b.ID, Adopted: b.Node}
		}
	}
	return binding.Identity{}
}

// eventSubjects is asked before the step, which may remove them. They are the
// Machine, and for a warning or without a Machine the Host.
func (p *pass) eventSubjects(step binding.Step) (subjects []runtime.Object) {
	if step.Event == nil {
		return nil
	}
	if m := p.facts.Tenant(); m != nil && step.Action != binding.CloseRequest {
		subjects = append(subjects, m.Object)
	}
	if p.facts.Host != nil && (step.Event.Warning || subjects == nil) {
		subjects = append(subjects, p.facts.Host)
	}
	return subjects
}

func (p *pass) record(step binding.Step, subjects []runtime.Object) {
	if step.Action != binding.Wait && step.Action != binding.Read && step.Action != binding.DrainNode {
		p.io.Process.Record(p.key, p.facts.BindingID(), step)
	}
	for _, o := range subjects {
		p.io.Process.Announce(o, *step.Event)
	}
}
