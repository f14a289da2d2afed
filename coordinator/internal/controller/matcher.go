package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// countsDelay bounds how often a waiting Machine's counts are rewritten while
// the fleet is busy.
const countsDelay = 2 * time.Second

// matcher makes the first write of each binding. It is one goroutine, so that
// it never gives one Machine two hosts; across processes the commit sees to that.
type matcher struct {
	*Controller
	wakeable

	mu    sync.Mutex
	waits map[v1alpha1.MachineReference]string
}

func newMatcher(c *Controller) *matcher {
	return &matcher{Controller: c, wakeable: newWakeable()}
}

func (m *matcher) whyWaiting(ref v1alpha1.MachineReference) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waits[ref]
}

func (m *matcher) waiting() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.waits)
}

func (m *matcher) round(ctx context.Context) error {
	var machines []*binding.Machine
	for _, a := range m.adapters {
		for _, machine := range a.Unbound() {
			if m.withBootstrap(machine).Waiting() {
				machines = append(machines, machine)
			}
		}
	}
	var hosts []binding.Facts
	if len(machines) > 0 {
		hosts = m.candidates()
	}
	wins, waits := binding.Match(machines, hosts)
	m.post(waits)

	var g errgroup.Group
	g.SetLimit(workers)
	for _, win := range wins {
		g.Go(func() error { return m.reserve(ctx, win) })
	}
	return g.Wait()
}

func (m *matcher) candidates() []binding.Facts {
	var out []binding.Facts
	for _, h := range m.hosts.All() {
		f := m.hostFacts(h.Name)
		f.Host = h
		if h.Spec.Binding == nil {
			f.Others, f.Stray = m.machinesOn(h.Name), m.strayNode(h.Name, nil)
		}
		out = append(out, f)
	}
	return out
}

func (m *matcher) reserve(ctx context.Context, win binding.Win) error {
	b := &v1alpha1.Binding{ID: uuid.NewString(), Stage: v1alpha1.StageReserved, Machine: win.Machine.Ref, Cluster: win.Machine.Cluster}
	if _, err := m.hosts.Patch(ctx, win.Host, func(h *v1alpha1.Host) { setBinding(h, b) }); err != nil {
		return err
	}
	m.metrics.steps.WithLabelValues("ReserveHost").Inc()
	slog.Info("ReserveHost", "object", hostKey(win.Host.Name), "binding", b.ID, "machine", b.Machine.Name)
	m.queue.Add(hostKey(win.Host.Name))
	return nil
}

func (m *matcher) post(waits map[v1alpha1.MachineReference]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ref, why := range waits {
		switch before, known := m.waits[ref]; {
		case !known:
			m.queue.Add(machineKey(ref))
		case before != why:
			m.queue.AddAfter(machineKey(ref), countsDelay)
		}
	}
	m.waits = waits
}
