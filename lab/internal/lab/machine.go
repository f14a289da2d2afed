package lab

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Machine is a handle on a Machine. Scenarios see it only through State, which
// keeps them free of any one Machine API.
type Machine struct {
	Name string
	lab  *Lab
}

// machineAPI is all that differs between the Machine APIs.
type machineAPI interface {
	setUp()                 // creates what every Machine needs
	kinds() []client.Object // whose changes end a wait
	dataKey() string        // of the bootstrap data in its Secret

	createMachine(name string, t template)
	machine(name string) client.Object // the object that a user deletes
	state(name string) MachineState

	createPool(name string, replicas int32, t template)
	scale(pool string, replicas int32)
	members(pool string) (client.ObjectList, client.MatchingLabels)
	checkHealth(pool string, timeout time.Duration, remedy Remedy)
	roll(pool string, old []*Machine)
}

// CreateMachine creates a Machine that belongs to no Pool.
func (l *Lab) CreateMachine(name string, options ...MachineOption) *Machine {
	l.t.Helper()
	l.api.createMachine(name, l.newTemplate(options))
	return l.Machine(name)
}

// Machine returns a handle on the Machine of that name, which need not exist.
func (l *Lab) Machine(name string) *Machine { return &Machine{Name: name, lab: l} }

// DeleteMachine asks for the Machine's deletion.
func (l *Lab) DeleteMachine(m *Machine) {
	l.t.Helper()
	l.Delete(l.api.machine(m.Name))
}

// machines lists the lab's Machines that have the labels.
func (l *Lab) machines(list client.ObjectList, labels client.MatchingLabels) []*Machine {
	l.t.Helper()
	l.Must(l.Cluster.Client.List(l.t.Context(), list, client.InNamespace(l.Namespace), labels))
	var machines []*Machine
	l.Must(meta.EachListItem(list, func(item runtime.Object) error {
		machines = append(machines, l.Machine(item.(client.Object).GetName()))
		return nil
	}))
	return machines
}

// State reads the Machine.
func (m *Machine) State() MachineState {
	m.lab.t.Helper()
	return m.lab.api.state(m.Name)
}

// MachineState is what a Machine says, in terms that all Machine APIs share.
// It is zero for a Machine that does not exist.
type MachineState struct {
	Exists         bool
	Provisioned    bool
	Failed         bool
	Deleting       bool
	HolderDeleting bool // the object that holds the binding is being deleted, or is gone
	Host           string
	ProviderID     string
	Node           string // the Node that upstream has linked to it
	Conditions     map[v1alpha1.ConditionType]Condition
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
	script        string
	hostSelector  *metav1.LabelSelector
	image         *v1alpha1.Image
	hostReuse     bool
	openShift     []openShiftEdit
	failureDomain string
	minimum       *v1alpha1.Minimum
	spreadBy      string
	kubeadm       *bootstrapv1.KubeadmConfigSpec // takes the script's place
	labels        map[string]string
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

// KubeletFlags overrides flags of the kubelet. The script's shell expands them.
func KubeletFlags(flags string) MachineOption {
	const logging = ` >>"$host/kubelet.log"`
	return func(_ *Lab, t *template) { t.script = strings.Replace(t.script, logging, " "+flags+logging, 1) }
}

// Selecting limits the Machine to Hosts with these labels.
func Selecting(labels map[string]string) MachineOption {
	return func(_ *Lab, t *template) { t.hostSelector = &metav1.LabelSelector{MatchLabels: labels} }
}

// HostReuse keeps each released host for the pool.
func HostReuse(_ *Lab, t *template) { t.hostReuse = true }

// FromImage has the Machine reinstall its host.
func FromImage(image v1alpha1.Image) MachineOption {
	return func(_ *Lab, t *template) { t.image = &image }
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

// storeScript puts the script in a new Secret, and returns its name.
func (l *Lab) storeScript(t template) string {
	l.t.Helper()
	secret := l.secret("user-data-"+rand.String(5), t) // a Machine's name may be used again
	l.Create(secret)
	return secret.Name
}

func (l *Lab) secret(name string, t template) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: l.Meta(name), Data: map[string][]byte{l.api.dataKey(): []byte(t.script)}}
}
