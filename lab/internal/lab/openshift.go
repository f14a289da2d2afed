package lab

import (
	"encoding/json"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

const poolLabel = "machine.openshift.io/cluster-api-machineset"

type openShiftEdit func(*machinev1.Machine)

// OpenShift edits the Machine just before it is created.
func OpenShift(edit func(*machinev1.Machine)) MachineOption {
	return func(_ *Lab, t *template) { t.openShift = append(t.openShift, edit) }
}

// NewMachine stores the bootstrap data and returns a Machine that is yet to be created.
func (l *Lab) NewMachine(name string, options ...MachineOption) *machinev1.Machine {
	l.t.Helper()
	t := l.newTemplate(options)
	secret := l.secret("user-data-"+rand.String(5), t) // a Machine's name may be used again
	l.Create(secret)
	providerSpec, err := json.Marshal(v1alpha1.MachineProviderSpec{
		APIVersion:   v1alpha1.GroupVersion.String(),
		Kind:         v1alpha1.ProviderSpecKind,
		HostSelector: t.hostSelector,
		UserData:     &v1alpha1.SecretReference{Name: secret.Name},
	})
	l.Must(err)

	machine := &machinev1.Machine{ObjectMeta: l.Meta(name)}
	machine.Labels = map[string]string{machinev1.MachineClusterIDLabel: "lab"}
	machine.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: providerSpec}
	for _, edit := range t.openShift {
		edit(machine)
	}
	return machine
}

// CreateMachine creates a Machine that belongs to no Pool.
func (l *Lab) CreateMachine(name string, options ...MachineOption) *Machine {
	l.t.Helper()
	l.Create(l.NewMachine(name, options...))
	return &Machine{Name: name, lab: l}
}

// DeleteMachine asks for the Machine's deletion.
func (l *Lab) DeleteMachine(m *Machine) {
	l.t.Helper()
	l.Delete(&machinev1.Machine{ObjectMeta: l.Meta(m.Name)})
}

// Object reads the Machine, or returns nil if there is none.
func (m *Machine) Object() *machinev1.Machine {
	m.lab.t.Helper()
	return Get[machinev1.Machine](m.lab, m.Name)
}

// State reads the Machine.
func (m *Machine) State() MachineState {
	m.lab.t.Helper()
	machine := m.Object()
	if machine == nil {
		return MachineState{}
	}
	return StateOf(machine)
}

// StateOf sums up a Machine that was read already.
func StateOf(machine *machinev1.Machine) MachineState {
	phase := ptr.Deref(machine.Status.Phase, "")
	state := MachineState{
		Exists:      true,
		Provisioned: machine.Spec.ProviderID != nil && (phase == machinev1.PhaseProvisioned || phase == machinev1.PhaseRunning),
		Failed:      phase == machinev1.PhaseFailed,
		Deleting:    machine.DeletionTimestamp != nil,
		Host:        machine.Annotations[v1alpha1.HostAnnotation],
		ProviderID:  ptr.Deref(machine.Spec.ProviderID, ""),
		Conditions:  map[v1alpha1.ConditionType]Condition{},
	}
	if phase == machinev1.PhaseRunning && machine.Status.NodeRef != nil {
		state.Node = machine.Status.NodeRef.Name
	}
	for _, c := range machine.Status.Conditions {
		state.Conditions[v1alpha1.ConditionType(c.Type)] = Condition{
			Status: metav1.ConditionStatus(c.Status), Reason: v1alpha1.Reason(c.Reason), Message: c.Message,
		}
	}
	return state
}

// Pool is a MachineSet.
type Pool struct {
	Name string
	lab  *Lab
}

// CreatePool creates a MachineSet.
func (l *Lab) CreatePool(name string, replicas int32, options ...MachineOption) *Pool {
	l.t.Helper()
	machine := l.NewMachine(name, options...)
	machine.Labels[poolLabel] = name
	l.Create(&machinev1.MachineSet{ObjectMeta: l.Meta(name), Spec: machinev1.MachineSetSpec{
		Replicas: &replicas,
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: name}},
		Template: machinev1.MachineTemplateSpec{
			ObjectMeta: machinev1.ObjectMeta{Labels: machine.Labels, Annotations: machine.Annotations},
			Spec:       machine.Spec,
		},
	}})
	return &Pool{Name: name, lab: l}
}

// Scale sets the number of replicas and does not wait.
func (p *Pool) Scale(replicas int32) {
	p.lab.t.Helper()
	Edit(p.lab, p.Name, func(set *machinev1.MachineSet) { set.Spec.Replicas = &replicas })
}

// Machines lists the pool's Machines, those being deleted included.
func (p *Pool) Machines() []*Machine {
	p.lab.t.Helper()
	var list machinev1.MachineList
	p.lab.Must(p.lab.Cluster.Client.List(p.lab.t.Context(), &list,
		client.InNamespace(p.lab.Namespace), client.MatchingLabels{poolLabel: p.Name}))
	var machines []*Machine
	for _, machine := range list.Items {
		machines = append(machines, &Machine{Name: machine.Name, lab: p.lab})
	}
	return machines
}

// CheckHealth has upstream's health check delete each Machine of the pool
// whose Node has been Unknown for timeout.
func (p *Pool) CheckHealth(timeout time.Duration) {
	p.lab.t.Helper()
	p.lab.Create(&machinev1.MachineHealthCheck{ObjectMeta: p.lab.Meta(p.Name), Spec: machinev1.MachineHealthCheckSpec{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: p.Name}},
		UnhealthyConditions: []machinev1.UnhealthyCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Timeout: metav1.Duration{Duration: timeout}},
		},
	}})
}
