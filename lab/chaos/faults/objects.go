package faults

import (
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/internal/cluster"
)

const (
	hostObject  part = "Host"
	hostObjects part = "Hosts"
	hostSpec    part = "Host's spec"
	holders     part = "HostleaseMachines"
	caSecret    part = "CA"
)

// objectFaults are what operators and their tools do to objects. Their calls may
// fail, since the API server refuses some and is restarted under others.
var objectFaults = []kind{
	{name: "delete Host", part: hostObject, weight: 2, longest: tooLong, onServer: deleteHost},
	{name: "delete a dead server's Host", part: agentProcess, weight: 2, longest: 2 * tooLong, onServer: whileDead(deleteHost)},
	{name: "prune and re-apply Host", part: hostObject, weight: 3, longest: tooLong / 2, onServer: pruneHost},
	{name: "prune and re-apply all Hosts", part: hostObjects, weight: 1, longest: tooLong / 2, onFleet: pruneHosts},
	{name: "retire Host", part: hostObject, weight: 2, longest: time.Second, onServer: retire()},
	{name: "retire a dead server by force", part: agentProcess, weight: 1, longest: tooLong, onServer: whileDead(retire("--force"))},
	{name: "replace Host", part: hostSpec, weight: 3, longest: time.Second, onServer: replaceHost},
	{name: "patch what the coordinator owns", part: hostSpec, weight: 3, longest: time.Second, onServer: patchHost},
	{name: "delete a living Machine's HostleaseMachine", part: holders, weight: 3, longest: tooLong, onFleet: deleteHolder, api: cluster.ClusterAPI},
	{name: "delete the CA's Secret", part: caSecret, weight: 2, longest: tooLong, onFleet: deleteCA},
}

type serverFault = func(*fleet.Fleet, *fleet.Server, *rand.Rand) (end func())

// inTurn ends several faults.
func inTurn(ends ...func()) func() {
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func whileDead(fault serverFault) serverFault {
	return func(f *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
		return inTurn(cutPower(f, s, dice), fault(f, s, dice))
	}
}

func deleteHost(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	notice := f.Overlook(s.Name)
	_ = f.Cluster.Client.Delete(f.T.Context(), &v1alpha1.Host{ObjectMeta: f.Meta(s.Name)})
	return notice
}

// pruneHost applies the manifest again whether or not the Host has gone, as a GitOps tool does.
func pruneHost(f *fleet.Fleet, s *fleet.Server, dice *rand.Rand) func() {
	return inTurn(func() { s.Apply() }, deleteHost(f, s, dice))
}

func pruneHosts(f *fleet.Fleet, dice *rand.Rand) func() {
	var ends []func()
	for _, s := range f.Servers {
		ends = append(ends, pruneHost(f, s, dice))
	}
	return inTurn(ends...)
}

func retire(flags ...string) serverFault {
	return func(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
		notice := f.Overlook(s.Name)
		s.Retire(flags...)
		return notice
	}
}

func replaceHost(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	f.Kubectl("replace", "--filename="+s.Manifest())
	return nothing
}

// bends are JSON patches. Each fails on a Host that lacks what it would drop or bend.
var bends = []string{
	`{"op":"remove","path":"/spec/enrollmentID"}`,
	`{"op":"remove","path":"/spec/journalID"}`,
	`{"op":"remove","path":"/spec/binding"}`,
	`{"op":"add","path":"/spec/binding/cluster","value":"another"}`,
	`{"op":"add","path":"/spec/binding/stage","value":"Releasing"}`,
	`{"op":"add","path":"/spec/binding/keepFor","value":"another"}`,
	`{"op":"remove","path":"/spec/fencing"}`,
	`{"op":"remove","path":"/spec/remediation"}`,
	`{"op":"add","path":"/spec/lastKnown/identity","value":{"serial":"another"}}`,
	`{"op":"add","path":"/spec/deletion/mode","value":"Force"}`,
	`{"op":"remove","path":"/spec/revision"}`,
}

func patchHost(f *fleet.Fleet, s *fleet.Server, _ *rand.Rand) func() {
	for _, bend := range bends {
		_ = f.Cluster.Client.Patch(f.T.Context(), &v1alpha1.Host{ObjectMeta: f.Meta(s.Name)}, client.RawPatch(types.JSONPatchType, []byte("["+bend+"]")))
	}
	return nothing
}

func deleteHolder(f *fleet.Fleet, dice *rand.Rand) func() {
	var list infrav1.HostleaseMachineList
	_ = f.Cluster.Client.List(f.T.Context(), &list, client.InNamespace(pick(dice, f.Tenants...).Namespace))
	bound := slices.DeleteFunc(list.Items, func(m infrav1.HostleaseMachine) bool {
		return m.DeletionTimestamp != nil || m.Annotations[v1alpha1.HostAnnotation] == ""
	})
	if len(bound) == 0 {
		return nothing
	}
	m := pick(dice, bound...)
	notice := f.Overlook(m.Name)
	_ = f.Cluster.Client.Delete(f.T.Context(), &m)
	return notice
}

func deleteCA(f *fleet.Fleet, _ *rand.Rand) func() {
	f.Kubectl("delete", "secret", fleet.CASecret, "--wait=false")
	return nothing
}
