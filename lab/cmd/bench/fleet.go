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
	settleTime  = 300 * time.Millisecond
	emptyScript = "#!/bin/sh\n"
)

type machineState string

const (
	machineBusy        machineState = "busy"
	machineProvisioned machineState = "provisioned"
	machineUnfit       machineState = "unfit"
	machineOverQuota   machineState = "over quota"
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
		Lab: l, t: t, crowd: l.NewCrowd(), template: l.NewMachine("template", lab.Script(emptyScript)),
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
	// free ends when the Machines are gone and their Hosts are Available.
	up, free []time.Duration
}

func (f *fleet) measure(machines, rounds int) run {
	r := run{machines: machines}
	for range rounds {
		f.round(&r)
	}
	return r
}

func (f *fleet) round(r *run) {
	batch := f.newMachines(r.machines, f.template)
	f.timeRound(r, func() { f.createUntil(machineProvisioned, batch) }, func() { f.remove(batch) })
}

// timeRound adds a round to r. up returns once the Machines are provisioned, and down once they are gone.
func (f *fleet) timeRound(r *run, up, down func()) {
	available, started := f.hosts.count(v1alpha1.PhaseAvailable), time.Now()
	up()
	r.up = append(r.up, time.Since(started))
	f.hosts.waitCount(v1alpha1.PhaseAvailable, available-r.machines)
	time.Sleep(settleTime)

	started = time.Now()
	down()
	f.hosts.waitCount(v1alpha1.PhaseAvailable, available)
	r.free = append(r.free, time.Since(started))
	time.Sleep(settleTime)
}

func (f *fleet) newMachines(n int, template *machinev1.Machine) []*machinev1.Machine {
	batch := make([]*machinev1.Machine, n)
	for i := range batch {
		batch[i] = template.DeepCopy()
		batch[i].Name = f.nextName()
	}
	return batch
}

func (f *fleet) nextName() string {
	f.created++
	return fmt.Sprint("machine-", f.created)
}

// createUntil returns once all the new Machines are in the state.
func (f *fleet) createUntil(state machineState, batch []*machinev1.Machine) {
	before := f.machines.count(state)
	f.Must(inParallel(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Create(f.t.Context(), m) }))
	f.machines.waitCount(state, before+len(batch))
}

// remove returns once the Machines are gone.
func (f *fleet) remove(batch []*machinev1.Machine) {
	left := f.machines.size() - len(batch)
	f.Must(inParallel(batch, func(m *machinev1.Machine) error { return f.Cluster.Client.Delete(f.t.Context(), m) }))
	f.machines.waitSize(left)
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
