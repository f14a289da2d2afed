package lab

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Machine is a handle on a Machine. Scenarios see it only through State, which
// keeps them free of any one Machine API.
type Machine struct {
	Name string
	lab  *Lab
}

// MachineState is what a Machine says, in terms that all Machine APIs share.
// It is zero for a Machine that does not exist.
type MachineState struct {
	Exists      bool
	Provisioned bool
	Failed      bool
	Deleting    bool
	Host        string
	ProviderID  string
	Node        string // the Node that upstream has linked to it
	Conditions  map[v1alpha1.ConditionType]Condition
}

// Condition is a condition of a Host or a Machine.
type Condition struct {
	Status  metav1.ConditionStatus
	Reason  v1alpha1.Reason
	Message string
}

// Condition reads one of the Machine's conditions. It is zero if absent.
func (m *Machine) Condition(kind v1alpha1.ConditionType) Condition {
	m.lab.t.Helper()
	return m.State().Conditions[kind]
}

// template is what Machines are made from.
type template struct {
	script       string
	hostSelector *metav1.LabelSelector
	openShift    []openShiftEdit
}

// MachineOption changes a Machine, or the Machines of a Pool. Without any,
// their bootstrap data starts a kubelet that sets its Node's providerID.
type MachineOption func(*Lab, *template)

// Script replaces the bootstrap data.
func Script(data string) MachineOption {
	return func(_ *Lab, t *template) { t.script = data }
}

// WithoutProviderID has the kubelet register its Node without a providerID.
func WithoutProviderID(l *Lab, t *template) { t.script = l.joinScript("") }

// Selecting limits the Machine to Hosts with these labels.
func Selecting(labels map[string]string) MachineOption {
	return func(_ *Lab, t *template) { t.hostSelector = &metav1.LabelSelector{MatchLabels: labels} }
}

func (l *Lab) newTemplate(options []MachineOption) template {
	l.t.Helper()
	t := template{script: l.joinScript("$HOSTLEASE_PROVIDER_ID")}
	for _, option := range options {
		option(l, &t)
	}
	return t
}

// CreateSecret stores the bootstrap data that a Machine with these options would get.
func (l *Lab) CreateSecret(name string, options ...MachineOption) {
	l.t.Helper()
	l.Create(l.secret(name, l.newTemplate(options)))
}

func (l *Lab) secret(name string, t template) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: l.Meta(name), Data: map[string][]byte{"userData": []byte(t.script)}}
}
