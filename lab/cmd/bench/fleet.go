package main

import (
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	parallelRequests = 16
	// settleTime lets trailing requests, such as Events, count for their own round.
	settleTime = 500 * time.Millisecond
)

// fleet reads only from watches, so that measuring adds no load.
type fleet struct {
	*lab.Lab
	t       lab.T
	created int
}

// run is several rounds of the same number of Machines.
type run struct {
	machines       int
	up, down, free []time.Duration
	calls          []proxy.Call
}

func (f *fleet) measure(machines, rounds int) run {
	f.t.Logf("Measuring %d rounds of %d", rounds, machines)
	f.growTo(machines)
	r := run{machines: machines}
	r.calls = f.callsDuring(func() {
		for range rounds {
			batch := f.newMachines(machines)
			r.up = append(r.up, f.bringUp(batch))
			time.Sleep(settleTime)

			started := time.Now()
			f.each(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Delete(f.t.Context(), m) })
			f.Wait("the Machines to go", func() bool { return len(f.machines()) == 0 })
			r.down = append(r.down, time.Since(started))
			f.waitAvailable(machines)
			r.free = append(r.free, time.Since(started))
			time.Sleep(settleTime)
		}
	})
	return r
}

// measureIdle returns the requests made while half of the hosts have a Machine and nothing happens.
func (f *fleet) measureIdle(window time.Duration) []proxy.Call {
	f.t.Logf("Watching the idle fleet for %s", window)
	f.bringUp(f.newMachines(len(f.Hosts()) / 2))
	time.Sleep(4 * settleTime)
	return f.callsDuring(func() { time.Sleep(window) })
}

func (f *fleet) callsDuring(work func()) []proxy.Call {
	before := len(f.Coordinator.Proxy.Calls())
	work()
	return f.Coordinator.Proxy.Calls()[before:]
}

func (f *fleet) growTo(hosts int) {
	for i := len(f.Hosts()); i < hosts; i++ {
		h := f.NewHost(fmt.Sprint("server-", i), lab.NoHooks)
		h.Enroll()
		h.Agent.Start()
	}
	f.waitAvailable(hosts)
	time.Sleep(settleTime)
}

func (f *fleet) newMachines(n int) []*machinev1.Machine {
	batch := make([]*machinev1.Machine, n)
	for i := range batch {
		f.created++
		batch[i] = f.NewMachine(fmt.Sprint("machine-", f.created), lab.Script("#!/bin/sh\n"))
	}
	return batch
}

func (f *fleet) bringUp(batch []*machinev1.Machine) time.Duration {
	started := time.Now()
	f.each(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Create(f.t.Context(), m) })
	f.Wait("the Machines to be provisioned", func() bool {
		machines := f.machines()
		for i := range machines {
			if !lab.StateOf(&machines[i]).Provisioned {
				return false
			}
		}
		return len(machines) == len(batch)
	})
	return time.Since(started)
}

func (f *fleet) each(batch []*machinev1.Machine, request func(*machinev1.Machine) error) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, m := range batch {
		group.Go(func() error { return request(m) })
	}
	f.Must(group.Wait())
}

func (f *fleet) machines() []machinev1.Machine {
	var list machinev1.MachineList
	f.Must(f.Cluster.Cache.List(f.t.Context(), &list, client.UnsafeDisableDeepCopy))
	return list.Items
}

func (f *fleet) waitAvailable(hosts int) {
	f.Wait("the Hosts to be Available", func() bool {
		var list v1alpha1.HostList
		f.Must(f.Cluster.Cache.List(f.t.Context(), &list, client.UnsafeDisableDeepCopy))
		for i := range list.Items {
			if list.Items[i].Status.Phase != v1alpha1.PhaseAvailable {
				return false
			}
		}
		return len(list.Items) == hosts
	})
}
