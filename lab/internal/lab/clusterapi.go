package lab

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// KubernetesVersion is the version that Cluster API's Machines ask for.
const KubernetesVersion = "v1.34.3"

// FinalReasons are the reasons with which a Machine has failed.
var FinalReasons = []v1alpha1.Reason{
	v1alpha1.ReasonInvalidConfiguration, v1alpha1.ReasonProvisioningFailed, v1alpha1.ReasonHostDeleted, v1alpha1.ReasonHostLost,
}

// Kubeadm has upstream's bootstrap provider make a Cluster API Machine's data.
func Kubeadm(spec bootstrapv1.KubeadmConfigSpec) MachineOption {
	return func(_ *Lab, t *template) { t.kubeadm = &spec }
}

// InFailureDomain asks for a Cluster API Machine in this failure domain.
func InFailureDomain(name string) MachineOption {
	return func(_ *Lab, t *template) { t.failureDomain = name }
}

// AtLeast limits a Cluster API Machine to Hosts with that much hardware.
func AtLeast(minimum v1alpha1.Minimum) MachineOption {
	return func(_ *Lab, t *template) { t.minimum = &minimum }
}

// SpreadBy spreads a Cluster API pool over the values of this label of Hosts.
func SpreadBy(label string) MachineOption {
	return func(_ *Lab, t *template) { t.spreadBy = label }
}

// AsControlPlane makes a Cluster API Machine a member of the control plane.
func AsControlPlane(_ *Lab, t *template) {
	t.labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
}

// clusterAPI is Cluster API. Its pools are MachineDeployments. A Machine, its
// HostleaseMachine and its KubeadmConfig have one name, as in upstream's pools.
type clusterAPI struct{ *Lab }

func (clusterAPI) kinds() []client.Object {
	return []client.Object{
		&clusterv1.Cluster{}, &clusterv1.MachineDeployment{}, &clusterv1.Machine{}, &bootstrapv1.KubeadmConfig{},
		&infrav1.HostleaseCluster{}, &infrav1.HostleaseMachine{}, &infrav1.HostleaseMachineTemplate{},
	}
}

func (clusterAPI) dataKey() string { return "value" }

func infrastructureRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

// machineSpec refers to objects called name, whose kinds end in suffix.
func (l clusterAPI) machineSpec(name, suffix string, t template) clusterv1.MachineSpec {
	l.t.Helper()
	spec := clusterv1.MachineSpec{
		ClusterName:       ClusterName,
		Version:           KubernetesVersion,
		FailureDomain:     t.failureDomain,
		InfrastructureRef: infrastructureRef("HostleaseMachine"+suffix, name),
	}
	if t.kubeadm == nil {
		spec.Bootstrap.DataSecretName = new(l.storeScript(t))
	} else {
		spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{
			APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig" + suffix, Name: name,
		}
	}
	return spec
}

func (t template) infraSpec() infrav1.HostleaseMachineSpec {
	return infrav1.HostleaseMachineSpec{HostSelector: t.hostSelector, Minimum: t.minimum, SpreadBy: t.spreadBy, Image: t.image, HostReuse: t.hostReuse}
}

func (l clusterAPI) createMachine(name string, t template) {
	l.t.Helper()
	l.Create(&infrav1.HostleaseMachine{ObjectMeta: l.Meta(name), Spec: t.infraSpec()})
	if t.kubeadm != nil {
		l.Create(&bootstrapv1.KubeadmConfig{ObjectMeta: l.Meta(name), Spec: *t.kubeadm})
	}
	machine := &clusterv1.Machine{ObjectMeta: l.Meta(name), Spec: l.machineSpec(name, "", t)}
	machine.Labels = t.labels
	l.Create(machine)
}

func (l clusterAPI) machine(name string) client.Object {
	return &clusterv1.Machine{ObjectMeta: l.Meta(name)}
}

func (l clusterAPI) state(name string) MachineState {
	l.t.Helper()
	machine, ours := Get[clusterv1.Machine](l.Lab, name), Get[infrav1.HostleaseMachine](l.Lab, name)
	state := MachineState{Exists: machine != nil || ours != nil}
	if machine != nil {
		state.Deleting, state.HolderDeleting = machine.DeletionTimestamp != nil, ours == nil
		state.ProviderID, state.Node = machine.Spec.ProviderID, machine.Status.NodeRef.Name
	}
	if ours == nil {
		return state
	}
	state.HolderDeleting = ours.DeletionTimestamp != nil
	state.Deleting = state.Deleting || state.HolderDeleting
	state.Host = ours.Annotations[v1alpha1.HostAnnotation]
	state.Conditions = map[v1alpha1.ConditionType]Condition{}
	for _, c := range ours.Status.Conditions {
		state.Conditions[v1alpha1.ConditionType(c.Type)] = Condition{Status: c.Status, Reason: v1alpha1.Reason(c.Reason), Message: c.Message}
	}
	state.Failed = state.Conditions[clusterv1.ReadyCondition].Status == metav1.ConditionFalse &&
		slices.Contains(FinalReasons, state.Conditions[v1alpha1.Provisioned].Reason)
	// Core copies the providerID once it has seen that we are done.
	state.Provisioned = state.ProviderID != "" && !state.Failed && !state.Deleting
	return state
}

func (l clusterAPI) createMachineTemplate(name string, t template) {
	l.t.Helper()
	machines := &infrav1.HostleaseMachineTemplate{ObjectMeta: l.Meta(name)}
	machines.Spec.Template.Spec = t.infraSpec()
	l.Create(machines)
}

func (l clusterAPI) createPool(name string, replicas int32, t template) {
	l.t.Helper()
	l.createMachineTemplate(name, t)
	if t.kubeadm != nil {
		configs := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: l.Meta(name)}
		configs.Spec.Template.Spec = *t.kubeadm
		l.Create(configs)
	}
	_, labels := l.members(name)
	l.Create(&clusterv1.MachineDeployment{ObjectMeta: l.Meta(name), Spec: clusterv1.MachineDeploymentSpec{
		ClusterName: ClusterName,
		Replicas:    &replicas,
		Selector:    metav1.LabelSelector{MatchLabels: labels},
		Template: clusterv1.MachineTemplateSpec{
			ObjectMeta: clusterv1.ObjectMeta{Labels: labels},
			Spec:       l.machineSpec(name, "Template", t),
		},
	}})
}

func (l clusterAPI) scale(pool string, replicas int32) {
	l.t.Helper()
	Edit(l.Lab, pool, func(d *clusterv1.MachineDeployment) { d.Spec.Replicas = &replicas })
}

func (clusterAPI) members(pool string) (client.ObjectList, client.MatchingLabels) {
	return &clusterv1.MachineList{}, client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: pool}
}

func (l clusterAPI) checkHealth(pool string, timeout time.Duration, remedy Remedy) {
	l.t.Helper()
	_, labels := l.members(pool)
	check := &clusterv1.MachineHealthCheck{ObjectMeta: l.Meta(pool), Spec: clusterv1.MachineHealthCheckSpec{
		ClusterName: ClusterName,
		Selector:    metav1.LabelSelector{MatchLabels: labels},
		Checks: clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, TimeoutSeconds: new(int32(timeout.Seconds()))},
		}},
	}}
	if remedy == ByTemplate {
		check.Spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{
			APIVersion: infrav1.GroupVersion.String(), Kind: remediationTemplateKind, Name: pool,
		}
	}
	l.Create(check)
}

func (l clusterAPI) roll(pool string, _ []*Machine) {
	l.t.Helper()
	Edit(l.Lab, pool, func(d *clusterv1.MachineDeployment) {
		d.Spec.Template.Spec.Version = "v1.34.4"
		d.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
		d.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1))
	})
}
