//go:build simulation

package simulation

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// machinesIO is also the adapter of either Machine API, for one namespace.
type machinesIO struct {
	*coordinator
	namespace string
}

func (c machinesIO) slot(name string) int { return c.machineSlot(c.namespace, name) }

func (c machinesIO) API(k reconcile.Key) (reconcile.MachineAPI, error) {
	return machinesIO{c.coordinator, k.Namespace}, nil
}

func (machinesIO) CRDs() []string                                                   { return nil }
func (machinesIO) Bootstrap(m *reconcile.Machine) reconcile.Bootstrap               { return m.Bootstrap }
func (machinesIO) MissingOwner(context.Context, *reconcile.Machine) (string, error) { return "", nil }
func (c machinesIO) Get(name string) *reconcile.Machine {
	return c.machines.objects[c.slot(name)].view()
}

func (c machinesIO) OnHost(host string) (found []*reconcile.Machine) {
	for _, m := range c.machines.objects {
		if m != nil && m.Host == host {
			found = append(found, &m.Machine)
		}
	}
	return found
}

func (c machinesIO) Uninstalling(_ context.Context, namespace string, _ ...string) (bool, error) {
	if !c.current.yield() {
		return false, errLost
	}
	return c.kube.going(namespace), nil
}

func (c machinesIO) Read(_ context.Context, name string) (*reconcile.Machine, error) {
	m, err := c.machines.read(c.slot(name), "Machine", name)
	return m.view(), err
}

func (c machinesIO) CommitSeen(m *reconcile.Machine) bool {
	seen := c.machines.watched[c.slot(m.Ref.Name)]
	return seen != nil && seen.BindingID == m.BindingID
}

func (c machinesIO) patch(seen *reconcile.Machine, edit func(*machine)) (*reconcile.Machine, error) {
	m, err := c.machines.patch(c.slot(seen.Ref.Name), seen.Ref.Name, seen.Object.(*machine), func(slot int) { c.editMachine(slot, edit) })
	return m.view(), err
}

func (c machinesIO) Initialize(_ context.Context, seen *reconcile.Machine, id reconcile.Identity, whole bool) (*reconcile.Machine, error) {
	return c.patch(seen, func(m *machine) {
		if m.Finalized, m.Ref.ID = true, cmp.Or(id.ID, c.id("id")); whole && m.Origin == reconcile.Restored {
			m.Origin = reconcile.Reinitialized
		}
	})
}

func (c machinesIO) Commit(_ context.Context, seen *reconcile.Machine, host, bindingID string) (*reconcile.Machine, error) {
	return c.patch(seen, func(m *machine) { m.Finalized, m.Host, m.BindingID = true, host, bindingID })
}

func (c machinesIO) SetProviderID(_ context.Context, seen *reconcile.Machine, id string) (*reconcile.Machine, error) {
	return c.patch(seen, func(m *machine) { m.ProviderID = id })
}

func (c machinesIO) Do(_ context.Context, seen *reconcile.Machine, action reconcile.Action) (*reconcile.Machine, error) {
	return c.patch(seen, func(m *machine) {
		switch action {
		case reconcile.RemoveMachineFinalizer:
			m.Finalized = false
		case reconcile.SkipDrain:
			m.OwnerSkipsDrain, m.SkipDrain = true, true
		case reconcile.ClearUnhealthy:
			m.Unhealthy = false
		case reconcile.HoldMachine:
			m.HealthChecks = reconcile.ChecksHeld
		case reconcile.ReleaseMachine:
			m.HealthChecks = reconcile.ChecksActive
		default:
			panic("the simulation does not know step " + action)
		}
	})
}

// SetStatus writes what a decision or an operator reads back.
func (c machinesIO) SetStatus(_ context.Context, seen *reconcile.Machine, s reconcile.MachineStatus) (*reconcile.Machine, error) {
	old := seen.Object.(*machine)
	var wait reconcile.Condition
	for _, condition := range s.Conditions {
		if condition.Type == v1alpha1.Provisioned || condition.Type == v1alpha1.Released {
			wait = condition
		}
	}
	addresses, marked := s.Failure == nil && (old.HasAddresses || s.Hostname != ""), c.clusterAPI && old.Host != ""
	link := old.LinkedNode == nil && s.Node != nil && s.Failure == nil
	if link && c.clusterAPI { // core makes the link, and not from our cache
		link = c.kube.nodes.now[slotOf(s.Node.Name)] == s.Node.Object
	}
	if s.Failure == old.Failure && addresses == old.HasAddresses && !link && marked == old.marked {
		if wait == old.wait {
			return seen, nil
		}
		c.throttle(&c.history.statuses, 4*c.shape.hosts+4)
		m, err := c.machines.patch(c.slot(seen.Ref.Name), seen.Ref.Name, old, func(slot int) {
			m := new(*old)
			m.wait, m.Object = wait, m
			c.kube.machines.put(slot, m)
		})
		return m.view(), err
	}
	return c.patch(seen, func(m *machine) {
		if m.Failure, m.HasAddresses, m.marked, m.wait = s.Failure, addresses, marked, wait; link {
			m.LinkedNode = &corev1.ObjectReference{Name: s.Node.Name, UID: s.Node.UID}
		}
	})
}

// remediationsIO keeps no status, which nothing reads back.
type remediationsIO struct{ *coordinator }

func (c remediationsIO) Asked(f *reconcile.Facts) *reconcile.RemediationRequest {
	if m := f.Tenant(); m != nil {
		if o := c.remediations.objects[c.machineSlot(m.Ref.Namespace, m.Ref.Name)]; o != nil && o.life == m.Object.(*machine).life {
			return &o.RemediationRequest
		}
	}
	return nil
}

func (c remediationsIO) Read(_ context.Context, f *reconcile.Facts) (err error) {
	if m := f.Tenant(); m != nil {
		_, err = c.remediations.read(c.machineSlot(m.Ref.Namespace, m.Ref.Name), "the remediation of", m.Ref.Name)
	}
	return err
}

func (remediationsIO) SetStatus(context.Context, *reconcile.Facts, reconcile.RemediationStatus) error {
	return nil
}
