package main

import (
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/errgroup"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

const (
	parallelRequests = 16
	// settleTime lets trailing requests, such as Events, count for their own round.
	settleTime = 300 * time.Millisecond
)

type machineState string

const (
	machineBusy        machineState = "busy"
	machineProvisioned machineState = "provisioned"
	machineUnfit       machineState = "unfit"
)

func stateOfMachine(m *machinev1.Machine) machineState {
	switch s := lab.StateOf(m); {
	case s.Provisioned && !s.Deleting:
		return machineProvisioned
	case s.Conditions[v1alpha1.Provisioned].Reason == v1alpha1.ReasonNoHostAvailable:
		return machineUnfit
	}
	return machineBusy
}

// fleet brings Machines up and down in one namespace, and times that.
type fleet struct {
	*lab.Lab
	t        lab.T
	crowd    *lab.Crowd
	hosts    *census[v1alpha1.Phase]
	machines *census[machineState]
	template *machinev1.Machine
	created  int
}

func newFleet(t lab.T, c *cluster.Cluster, name string, options ...lab.Option) *fleet {
	l := lab.New(t, c, name, append(options, lab.LeaderElection, lab.LeaseTTL(defaultLeaseTTL))...)
	return &fleet{
		Lab: l, t: t, crowd: l.NewCrowd(), template: l.NewMachine("template", lab.Script("#!/bin/sh\n")),
		hosts:    newCensus(t, l, name, &v1alpha1.Host{}, func(h *v1alpha1.Host) v1alpha1.Phase { return h.Status.Phase }),
		machines: newCensus(t, l, name, &machinev1.Machine{}, stateOfMachine),
	}
}

// stop leaves the machine to the next part of the benchmark.
func (f *fleet) stop() {
	f.Coordinator.Kill()
	f.crowd.Stop()
	for _, h := range f.Hosts() {
		h.PowerOff()
	}
}

func (f *fleet) growTo(hosts int) {
	f.t.Logf("Starting %d hosts", hosts)
	others := f.hosts.count(v1alpha1.PhaseAvailable) - f.crowd.Size
	f.crowd.Grow(hosts, func() { f.hosts.waitCount(v1alpha1.PhaseAvailable, others+f.crowd.Size) })
	time.Sleep(settleTime)
}

// run is several rounds of the same number of Machines.
type run struct {
	machines int
	// down ends when the Machines are gone, and free when their Hosts are Available too.
	up, down, free []time.Duration
}

func (f *fleet) measure(machines, rounds int) run {
	r := run{machines: machines}
	for range rounds {
		f.round(&r)
	}
	return r
}

func (f *fleet) round(r *run) {
	standing, available := f.machines.size(), f.hosts.count(v1alpha1.PhaseAvailable)
	batch := f.newMachines(r.machines, f.template)
	r.up = append(r.up, f.bringUp(batch))
	f.hosts.waitCount(v1alpha1.PhaseAvailable, available-len(batch))
	time.Sleep(settleTime)

	started := time.Now()
	f.remove(batch)
	f.machines.waitSize(standing)
	r.down = append(r.down, time.Since(started))
	f.hosts.waitCount(v1alpha1.PhaseAvailable, available)
	r.free = append(r.free, time.Since(started))
	time.Sleep(settleTime)
}

func (f *fleet) newMachines(n int, template *machinev1.Machine) []*machinev1.Machine {
	batch := make([]*machinev1.Machine, n)
	for i := range batch {
		f.created++
		batch[i] = template.DeepCopy()
		batch[i].Name = fmt.Sprint("machine-", f.created)
	}
	return batch
}

func (f *fleet) bringUp(batch []*machinev1.Machine) time.Duration {
	before, started := f.machines.count(machineProvisioned), time.Now()
	f.create(batch)
	f.machines.waitCount(machineProvisioned, before+len(batch))
	return time.Since(started)
}

func (f *fleet) create(batch []*machinev1.Machine) {
	f.Must(inParallel(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Create(f.t.Context(), m) }))
}

func (f *fleet) remove(batch []*machinev1.Machine) {
	f.Must(inParallel(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Delete(f.t.Context(), m) }))
}

func (f *fleet) callsDuring(work func()) []proxy.Call {
	before := len(f.Coordinator.Proxy.Calls())
	work()
	return f.Coordinator.Proxy.Calls()[before:]
}

func inParallel[T any](items []T, request func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { return request(item) })
	}
	return group.Wait()
}
