package main

import (
	"fmt"
	"time"

	"github.com/google/uuid"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// baseline is the API server's limit: a bare client makes the 12 writes of a
// minimal life, in a namespace that has no coordinator, on Hosts with no status.
type baseline struct {
	*fleet
	namespace string
	spare     []*v1alpha1.Host
}

// pair is a Machine and its Host, as last written.
type pair struct {
	machine *machinev1.Machine
	host    *v1alpha1.Host
}

func newBaseline(f *fleet, hosts int) *baseline {
	b := &baseline{fleet: f, namespace: f.Namespace + "-baseline"}
	f.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.namespace}})
	for i := range hosts {
		b.spare = append(b.spare, &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: b.namespace, Name: fmt.Sprint("bare-", i)}})
	}
	f.Must(inParallel(b.spare, func(h *v1alpha1.Host) error { return f.Cluster.Client.Create(f.t.Context(), h) }))
	return b
}

func (b *baseline) round(r *run) {
	var pairs []pair
	for i, m := range b.newMachines(r.machines, b.template) {
		m.Namespace = b.namespace
		pairs = append(pairs, pair{m, b.spare[i]})
	}
	timed := func(half func(pair) error) time.Duration {
		defer time.Sleep(settleTime)
		started := time.Now()
		b.Must(inParallel(pairs, half))
		return time.Since(started)
	}
	r.up = append(r.up, timed(b.up))
	r.free = append(r.free, timed(b.down))
}

func (b *baseline) up(p pair) error {
	m, h := p.machine, p.host
	bound := v1alpha1.Binding{ID: uuid.NewString(), Stage: v1alpha1.StageReserved,
		Machine: v1alpha1.MachineReference{Kind: v1alpha1.OpenShiftMachine, Name: m.Name, ID: uuid.NewString()}}
	return inOrder(
		func() error { return b.Cluster.Client.Create(b.t.Context(), m) },
		b.patch(m, func() { m.Finalizers = []string{machinev1.MachineFinalizer} }),
		b.patch(h, func() { h.Spec.Binding = &bound }),
		b.patch(m, func() { m.Annotations = map[string]string{v1alpha1.HostAnnotation: h.Name} }),
		b.patch(h, func() { h.Spec.Binding.Stage = v1alpha1.StageBound }),
		b.setPhase(m, machinev1.PhaseProvisioning),
		b.patch(m, func() { m.Spec.ProviderID = new("hostlease://" + h.Name + "/" + bound.ID) }),
		b.setPhase(m, machinev1.PhaseProvisioned),
	)
}

func (b *baseline) down(p pair) error {
	m, h := p.machine, p.host
	return inOrder(
		func() error { return b.Cluster.Client.Delete(b.t.Context(), m) },
		b.patch(h, func() { h.Spec.Binding.Stage = v1alpha1.StageReleasing }),
		b.patch(m, func() { m.Finalizers = nil }),
		b.patch(h, func() { h.Spec.Binding = nil }),
	)
}

func (b *baseline) patch(o client.Object, change func()) func() error {
	return func() error {
		patch := client.MergeFrom(o.DeepCopyObject().(client.Object))
		change()
		return b.Cluster.Client.Patch(b.t.Context(), o, patch)
	}
}

func (b *baseline) setPhase(m *machinev1.Machine, phase string) func() error {
	return func() error {
		patch := client.MergeFrom(m.DeepCopy())
		m.Status.Phase = &phase
		return b.Cluster.Client.Status().Patch(b.t.Context(), m, patch)
	}
}

func inOrder(writes ...func() error) error {
	for _, write := range writes {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}
