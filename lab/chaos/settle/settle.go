// Package settle brings a fleet to rest after its faults have stopped, with no
// more help than conditions ask for, and then proves that it still works.
package settle

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/fleet"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

const (
	// patience outlasts the longest pause between two tries of an upstream controller.
	patience = 3 * time.Minute
	// lookInterval is an operator's pace. Looking on each event would cost more than the fleet does.
	lookInterval = time.Second
	// calm gives a wrong decision after a loss of etcd's data the time to be made.
	calm = 2*fleet.LeaseTTL + 2*fleet.LostClock
)

// Run notes in the history what it does, and what does not settle.
func Run(f *fleet.Fleet) {
	defer f.Census()
	for _, t := range f.Tenants {
		f.Must(f.Cluster.Client.DeleteAllOf(f.T.Context(), &infrav1.HostleaseRemediation{}, client.InNamespace(t.Namespace)))
	}
	// A Machine for each host, so that any loss in the calm would hit a workload.
	if !scale(f, full) {
		return
	}
	f.Census()
	f.Note(history.CalmBegan, "", "")
	f.WipeEtcd()
	f.Revive()
	time.Sleep(calm)
	f.Census()
	f.Note(history.CalmEnded, "", "")
	if !scale(f, empty) || !scale(f, full) {
		return
	}
	for _, s := range f.Servers {
		if !s.Reach(patience) {
			f.Note(history.Stuck, s.Name, "the gate does not answer")
		}
	}
}

// size is how many Machines a namespace asks for.
type size func(*fleet.Tenant) int

func full(t *fleet.Tenant) int { return t.Most }
func empty(*fleet.Tenant) int  { return 0 }

// scale waits until the fleet is at rest with that many Machines, all of the pools.
func scale(f *fleet.Fleet, machines size) bool {
	for _, t := range f.Tenants {
		t.Pool.Scale(int32(machines(t)))
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(lookInterval) {
		f.Revive()
		waits := restless(f, machines)
		if len(waits) == 0 {
			return true
		}
		if time.Now().After(deadline) {
			for name, why := range waits {
				f.Note(history.Stuck, name, why)
			}
			return false
		}
		Tend(f)
		for _, name := range f.MachineNames() {
			f.Remove(f.Machine(name))
		}
	}
}

// restless describes each object that is not at rest. A Machine may wait only while every host has another.
func restless(f *fleet.Fleet, machines size) map[string]string {
	waits := map[string]string{}
	pooled, want := map[string]bool{}, 0
	for _, t := range f.Tenants {
		members := t.Pool.Machines()
		for _, m := range members {
			pooled[m.Name] = true
		}
		if want += machines(t); len(members) != machines(t) {
			waits["pool "+t.Pool.Name] = fmt.Sprintf("it has %d Machines, and wants %d", len(members), machines(t))
		}
	}
	surplus := want - len(f.Servers)
	for _, m := range f.Machines() {
		switch state := m.State(); {
		case pooled[m.Name] && !state.Deleting && state.Provisioned:
		case pooled[m.Name] && !state.Deleting && state.Host == "" && !state.Failed && surplus > 0:
			surplus--
		default:
			waits["Machine "+m.Name] = fmt.Sprintf("%+v", state)
		}
	}
	if !f.HasItsCA() {
		waits["the CA's Secret"] = "it is gone, is being deleted or holds another CA"
	}
	phase := v1alpha1.PhaseAvailable
	if want > 0 {
		phase = v1alpha1.PhaseProvisioned
	}
	for _, s := range f.Servers {
		switch host := s.Object(); {
		case host == nil:
			waits["Host "+s.Name] = "it is gone"
		case host.DeletionTimestamp != nil, host.Spec.Request != nil, host.Status.Phase != phase, s.Off(),
			host.Spec.Remediation != nil, host.Spec.Fencing != nil && len(host.Spec.Fencing.Open) > 0,
			!meta.IsStatusConditionTrue(host.Status.Conditions, string(v1alpha1.AgentConnected)):
			waits["Host "+s.Name] = fmt.Sprintf("%s, %+v", host.Status.Phase, host.Status.Conditions)
		}
	}
	return waits
}
