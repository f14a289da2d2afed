// Package reconcile is the coordinator's one loop: it observes, asks package decide
// for the next step and carries that out. Package controller gives it real [IO], and
// the simulation a model.
//
// All work on a Host and its Machine runs under the Host's key, so one process
// never races itself. Several processes may run at once without harm.
package reconcile

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
	"github.com/hostlease/hostlease/coordinator/internal/decide"
	"github.com/hostlease/hostlease/coordinator/internal/decide/entries"
)

// Workers is how many passes run at once.
const Workers = 16

// Config is what a Loop needs beside its IO.
type Config struct {
	// Namespace has the Hosts.
	Namespace                         string
	LostHostTimeout, ReinstallTimeout time.Duration
}

// PollInterval is for what no watch tells of.
func (c Config) PollInterval() time.Duration { return min(10*time.Second, c.LostHostTimeout/4) }

// Loop keeps nothing that a restart must not lose.
type Loop struct {
	config Config
	io     IO

	grants                        atomic.Pointer[binding.Grants]
	scheduler                     *scheduler
	fenceLists                    fenceLists
	lostClock, reinstallClock     silenceClock
	agentAbsences, fencerAbsences grace
	quickWork, returns            grace
	budgets                       perHost[budget]
	renewals                      perHost[renewals]
	stepTimers                    perHost[stepTimer]
	seenHealthy                   perHost[string]
	standings                     perHost[entries.Standing]
}

// New returns a Loop. It makes no call.
func New(config Config, io IO) *Loop {
	absence := func() grace {
		return grace{least: 15 * time.Second, perHost: 25 * time.Millisecond, longest: config.LostHostTimeout / 2}
	}
	l := &Loop{
		config: config, io: io, agentAbsences: absence(), fencerAbsences: absence(),
		quickWork: grace{least: time.Second, perHost: 50 * time.Millisecond, longest: 10 * time.Second},
		returns:   grace{least: settleTime, longest: settleTime},
	}
	l.scheduler = newScheduler(l)
	return l
}

// Reconcile takes a Host or a Machine as far as it can go now. After an error it must be called again.
func (l *Loop) Reconcile(ctx context.Context, k binding.Key) error {
	p := &pass{loop: l, io: &l.io, key: k}
	if p.subject = (machinePass{p}); k.Kind == binding.HostKind {
		p.subject = &hostPass{pass: p}
	}
	err := bulkhead.Run(func() error { return p.run(ctx) })
	if errors.Is(err, bulkhead.ErrPanic) {
		bulkhead.Do(func() { _ = p.failed(ctx, binding.Read, err) }) // for the status alone
	}
	if k.Kind == binding.HostKind { // whatever holds up its own Machine
		if unserved := bulkhead.Run(func() error { return l.serveEntries(ctx, k.Name) }); err == nil {
			err = unserved
		}
	}
	// What the pass wrote or read is newer than any watch.
	l.scheduler.touch(append(p.result.touched, k)...)
	for _, other := range p.result.wake {
		l.io.Queue.Add(other)
	}
	if p.result.requeueAfter > 0 {
		l.io.Queue.AddAfter(k, p.result.requeueAfter)
	}
	return err
}

// Outdated says that a write met a newer object, or none. That is routine.
func Outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

func (l *Loop) hostKey(name string) binding.Key {
	return binding.HostKey(types.NamespacedName{Namespace: l.config.Namespace, Name: name})
}

// hostFacts returns what the caches say of a host. Its Host is for the caller to take in.
func (l *Loop) hostFacts(name string) (f decide.Facts, h *v1alpha1.Host) {
	f.Now, f.Key, f.Agent = l.io.Process.Now(), l.hostKey(name).NamespacedName, l.io.Agents.Agent(name)
	f.Etcd, f.LostTimeout, f.ReinstallTimeout = l.io.Agents.Err(), l.config.LostHostTimeout, l.config.ReinstallTimeout
	h = l.io.Hosts.Get(name)
	if f.Fencers = l.fencersOf(name, h); h != nil {
		f.Admission, f.NoEntry = l.io.Gate.Admission(h), l.noEntry(h)
	}
	return f, h
}

func (l *Loop) withBootstrap(m *binding.Machine) *binding.Machine {
	if m != nil && m.Secret != "" && !m.Deleting && !m.Provisioned() {
		m.Bootstrap = l.io.Machines.Bootstrap(m)
	}
	return m
}

// perHost is a map for passes that run at once. Only a host's own pass changes its entry.
type perHost[V any] struct{ entries sync.Map }

func (m *perHost[V]) get(host string) (V, bool) {
	entry, _ := m.entries.Load(host)
	v, known := entry.(V)
	return v, known
}

func (m *perHost[V]) set(host string, v V) { m.entries.Store(host, v) }
func (m *perHost[V]) forget(host string)   { m.entries.Delete(host) }
