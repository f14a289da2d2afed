package lab

import (
	"encoding/json"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

const poolLabel = "machine.openshift.io/cluster-api-machineset"

type openShiftEdit func(*machinev1.Machine)

// OpenShift edits an OpenShift Machine just before it is created.
func OpenShift(edit func(*machinev1.Machine)) MachineOption {
	return func(_ *Lab, t *template) { t.openShift = append(t.openShift, edit) }
}

// NewMachine stores the bootstrap data and returns an OpenShift Machine that is yet to be created.
func (l *Lab) NewMachine(name string, options ...MachineOption) *machinev1.Machine {
	l.t.Helper()
	return openShift{l}.newMachine(name, l.newTemplate(options))
}

// openShift is OpenShift's Machine API. Its pools are MachineSets.
type openShift struct{ *Lab }

func (openShift) setUp() {}

func (openShift) kinds() []client.Object {
	return []client.Object{&machinev1.Machine{}, &machinev1.MachineSet{}}
}

func (openShift) dataKey() string { return "userData" }

func (l openShift) newMachine(name string, t template) *machinev1.Machine {
	l.t.Helper()
	providerSpec, err := json.Marshal(v1alpha1.MachineProviderSpec{
		APIVersion:   v1alpha1.GroupVersion.String(),
		Kind:         v1alpha1.ProviderSpecKind,
		HostSelector: t.hostSelector,
		Image:        t.image,
		HostReuse:    t.hostReuse,
		UserData:     &v1alpha1.SecretReference{Name: l.storeScript(t)},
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

func (l openShift) createMachine(name string, t template) {
	l.t.Helper()
	l.Create(l.newMachine(name, t))
}

func (l openShift) machine(name string) client.Object {
	return &machinev1.Machine{ObjectMeta: l.Meta(name)}
}

// Object reads an OpenShift Machine, or returns nil if there is none.
func (m *Machine) Object() *machinev1.Machine {
	m.lab.t.Helper()
	return Get[machinev1.Machine](m.lab, m.Name)
}

func (l openShift) state(name string) MachineState {
	l.t.Helper()
	machine := Get[machinev1.Machine](l.Lab, name)
	if machine == nil {
		return MachineState{}
	}
	return StateOf(machine)
}

// StateOf sums up an OpenShift Machine that was read already.
func StateOf(machine *machinev1.Machine) MachineState {
	phase := ptr.Deref(machine.Status.Phase, "")
	state := MachineState{
		Exists:         true,
		Provisioned:    machine.Spec.ProviderID != nil && (phase == machinev1.PhaseProvisioned || phase == machinev1.PhaseRunning),
		Failed:         phase == machinev1.PhaseFailed,
		Deleting:       machine.DeletionTimestamp != nil,
		HolderDeleting: machine.DeletionTimestamp != nil,
		Host:           machine.Annotations[v1alpha1.HostAnnotation],
		ProviderID:     ptr.Deref(machine.Spec.ProviderID, ""),
		Conditions:     map[v1alpha1.ConditionType]Condition{},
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

func (l openShift) createPool(name string, replicas int32, t template) {
	l.t.Helper()
	machine := l.newMachine(name, t)
	machine.Labels[poolLabel] = name
	l.Create(&machinev1.MachineSet{ObjectMeta: l.Meta(name), Spec: machinev1.MachineSetSpec{
		Replicas: &replicas,
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: name}},
		Template: machinev1.MachineTemplateSpec{
			ObjectMeta: machinev1.ObjectMeta{Labels: machine.Labels, Annotations: machine.Annotations},
			Spec:       machine.Spec,
		},
	}})
}

func (l openShift) scale(pool string, replicas int32) {
	l.t.Helper()
	Edit(l.Lab, pool, func(set *machinev1.MachineSet) { set.Spec.Replicas = &replicas })
}

func (openShift) members(pool string) (client.ObjectList, client.MatchingLabels) {
	return &machinev1.MachineList{}, client.MatchingLabels{poolLabel: pool}
}

func (l openShift) checkHealth(pool string, timeout time.Duration, remedy Remedy) {
	l.t.Helper()
	check := &machinev1.MachineHealthCheck{ObjectMeta: l.Meta(pool), Spec: machinev1.MachineHealthCheckSpec{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: pool}},
		UnhealthyConditions: []machinev1.UnhealthyCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Timeout: metav1.Duration{Duration: timeout}},
		},
	}}
	switch remedy {
	case ByTemplate:
		check.Spec.RemediationTemplate = &corev1.ObjectReference{
			APIVersion: infrav1.GroupVersion.String(), Kind: remediationTemplateKind, Namespace: l.Namespace, Name: pool,
		}
	case ByAnnotation:
		check.Annotations = map[string]string{"machine.openshift.io/remediation-strategy": "external-baremetal"}
	}
	l.Create(check)
}

// roll does what an operator must, since a MachineSet has no rollout.
func (l openShift) roll(pool string, old []*Machine) {
	l.t.Helper()
	for _, m := range old {
		l.DeleteMachine(m)
		l.WaitGone(m)
		(&Pool{Name: pool, lab: l.Lab}).waitRunning(len(old))
	}
}
