package reconcile

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

const hostCRD = "hosts.hostlease.io"

// present hides a Host that only others' finalizers keep in being.
func present(h *v1alpha1.Host) *v1alpha1.Host {
	if h != nil && h.DeletionTimestamp != nil && !slices.Contains(h.Finalizers, v1alpha1.HostFinalizer) {
		return nil
	}
	return h
}

func bindingOf(h *v1alpha1.Host) (b v1alpha1.Binding) {
	if h != nil && h.Spec.Binding != nil {
		b = *h.Spec.Binding
	}
	return b
}

// takeMachine takes in a newer Machine. One with another ID only shares the name.
func (p *pass) takeMachine(m *binding.Machine) {
	if m != nil && p.machine.ID == "" {
		p.machine = m.Ref // just initialized
	}
	if !slices.Contains(p.result.touched, p.machine.Key) {
		p.result.touched = append(p.result.touched, p.machine.Key)
	}
	if m != nil && !p.subject.concerns(m) {
		m, p.result.wake = nil, append(p.result.wake, p.machine.Key)
	}
	p.facts.Machine = p.loop.withBootstrap(m)
}

// findNode looks in the binding's cluster, which is this one unless it names another.
func (p *pass) findNode(cluster string) {
	f := &p.facts
	r := p.io.Clusters.Reach(types.NamespacedName{Namespace: p.machine.Namespace, Name: cluster}, &f.Facts)
	p.nodes, p.cluster, f.NodesDown, f.NodesWaived = r.Nodes, cluster, r.Down, r.Waived
	var server binding.Server
	if f.Host != nil || f.Machine != nil {
		server = f.Server()
	}
	p.io.Clusters.Subscribe(p.key, server)
	if p.takeNode(nil); p.nodes != nil {
		p.takeNode(p.nodes.Find(server))
	}
}

func (p *pass) takeNode(n *binding.Node) {
	if p.facts.Node = n; n != nil {
		n.Cluster = p.cluster
	}
	p.facts.Fresh &^= binding.HostObject
}

// derive fills in the facts that follow from the others.
func (p *pass) derive(annotationIsNews bool) {
	f := &p.facts
	f.Remediation, f.NewID, f.Drain = p.io.Remediations.Asked(&f.Facts), p.io.Process.NewID(), p.io.Drains.State(p.key, f.Node)
	if f.DrainOutdated() {
		p.io.Drains.Stop(p.key, false)
		f.Drain = binding.Drain{}
	}
	if m := f.Tenant(); f.Remediation == nil && m != nil && m.Unhealthy {
		f.Remediation = &binding.RemediationRequest{
			ID: binding.AnnotationSource, Annotation: true, Old: !annotationIsNews,
			Tries: infra.DefaultRemediationTries, Timeout: infra.DefaultRemediationTimeoutSeconds * time.Second,
		}
	}
	f.ReinstallTimeout = p.loop.config.ReinstallTimeout + f.EraseAllowance()
}

// read refreshes the sources from the API server, in their order.
func (p *pass) read(ctx context.Context, sources binding.Source) error {
	f := &p.facts
	for s := binding.HostScope; s <= binding.HostObject; s <<= 1 {
		var err error
		switch s & sources {
		case binding.HostScope:
			f.HostsUninstalling, err = p.io.Machines.Uninstalling(ctx, f.Key.Namespace, hostCRD)
		case binding.MachineScope:
			err = p.readMachineScope(ctx)
		case binding.NodeObject:
			if p.nodes != nil {
				err = p.freshNode(p.nodes.Read(ctx, f.Server()))
			}
		case binding.NodePods:
			if f.Stateful = ""; f.Node != nil {
				f.Stateful, err = p.nodes.Stateful(ctx, f.Node)
			}
		case binding.RemediationObject:
			err = p.io.Remediations.Read(ctx, &f.Facts)
		case binding.MachineObject:
			if p.machine.Name != "" {
				err = p.freshMachine(p.api.Read(ctx, p.machine.Name))
			}
		case binding.HostObject:
			return p.freshHost(p.io.Hosts.Read(ctx, f.Key.Name))
		}
		if err != nil {
			return err
		}
		f.Fresh |= s & sources
	}
	return nil
}

func (p *pass) readMachineScope(ctx context.Context) (err error) {
	f, crds := &p.facts, p.api.CRDs()
	if f.Machine != nil {
		crds = append(crds, f.Machine.PoolCRDs...)
	}
	if f.MachinesUninstalling, err = p.io.Machines.Uninstalling(ctx, p.machine.Namespace, crds...); err == nil && !f.MachinesUninstalling {
		f.MissingOwner, err = p.io.Machines.MissingOwner(ctx, f.Machine)
	}
	return err
}

// freshHost takes in a Host that was just read or written. If its binding is
// another, the Node is looked at after that, and the Host is stale again.
func (p *pass) freshHost(h *v1alpha1.Host, err error) error {
	if err != nil {
		return err
	}
	p.facts.Fresh |= binding.HostObject
	return p.subject.takeHost(h)
}

func (p *pass) freshMachine(m *binding.Machine, err error) error {
	if err == nil {
		p.takeMachine(m)
		p.facts.Fresh |= binding.MachineObject
	}
	return err
}

func (p *pass) freshNode(n *binding.Node, err error) error {
	if err == nil {
		p.takeNode(n)
	}
	return err
}
