//go:build simulation

package simulation

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	reconcile "github.com/hostlease/hostlease/coordinator/simulated"
)

// coordinator is one process around the real loop. All of them lead: no promise rests on an election.
type coordinator struct {
	*World
	name string
	all  actors
	loop *reconcile.Loop

	hosts        cache[v1alpha1.Host]
	machines     cache[machine]
	nodes        cache[node]
	remediations cache[remediation]
	grants       cache[grant]
	mirror       mirror

	workers     [2 * slots]worker
	scheduling  *actor
	scheduleDue bool
	// jobs run beside the workers. threads are those of both.
	jobs    []func(context.Context)
	threads []*thread
	// named says that, when the scheduler last looked, a cached Machine or Node named the host.
	named [slots]bool
	// draft spares a copy of the Host where its status does not change.
	draft v1alpha1.Host

	// cut says that etcd is out of reach.
	cut bool
	// flaky is how many of the next writes to Kubernetes report a failure. Half are made all the same.
	flaky int
}

func (c *coordinator) wire(w *World, name string) {
	c.World, c.name = w, name
	first := len(w.actors)
	c.hosts.wire(c, &w.kube.hosts, func(_ int, before, after *v1alpha1.Host) { c.loop.HostChanged(before, after) })
	c.machines.wire(c, &w.kube.machines, func(_ int, before, after *machine) { c.machineChanged(before, after) })
	c.remediations.wire(c, &w.kube.remediations, func(slot int, _, _ *remediation) { c.machineChanged(c.machines.objects[slot]) })
	c.nodes.wire(c, &w.kube.nodes, func(slot int, _, _ *node) {
		for i := range c.workers {
			if k := &c.workers[i]; k.subscribed == hostNames[slot] {
				c.loop.Changed(k.key)
			}
		}
	})
	c.grants.wire(c, &w.kube.grants, c.grantChanged)
	c.mirror = mirror{coordinator: c, watch: w.newActor(c.mirror.step)}
	c.scheduling = w.newActor(c.schedule)
	for range slots {
		c.threads = append(c.threads, w.newThread(c.runJobs))
	}
	for i := range c.workers {
		c.workers[i].thread = w.newThread(func() { c.reconcile(&c.workers[i]) })
		c.threads, w.lazy = append(c.threads, c.workers[i].thread), w.lazy|c.workers[i].bit
	}
	w.lazy |= c.scheduling.bit
	c.all = 1<<len(w.actors) - 1<<first
}

func (c *coordinator) machineChanged(versions ...*machine) {
	for _, m := range versions {
		if m != nil {
			c.loop.MachineChanged(&m.Machine)
		}
	}
}

// schedule puts off a round that could give nothing to anybody. The next takes in all the news.
func (c *coordinator) schedule() {
	if slices.ContainsFunc(c.machines.objects[:], func(m *machine) bool { return m != nil && m.Host == "" }) {
		c.history.wantNoPanic(func() { c.loop.Schedule(context.Background()) })
	}
}

func (c *coordinator) kill() {
	for _, t := range c.threads {
		t.cancel()
	}
}

// start forgets all that an earlier process knew.
func (c *coordinator) start() {
	c.kill()
	c.flaky, c.jobs, c.scheduleDue, c.named, c.asleep = 0, nil, false, [slots]bool{}, c.asleep&^c.all
	for i, k := range c.workers {
		c.workers[i] = worker{thread: k.thread}
	}
	c.loop = reconcile.NewLoop(reconcile.Config{Namespace: namespace, LostHostTimeout: tickLength, ReinstallTimeout: tickLength}, reconcile.IO{
		Hosts: hostsIO{c}, Machines: machinesIO{coordinator: c}, Clusters: nodesIO{coordinator: c}, Drains: drainsIO{c}, Remediations: remediationsIO{c},
		Agents: &c.mirror, Gate: gateIO{c}, Queue: queueIO{c}, Process: c,
	})
	c.machines.objects = [slots]*machine{} // the listing of Hosts looks at them
	c.grants.list()
	c.hosts.list()
	c.machines.list()
	c.nodes.list()
	c.remediations.list()
	c.mirror.start()
}

func (c *coordinator) tick() {
	if c.held&c.all == c.all {
		return
	}
	if c.mirror.tick(); c.mirror.err == nil {
		c.loop.Tick(tickLength)
	}
	if c.scheduleDue {
		c.scheduleDue = false
		c.scheduling.wake()
	}
	for i := range c.workers {
		c.tickWorker(&c.workers[i])
	}
}

// These are the loop's Process.

func (c *coordinator) Now() time.Time { return c.now }
func (c *coordinator) NewID() string  { return c.id("x") }

func (c *coordinator) Go(_ context.Context, job func(context.Context)) {
	seen := c.grants.objects
	c.jobs = append(c.jobs, func(ctx context.Context) {
		c.current.grants = seen
		job(ctx)
	})
	for _, t := range c.threads[:slots] {
		if !t.busy {
			t.wake()
		}
	}
}

func (c *coordinator) runJobs() {
	for len(c.jobs) > 0 && !c.current.cancelled {
		job := c.jobs[0]
		c.jobs = c.jobs[1:]
		job(context.Background())
	}
}

func (c *coordinator) WakeScheduler(after time.Duration) {
	if c.scheduleDue = c.scheduleDue || after > 0; after == 0 {
		c.scheduling.wake()
	}
}

func (c *coordinator) Record(k reconcile.Key, bindingID string, done reconcile.Step) {
	if c.Trace != nil {
		c.note(c.name, k.String()+":", string(done.Action), bindingID, details(done.Binding), details(done.Fencing), details(done.Remediation), details(done.Request), details(done.Failure))
	}
	switch {
	case done.Action == reconcile.WakeHost:
		c.Counts["wakings"]++
	case done.Remediation != nil && done.Remediation.Step == v1alpha1.RemediationRecovered:
		c.Counts["recoveries"]++
	case done.Action == reconcile.ClearUnhealthy:
		c.Counts["cleared annotations"]++
	case done.Action == reconcile.RemoveMachineFinalizer && done.Event == nil && k.Kind == reconcile.HostKind:
		c.history.releasedWithoutWarning(c.history.tenancy(bindingID))
	}
}

func details[T any](part *T) string {
	if part == nil {
		return ""
	}
	text, _ := json.Marshal(part) // they are plain data
	return string(text)
}

func (*coordinator) Announce(runtime.Object, reconcile.Event) {}
func (*coordinator) Complain(context.Context, string, error)  {}
