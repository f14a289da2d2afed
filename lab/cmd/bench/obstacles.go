package main

import (
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

const (
	unfitMachines = 100
	// hungDrains is more than the coordinator has workers.
	hungDrains = 20
)

// withUnfitMachines gives each a selector of its own, which costs the most.
func (f *fleet) withUnfitMachines(measure func()) {
	var batch []*machinev1.Machine
	for i := range unfitMachines {
		name := fmt.Sprint("unfit-", i)
		batch = append(batch, f.NewMachine(name, lab.Selecting(map[string]string{"rack": name})))
	}
	f.createUntil(machineUnfit, batch)
	measure()
	f.remove(batch)
}

// withHungDrains adds hosts that have Nodes, and takes them away again.
func (f *fleet) withHungDrains(measure func()) {
	var (
		hosts   []*lab.Host
		release []func()
	)
	for i := range hungDrains {
		own := map[string]string{"drain": fmt.Sprint(i)}
		h := f.AddHost(fmt.Sprint("draining-", i), lab.Labels(own), lab.NoHooks)
		m := f.CreateMachine(h.Name, lab.Selecting(own))
		f.WaitRunning(m)
		budget := f.CreateGuardedPod(h.Name, h)
		f.DeleteMachine(m)
		f.WaitCondition(m, v1alpha1.Released, v1alpha1.ReasonDraining)
		hosts, release = append(hosts, h), append(release, func() { f.Delete(budget) })
	}
	measure()
	for _, end := range release {
		end()
	}
	f.machines.waitSize(0)
	for _, h := range hosts {
		f.WaitPhase(h, v1alpha1.PhaseAvailable)
		h.Agent.Stop()
		f.DeleteHost(h)
	}
	f.hosts.waitSize(f.crowd.Size)
}
