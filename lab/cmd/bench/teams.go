package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// teams makes the Cluster API objects of other namespaces. It plays the part of
// upstream's controllers, which would take most of the processors.
type teams struct {
	*fleet
	// workload is the API server of every team's Cluster. It has no Nodes.
	workload   *cluster.Cluster
	namespaces []string
	machines   *census[machineState]
}

func newTeams(f *fleet, workload *cluster.Cluster) *teams {
	return &teams{fleet: f, workload: workload, machines: newCensus(f.t, f.Lab, metav1.NamespaceAll, &infrav1.HostleaseMachine{}, stateOfTeamMachine)}
}

func stateOfTeamMachine(m *infrav1.HostleaseMachine) machineState {
	switch c := meta.FindStatusCondition(m.Status.Conditions, string(v1alpha1.Provisioned)); {
	case m.Status.Initialization.Provisioned && m.DeletionTimestamp == nil:
		return machineProvisioned
	case c != nil && c.Reason == string(v1alpha1.ReasonQuotaReached):
		return machineOverQuota
	}
	return machineBusy
}

// add creates a namespace with a grant and a provisioned Cluster. maxHosts may be nil.
func (ts *teams) add(maxHosts *int32) {
	team := ts.AddTeam(fmt.Sprint("team-", len(ts.namespaces)))
	ts.namespaces = append(ts.namespaces, team.Namespace)
	team.Workload = ts.workload
	team.Grant(v1alpha1.HostGrantSpec{MaxHosts: maxHosts, InPlaceReuse: true})
	team.CreateCluster()

	owner := lab.Get[clusterv1.Cluster](team.Lab, lab.ClusterName)
	lab.Edit(team.Lab, lab.ClusterName, func(c *infrav1.HostleaseCluster) { c.OwnerReferences = ownedBy("Cluster", owner) })
	owner.Status.Initialization = clusterv1.ClusterInitializationStatus{InfrastructureProvisioned: new(true), ControlPlaneInitialized: new(true)}
	ts.Must(ts.Cluster.Client.Status().Update(ts.t.Context(), owner))
}

func ownedBy(kind string, owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind(kind))}
}

// teamMachine names a Machine, its HostleaseMachine and its bootstrap Secret.
type teamMachine client.ObjectKey

func (m teamMachine) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: map[string]string{
		clusterv1.ClusterNameLabel: lab.ClusterName, clusterv1.MachineDeploymentNameLabel: "workers",
	}}
}

func (ts *teams) name(n int, namespace string) []teamMachine {
	batch := make([]teamMachine, n)
	for i := range batch {
		batch[i] = teamMachine{Namespace: namespace, Name: ts.nextName()}
	}
	return batch
}

// createUntil returns once all the new Machines are in the state.
func (ts *teams) createUntil(state machineState, batch []teamMachine) {
	before := ts.machines.count(state)
	ts.Must(inParallel(batch, ts.createOne))
	ts.machines.waitCount(state, before+len(batch))
}

func (ts *teams) createOne(m teamMachine) error {
	ctx, api := ts.t.Context(), ts.Cluster.Client
	secret := &corev1.Secret{ObjectMeta: m.meta(), Data: map[string][]byte{"value": []byte(emptyScript)}}
	owner := &clusterv1.Machine{ObjectMeta: m.meta(), Spec: clusterv1.MachineSpec{
		ClusterName: lab.ClusterName, Version: lab.KubernetesVersion, Bootstrap: clusterv1.Bootstrap{DataSecretName: &m.Name},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "HostleaseMachine", Name: m.Name},
	}}
	owner.Finalizers = []string{clusterv1.MachineFinalizer}
	return inOrder(
		func() error { return api.Create(ctx, secret) },
		func() error { return api.Create(ctx, owner) },
		func() error {
			ours := &infrav1.HostleaseMachine{ObjectMeta: m.meta()}
			ours.OwnerReferences = ownedBy("Machine", owner)
			return api.Create(ctx, ours)
		},
	)
}

// startDeletion deletes each Machine and then, as core does, its HostleaseMachine.
// finish waits for those to go, and lets the Machines follow.
func (ts *teams) startDeletion(batch []teamMachine) (finish func()) {
	ctx, api, left := ts.t.Context(), ts.Cluster.Client, ts.machines.size()-len(batch)
	ts.Must(inParallel(batch, func(m teamMachine) error {
		return inOrder(
			func() error { return api.Delete(ctx, &clusterv1.Machine{ObjectMeta: m.meta()}) },
			func() error { return api.Delete(ctx, &infrav1.HostleaseMachine{ObjectMeta: m.meta()}) },
		)
	}))
	return func() {
		ts.machines.waitSize(left)
		noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		ts.Must(inParallel(batch, func(m teamMachine) error {
			return inOrder(
				func() error { return api.Patch(ctx, &clusterv1.Machine{ObjectMeta: m.meta()}, noFinalizers) },
				func() error { return api.Delete(ctx, &corev1.Secret{ObjectMeta: m.meta()}) },
			)
		}))
	}
}

// measureFirst is measure for Machines of the first team.
func (ts *teams) measureFirst(machines, rounds int) run {
	r := run{machines: machines}
	for range rounds {
		batch := ts.name(machines, ts.namespaces[0])
		ts.timeRound(&r, func() { ts.createUntil(machineProvisioned, batch) }, func() { ts.startDeletion(batch)() })
	}
	return r
}
