// Package openshift serves the Machines of OpenShift's Machine API whose
// providerSpec is ours. It takes the place of a provider's machine controller.
package openshift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const (
	excludeDrainAnnotation  = "machine.openshift.io/exclude-node-draining"
	instanceStateAnnotation = "machine.openshift.io/instance-state"
	// A health check with the strategy external-baremetal sets this, and the provider removes it.
	remediationAnnotation = "host.metal3.io/external-remediation"

	bySecret      store.Index = "secret"
	bySet         store.Index = "set"
	byMaintenance store.Index = "maintenance"
)

// Adapter implements [machineapi.Adapter].
type Adapter struct {
	machineapi.Objects[machinev1.Machine, *machinev1.Machine]
	sets      *store.Store[machinev1.MachineSet, *machinev1.MachineSet]
	checks    *store.Store[machinev1.MachineHealthCheck, *machinev1.MachineHealthCheck]
	client    client.Client
	namespace string
	// otherProvider is set if the platform's own provider serves our namespace too.
	otherProvider atomic.Pointer[configv1.PlatformType]
	checksListed  atomic.Bool
}

// New returns the Adapter for one namespace.
func New(c client.WithWatch, namespace string) *Adapter {
	a := &Adapter{client: c, namespace: namespace}
	a.sets = store.New(store.Config[*machinev1.MachineSet]{Client: c, Namespace: namespace, List: &machinev1.MachineSetList{}})
	a.checks = store.New(store.Config[*machinev1.MachineHealthCheck]{Client: c, Namespace: namespace, List: &machinev1.MachineHealthCheckList{}})
	a.Objects = machineapi.NewObjects(machinev1.MachineFinalizer, a.complete, store.Config[*machinev1.Machine]{
		Client: c, Namespace: namespace, List: &machinev1.MachineList{},
		Indexes: map[store.Index]func(*machinev1.Machine) string{
			bySet: setName,
			byMaintenance: func(o *machinev1.Machine) string {
				if inMaintenance(o) {
					return maintained
				}
				return ""
			},
			bySecret: func(o *machinev1.Machine) string {
				if ptr.Deref(o.Spec.ProviderID, "") != "" {
					return ""
				}
				return ptr.Deref(view(o), binding.Machine{}).Secret
			},
		},
	})
	a.OnCommit = func(o *machinev1.Machine) { setState(o, string(v1alpha1.PhaseProvisioning)) }
	return a
}

// Kind implements [machineapi.Adapter].
func (*Adapter) Kind() v1alpha1.MachineKind { return v1alpha1.OpenShiftMachine }

// CRDs implements [machineapi.Adapter].
func (*Adapter) CRDs() []string { return []string{"machines.machine.openshift.io"} }

// Watches implements [machineapi.Adapter].
func (a *Adapter) Watches(machineChanged func(*binding.Machine), poolChanged func()) []machineapi.Watch {
	kind := func(name string) []schema.GroupKind {
		return []schema.GroupKind{{Group: machinev1.GroupName, Kind: name}}
	}
	return []machineapi.Watch{
		{Kinds: kind("Machine"), Start: func(ctx context.Context) error {
			if err := a.readPlatform(ctx); err != nil {
				return err
			}
			return a.Start(ctx, func(m *binding.Machine) {
				if machineChanged(m); m.HealthChecks.Ours() {
					poolChanged()
				}
			})
		}},
		{Kinds: kind("MachineHealthCheck"), Optional: true, Start: func(ctx context.Context) error { return a.watchChecks(ctx, machineChanged, poolChanged) }},
		{Kinds: kind("MachineSet"), Optional: true, Start: func(ctx context.Context) error {
			return a.sets.Start(ctx, func(before, after *machinev1.MachineSet) {
				if poolChanged(); before == nil { // its restored Machines have an owner now
					for _, m := range a.Views(a.Store.Find(bySet, after.Name)...) {
						machineChanged(m)
					}
				}
			})
		}},
	}
}

// Read implements [machineapi.Adapter].
func (a *Adapter) Read(ctx context.Context, name string) (*binding.Machine, error) {
	o, err := a.Store.Read(ctx, name)
	if m := a.complete(o); m == nil || m.Origin != binding.RestoredOrphan {
		return m, err
	}
	_, err = a.sets.Read(ctx, setName(o)) // the cache may only be behind
	return a.ViewOf(o, err)
}

// Using implements [machineapi.Adapter].
func (a *Adapter) Using(secret string) []*binding.Machine {
	return a.Views(a.Store.Find(bySecret, secret)...)
}

// Named implements [machineapi.Adapter].
func (a *Adapter) Named(name string) []*binding.Machine { return a.Views(a.Store.Get(name)) }

// Do implements [binding.MachineAPI].
func (a *Adapter) Do(ctx context.Context, m *binding.Machine, action binding.Action) (*binding.Machine, error) {
	var change func(*machinev1.Machine)
	switch action {
	case binding.ClearUnhealthy:
		change = func(o *machinev1.Machine) { delete(o.Annotations, remediationAnnotation) }
	case binding.HoldMachine:
		change = func(o *machinev1.Machine) {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, v1alpha1.MaintenanceAnnotation, maintained)
		}
	case binding.ReleaseMachine:
		change = func(o *machinev1.Machine) { delete(o.Annotations, v1alpha1.MaintenanceAnnotation) }
	default:
		return a.Objects.Do(ctx, m, action)
	}
	return a.ViewOf(a.Store.Patch(ctx, object(m), change))
}

// Publish implements [machineapi.Adapter].
func (a *Adapter) Publish(ctx context.Context, hosts []*v1alpha1.Host) error {
	return errors.Join(a.pauseChecks(ctx), a.publishCapacity(ctx, hosts))
}

// SetProviderID implements [binding.MachineAPI].
func (a *Adapter) SetProviderID(ctx context.Context, m *binding.Machine, id string) (*binding.Machine, error) {
	return a.ViewOf(a.Store.Patch(ctx, object(m), func(o *machinev1.Machine) {
		o.Spec.ProviderID = &id
		setState(o, string(v1alpha1.PhaseProvisioned))
	}))
}

// SetStatus implements [binding.MachineAPI].
func (a *Adapter) SetStatus(ctx context.Context, m *binding.Machine, s binding.MachineStatus) (*binding.Machine, error) {
	o, err := a.Store.PatchStatus(ctx, object(m), func(o *machinev1.Machine) { setStatus(o, m, s) })
	if state := instanceState(m, s); err == nil && o.Annotations[instanceStateAnnotation] != state {
		o, err = a.Store.Patch(ctx, o, func(o *machinev1.Machine) { setState(o, state) })
	}
	return a.ViewOf(o, err)
}

// setState fills the STATE column. It rides on writes that are made anyway.
func setState(o *machinev1.Machine, state string) {
	metav1.SetMetaDataAnnotation(&o.ObjectMeta, instanceStateAnnotation, state)
}

func object(m *binding.Machine) *machinev1.Machine { return m.Object.(*machinev1.Machine) }

// view returns nil for a Machine of another provider.
func view(o *machinev1.Machine) *binding.Machine {
	if o == nil || !ours(o) || binding.Uninstalled(o) {
		return nil
	}
	m := machineapi.Identify(v1alpha1.OpenShiftMachine, o)
	m.Finalized = controllerutil.ContainsFinalizer(o, machinev1.MachineFinalizer)
	m.ProviderID = ptr.Deref(o.Spec.ProviderID, "")
	m.Paused = paused(authority(o))
	m.Failure = failure(o)
	m.HasAddresses, m.Hostname = len(o.Status.Addresses) > 0, machineapi.Hostname(o.Status.Addresses)
	m.LinkedNode = o.Status.NodeRef
	m.SkipDrain = metav1.HasAnnotation(o.ObjectMeta, excludeDrainAnnotation)
	m.PreDrainHooks = hookNames(o.Spec.LifecycleHooks.PreDrain)
	m.PreTerminateHooks = hookNames(o.Spec.LifecycleHooks.PreTerminate)
	m.HasHooks = len(m.PreDrainHooks)+len(m.PreTerminateHooks) > 0
	m.Pool, m.Unhealthy = poolOf(o), metav1.HasAnnotation(o.ObjectMeta, remediationAnnotation)
	if err := readProviderSpec(o.Spec, o.Namespace, m); err != nil {
		m.Invalid = fmt.Sprintf("spec.providerSpec.value: %v. Mend it in the MachineSet, if there is one, and delete this Machine", err)
	}
	return m
}

func authority(o *machinev1.Machine) machinev1.MachineAuthority {
	return cmp.Or(o.Status.AuthoritativeAPI, o.Spec.AuthoritativeAPI)
}

// paused says that Cluster API has the object, or is about to.
func paused(api machinev1.MachineAuthority) bool {
	return api != "" && api != machinev1.MachineAuthorityMachineAPI
}

func hookNames(hooks []machinev1.LifecycleHook) []string {
	var names []string
	for _, h := range hooks {
		names = append(names, h.Name+" (owner "+h.Owner+")")
	}
	return names
}
