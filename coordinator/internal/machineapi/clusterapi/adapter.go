// Package clusterapi is Hostlease's infrastructure provider for Cluster API.
//
// A HostleaseMachine holds the binding. What it needs to know is spread over
// its Machine, its Cluster and that one's HostleaseCluster.
package clusterapi

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const (
	byHost    store.Index = "host"
	byOwner   store.Index = "owner"
	byCluster store.Index = "cluster"
	bySecret  store.Index = "secret"
)

// Adapter implements [machineapi.Adapter].
type Adapter struct {
	machineapi.Objects[infra.HostleaseMachine, *infra.HostleaseMachine]
	client        client.Client
	namespace     string
	owners        *store.Store[clusterv1.Machine, *clusterv1.Machine]
	clusters      *store.Store[clusterv1.Cluster, *clusterv1.Cluster]
	infraClusters *store.Store[infra.HostleaseCluster, *infra.HostleaseCluster]
	templates     *store.Store[infra.HostleaseMachineTemplate, *infra.HostleaseMachineTemplate]

	// OnCluster hears of each change to what matters of a Cluster. Set it before the watches start.
	OnCluster func(name string)
	// Serves tells ours from another coordinator's HostleaseMachines, unless they have its stamp.
	// Granted says that the namespace may get hosts.
	Serves  func(metav1.Object) bool
	Granted func() bool
}

// New returns the Adapter for one namespace.
func New(c client.WithWatch, namespace string) *Adapter {
	a := &Adapter{
		client: c, namespace: namespace, Serves: func(metav1.Object) bool { return true }, Granted: func() bool { return true },
		owners: store.New(store.Config[*clusterv1.Machine]{
			Client: c, Namespace: namespace, List: &clusterv1.MachineList{},
			Indexes: map[store.Index]func(*clusterv1.Machine) string{
				bySecret: secretOf,
				byHost:   func(o *clusterv1.Machine) string { return o.Annotations[v1alpha1.HostAnnotation] },
			},
			Trim: func(o *clusterv1.Machine) {
				kept := clusterv1.MachineStatus{NodeRef: o.Status.NodeRef, Deletion: o.Status.Deletion}
				if awaitsRemediation(o) { // all of them, since a patch replaces the list
					kept.Conditions = o.Status.Conditions
				}
				o.Status = kept
			},
		}),
		clusters:      store.New(store.Config[*clusterv1.Cluster]{Client: c, Namespace: namespace, List: &clusterv1.ClusterList{}}),
		infraClusters: store.New(store.Config[*infra.HostleaseCluster]{Client: c, Namespace: namespace, List: &infra.HostleaseClusterList{}}),
		templates:     store.New(store.Config[*infra.HostleaseMachineTemplate]{Client: c, Namespace: namespace, List: &infra.HostleaseMachineTemplateList{}}),
	}
	a.Objects = machineapi.NewObjects(infra.MachineFinalizer, a.view, store.Config[*infra.HostleaseMachine]{
		Client: c, Namespace: namespace, List: &infra.HostleaseMachineList{},
		Indexes: map[store.Index]func(*infra.HostleaseMachine) string{
			byOwner:   func(o *infra.HostleaseMachine) string { return ownerName(o, "Machine") },
			byCluster: func(o *infra.HostleaseMachine) string { return o.Labels[clusterv1.ClusterNameLabel] },
		},
	})
	return a
}

// Kind implements [machineapi.Adapter].
func (*Adapter) Kind() v1alpha1.MachineKind { return v1alpha1.ClusterAPIMachine }

// CRDs implements [machineapi.Adapter].
func (*Adapter) CRDs() []string {
	return []string{"hostleasemachines.infrastructure.cluster.x-k8s.io", "machines.cluster.x-k8s.io", "clusters.cluster.x-k8s.io"}
}

// Watches implements [machineapi.Adapter].
func (a *Adapter) Watches(machineChanged func(*binding.Machine), poolChanged func()) []machineapi.Watch {
	core := func(kind string) schema.GroupKind { return clusterv1.GroupVersion.WithKind(kind).GroupKind() }
	ours := func(kind string) schema.GroupKind { return infra.GroupVersion.WithKind(kind).GroupKind() }
	wake := func(index store.Index, name string) {
		for _, m := range a.Views(a.Store.Find(index, name)...) {
			machineChanged(m)
		}
	}
	start := func(ctx context.Context) error {
		// Last the HostleaseMachines, so that none is seen without its Cluster's pause.
		return errors.Join(
			a.clusters.Start(ctx, func(before, after *clusterv1.Cluster) {
				if before == nil || after == nil || summarize(before) != summarize(after) {
					a.OnCluster(cmp.Or(after, before).Name)
					poolChanged()
				}
			}),
			a.infraClusters.Start(ctx, func(before, after *infra.HostleaseCluster) {
				cluster := ownerName(cmp.Or(after, before), "Cluster")
				if before == nil || after == nil || before.Generation != after.Generation || ownerName(before, "Cluster") != cluster {
					wake(byCluster, cluster)
				}
				if edited(before, after) || len(after.Status.Conditions) == 0 {
					poolChanged()
				}
			}),
			a.owners.Start(ctx, func(before, after *clusterv1.Machine) {
				wake(byOwner, cmp.Or(after, before).Name)
				for _, o := range []*clusterv1.Machine{before, after} {
					if o != nil && o.Annotations[v1alpha1.HostAnnotation] != "" {
						machineChanged(ownerOnly(o))
					}
				}
			}),
			a.Start(ctx, machineChanged),
		)
	}
	return []machineapi.Watch{
		{Kinds: []schema.GroupKind{core("Cluster"), core("Machine"), ours("HostleaseCluster"), ours("HostleaseMachine")}, Start: start},
		{Kinds: []schema.GroupKind{ours("HostleaseMachineTemplate")}, Optional: true, Start: func(ctx context.Context) error {
			return a.templates.Start(ctx, func(before, after *infra.HostleaseMachineTemplate) {
				if edited(before, after) || len(after.Status.Capacity) == 0 {
					poolChanged()
				}
			})
		}},
	}
}

// Read implements [machineapi.Adapter]. It reads the Machine and the Cluster too,
// since either can pause the HostleaseMachine.
func (a *Adapter) Read(ctx context.Context, name string) (*binding.Machine, error) {
	o, err := a.Store.Read(ctx, name)
	if o == nil {
		return nil, err
	}
	var owner *clusterv1.Machine
	if name := ownerName(o, "Machine"); name != "" {
		if owner, err = a.owners.Read(ctx, name); err != nil {
			return nil, err
		}
	}
	if name := clusterName(o, owner); name != "" {
		_, err = a.clusters.Read(ctx, name)
	}
	return a.ViewOf(o, err)
}

// OnHost implements [machineapi.Adapter]. It includes the Machines that have
// outlived their HostleaseMachine.
func (a *Adapter) OnHost(host string) []*binding.Machine {
	machines := a.Objects.OnHost(host)
	for _, owner := range a.owners.Find(byHost, host) {
		if len(a.Store.Find(byOwner, owner.Name)) == 0 {
			machines = append(machines, ownerOnly(owner))
		}
	}
	return machines
}

// ownerOnly has no ID, so it can only ever name its host.
func ownerOnly(owner *clusterv1.Machine) *binding.Machine {
	name := client.ObjectKey{Namespace: owner.Namespace, Name: owner.Spec.InfrastructureRef.Name}
	return &binding.Machine{
		Ref:   binding.MachineRef{Key: binding.Key{Kind: v1alpha1.ClusterAPIMachine, NamespacedName: name}},
		Owner: owner.Name, Host: owner.Annotations[v1alpha1.HostAnnotation], Deleting: true,
	}
}

// Ours reports whether a Cluster's infrastructure is a HostleaseCluster.
func (a *Adapter) Ours(cluster string) bool {
	return summarize(a.clusters.Get(cluster)).infraName != ""
}

// Using implements [machineapi.Adapter].
func (a *Adapter) Using(secret string) []*binding.Machine {
	var out []*binding.Machine
	for _, owner := range a.owners.Find(bySecret, secret) {
		out = append(out, a.Views(a.Store.Find(byOwner, owner.Name)...)...)
	}
	return out
}

// Named implements [machineapi.Adapter].
func (a *Adapter) Named(name string) []*binding.Machine {
	return a.Views(a.Store.Find(byOwner, name)...)
}

// InCluster returns a cluster's Machines.
func (a *Adapter) InCluster(name string) []*binding.Machine {
	return a.Views(a.Store.Find(byCluster, name)...)
}

// SetProviderID implements [binding.MachineAPI].
func (a *Adapter) SetProviderID(ctx context.Context, m *binding.Machine, id string) (*binding.Machine, error) {
	return a.ViewOf(a.Store.Patch(ctx, object(m), func(o *infra.HostleaseMachine) { o.Spec.ProviderID = id }))
}

// SetStatus implements [binding.MachineAPI]. It also names the host on the
// Machine, where people look first.
func (a *Adapter) SetStatus(ctx context.Context, m *binding.Machine, s binding.MachineStatus) (*binding.Machine, error) {
	o, err := a.takeOver(ctx, m)
	if o == nil {
		return m, err
	}
	o, err = a.Store.PatchStatus(ctx, o, func(o *infra.HostleaseMachine) { setStatus(o, m, s, a.domainLabel(m.Cluster)) })
	owner := a.owners.Get(m.Owner)
	if err == nil && owner != nil && !m.Paused && m.Host != "" && owner.Annotations[v1alpha1.HostAnnotation] != m.Host {
		err = a.owners.Annotate(ctx, owner, map[string]string{v1alpha1.HostAnnotation: m.Host})
	}
	return a.ViewOf(o, err)
}

func object(m *binding.Machine) *infra.HostleaseMachine { return m.Object.(*infra.HostleaseMachine) }
