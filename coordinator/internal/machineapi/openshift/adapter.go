// Package openshift serves the Machines of OpenShift's Machine API whose
// providerSpec is ours. It takes the place of a provider's machine controller.
package openshift

import (
	"context"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	byHost   store.Index = "host"
	bySecret store.Index = "secret"
	// noHost is no valid name.
	noHost = "-"
)

// Adapter implements [machineapi.Adapter].
type Adapter struct {
	machines *store.Store[machinev1.Machine, *machinev1.Machine]
}

// New returns the Adapter for one namespace.
func New(c client.WithWatch, namespace string) *Adapter {
	return &Adapter{store.New(store.Config[*machinev1.Machine]{
		Client: c, Namespace: namespace, List: &machinev1.MachineList{},
		Indexes: map[store.Index]func(*machinev1.Machine) string{
			byHost: func(o *machinev1.Machine) string {
				if host := machineapi.HostOf(o); host != "" {
					return host
				}
				return noHost
			},
			bySecret: func(o *machinev1.Machine) string {
				if o.Spec.ProviderID != nil {
					return ""
				}
				return ptr.Deref(view(o), binding.Machine{}).Secret
			},
		},
	})}
}

// Kind implements [machineapi.Adapter].
func (*Adapter) Kind() v1alpha1.MachineKind { return v1alpha1.OpenShiftMachine }

// CRD implements [machineapi.Adapter].
func (*Adapter) CRD() string { return "machines.machine.openshift.io" }

// Start implements [machineapi.Adapter].
func (a *Adapter) Start(ctx context.Context, onChange func(*binding.Machine)) error {
	return a.machines.Start(ctx, func(before, after *machinev1.Machine) {
		for _, m := range views([]*machinev1.Machine{before, after}) {
			onChange(m)
		}
	})
}

// Get implements [machineapi.Reader].
func (a *Adapter) Get(name string) *binding.Machine { return view(a.machines.Get(name)) }

// Read implements [machineapi.Reader].
func (a *Adapter) Read(ctx context.Context, name string) (*binding.Machine, error) {
	return viewOf(a.machines.Read(ctx, name))
}

// OnHost implements [machineapi.Reader].
func (a *Adapter) OnHost(host string) []*binding.Machine { return views(a.machines.Find(byHost, host)) }

// Unbound implements [machineapi.Reader].
func (a *Adapter) Unbound() []*binding.Machine { return a.OnHost(noHost) }

// Using implements [machineapi.Reader].
func (a *Adapter) Using(secret string) []*binding.Machine {
	return views(a.machines.Find(bySecret, secret))
}

// Annotate implements [machineapi.Writer].
func (a *Adapter) Annotate(ctx context.Context, m *binding.Machine, annotations map[string]string) (*binding.Machine, error) {
	return viewOf(a.machines.Patch(ctx, object(m), func(o *machinev1.Machine) {
		controllerutil.AddFinalizer(o, machinev1.MachineFinalizer)
		for k, v := range annotations {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, k, v)
		}
		if m.Host == "" && machineapi.HostOf(o) != "" {
			setState(o, string(v1alpha1.PhaseProvisioning))
		}
	}))
}

// SetProviderID implements [machineapi.Writer].
func (a *Adapter) SetProviderID(ctx context.Context, m *binding.Machine, id string) (*binding.Machine, error) {
	return viewOf(a.machines.Patch(ctx, object(m), func(o *machinev1.Machine) {
		o.Spec.ProviderID = &id
		setState(o, string(v1alpha1.PhaseProvisioned))
	}))
}

// SetStatus implements [machineapi.Writer].
func (a *Adapter) SetStatus(ctx context.Context, m *binding.Machine, s binding.MachineStatus) (*binding.Machine, error) {
	const unknown = "Unknown"
	o, err := a.machines.PatchStatus(ctx, object(m), func(o *machinev1.Machine) { setStatus(o, m, s) })
	if err == nil && s.Failure != nil && !m.Paused && o.Annotations[instanceStateAnnotation] != unknown {
		o, err = a.machines.Patch(ctx, o, func(o *machinev1.Machine) { setState(o, unknown) })
	}
	return viewOf(o, err)
}

// Release implements [machineapi.Writer].
func (a *Adapter) Release(ctx context.Context, m *binding.Machine) (*binding.Machine, error) {
	return viewOf(a.machines.Patch(ctx, object(m), func(o *machinev1.Machine) {
		controllerutil.RemoveFinalizer(o, machinev1.MachineFinalizer)
	}))
}

// setState fills the STATE column. It rides on writes that are made anyway.
func setState(o *machinev1.Machine, state string) {
	metav1.SetMetaDataAnnotation(&o.ObjectMeta, instanceStateAnnotation, state)
}

func object(m *binding.Machine) *machinev1.Machine { return m.Object.(*machinev1.Machine) }

func viewOf(o *machinev1.Machine, err error) (*binding.Machine, error) { return view(o), err }

func views(objects []*machinev1.Machine) []*binding.Machine {
	var out []*binding.Machine
	for _, o := range objects {
		if m := view(o); m != nil {
			out = append(out, m)
		}
	}
	return out
}

// view returns nil for a Machine of another provider.
func view(o *machinev1.Machine) *binding.Machine {
	if o == nil || !ours(o) {
		return nil
	}
	m := machineapi.Identify(v1alpha1.OpenShiftMachine, o)
	m.Finalized = controllerutil.ContainsFinalizer(o, machinev1.MachineFinalizer)
	m.ProviderID = ptr.Deref(o.Spec.ProviderID, "")
	m.Paused = paused(o)
	m.Failure = failure(o)
	m.HasAddresses = len(o.Status.Addresses) > 0
	m.LinkedNode = o.Status.NodeRef
	m.SkipDrain = metav1.HasAnnotation(o.ObjectMeta, excludeDrainAnnotation)
	m.PreDrainHooks = hookNames(o.Spec.LifecycleHooks.PreDrain)
	m.PreTerminateHooks = hookNames(o.Spec.LifecycleHooks.PreTerminate)
	if err := readProviderSpec(o, m); err != nil {
		m.Invalid = fmt.Sprintf("spec.providerSpec.value: %v. Mend it in the MachineSet, if there is one, and delete this Machine", err)
	}
	return m
}

func authority(o *machinev1.Machine) machinev1.MachineAuthority {
	if o.Status.AuthoritativeAPI != "" {
		return o.Status.AuthoritativeAPI
	}
	return o.Spec.AuthoritativeAPI
}

// paused says that Cluster API has the Machine, or is about to.
func paused(o *machinev1.Machine) bool {
	return authority(o) != "" && authority(o) != machinev1.MachineAuthorityMachineAPI
}

func hookNames(hooks []machinev1.LifecycleHook) []string {
	var names []string
	for _, h := range hooks {
		names = append(names, h.Name+" (owner "+h.Owner+")")
	}
	return names
}
