package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
)

const (
	// Each binding changes the counts of every waiting Machine. They are rewritten
	// late and one at a time, so that they hold up no Machine that has a host.
	countsDelay, countsGap = 2 * time.Second, 500 * time.Millisecond
	rewritePause           = time.Second
)

// scheduler makes the first write of each binding. One goroutine decides, so that
// it never gives one Machine two hosts; across processes the commit sees to that.
type scheduler struct {
	loop *Loop
	io   *IO

	// Only Schedule uses these.
	hosts    *scheduling.Scheduler
	grants   *binding.Grants
	hostless map[binding.Key]*binding.Machine
	// rewrites are the times at which waiting Machines get their new counts.
	rewrites map[binding.MachineRef]time.Time
	// lastRewrite is the latest of those in each namespace, since none waits behind another.
	lastRewrite map[string]time.Time

	mu      sync.Mutex
	touched sets.Set[binding.Key]
	waits   map[binding.MachineRef]scheduling.Wait
	// writing has Hosts as they will be once a write that is under way has ended.
	writing map[string]*v1alpha1.Host
	// refused has the time of each Host's last write, if that failed.
	refused map[string]time.Time
	// unwritten are the assignments that have failed since the last round.
	unwritten []scheduling.Assignment
}

func newScheduler(l *Loop) *scheduler {
	return &scheduler{
		loop: l, io: &l.io, hosts: scheduling.New(), touched: sets.New[binding.Key](),
		hostless: map[binding.Key]*binding.Machine{}, rewrites: map[binding.MachineRef]time.Time{}, lastRewrite: map[string]time.Time{},
		writing: map[string]*v1alpha1.Host{}, refused: map[string]time.Time{},
	}
}

// Schedule gives waiting Machines their Hosts. No two calls may overlap, and ctx must outlast the writes.
func (l *Loop) Schedule(ctx context.Context) {
	s := l.scheduler
	s.mu.Lock()
	touched := s.touched
	s.touched = sets.New[binding.Key]()
	for _, a := range s.unwritten {
		s.hosts.ReturnTurn(a)
	}
	s.unwritten = nil
	s.mu.Unlock()
	if grants := l.grants.Load(); grants != s.grants {
		s.grants = grants
		s.hosts.SetGrants(*grants)
	}
	for k := range touched {
		bulkhead.Do(func() { s.refresh(k) })
	}
	assignments, waits := s.hosts.Match(slices.Collect(maps.Values(s.hostless)))
	s.post(waits)
	for _, a := range assignments {
		s.assign(ctx, a)
	}
}

// Waiting counts the Machines that no host fits.
func (l *Loop) Waiting() int {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	return len(l.scheduler.waits)
}

// touch has the next round look at Hosts or Machines again.
func (s *scheduler) touch(keys ...binding.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched.Insert(keys...)
	s.io.Process.WakeScheduler(0)
}

func (s *scheduler) refresh(k binding.Key) {
	if k.Kind == binding.HostKind {
		s.hosts.Update(s.hostFacts(k.Name))
		return
	}
	delete(s.hostless, k)
	if api, err := s.io.Machines.API(k); err == nil { // the key's pass reports an error
		if m := s.loop.withBootstrap(api.Get(k.Name)); m != nil && lifecycle.Waiting(m) && s.loop.Granted(k.Namespace) {
			s.hostless[k] = m
		}
	}
}

func (s *scheduler) whyWaiting(ref binding.MachineRef) *binding.Condition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if why, waits := s.waits[ref]; waits {
		return binding.False(v1alpha1.Provisioned, why.Reason, "%s", why.Message)
	}
	return nil
}

// host counts a write that is under way as done, and says when the last one failed, if it did.
func (s *scheduler) host(name string) (*v1alpha1.Host, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := cmp.Or(s.writing[name], s.io.Hosts.Get(name))
	if host == nil {
		delete(s.refused, name)
	}
	return host, s.refused[name]
}

func (s *scheduler) hostFacts(name string) *scheduling.Facts {
	f, _ := s.loop.hostFacts(name)
	var refused time.Time
	var m *binding.Machine
	switch f.Host, refused = s.host(name); {
	case f.Host == nil:
	case f.Binding() == nil:
		f.OtherMachines = s.loop.machinesOn(&f.Facts)
		f.NodeElsewhere, f.UnlistedCluster = s.io.Clusters.NodeElsewhere(f.Server(), f.Namespaces(), nil)
	default:
		ref := binding.MachineOf(f.Host)
		if api, err := s.io.Machines.API(ref.Key); err == nil {
			m = api.Get(ref.Name)
		}
		// A Machine that is leaving may be keeping the host for its pool.
		if m != nil && m.Is(ref) && m.Host == name && f.Stage() != v1alpha1.StageReserved {
			f.Machine = m
		}
	}
	out := f.ForScheduling()
	if m != nil && m.Is(binding.MachineOf(f.Host)) && m.Failure == nil && !out.Leaving {
		out.Pool = m.Pool
	}
	if out.WriteFailed = !refused.IsZero(); out.WriteFailed {
		out.Agent.Place = refused.UnixNano() // so that such Hosts take turns
	}
	return out
}

// assign writes beside the rounds, so that a slow Host holds up only its own Machine.
func (s *scheduler) assign(ctx context.Context, a scheduling.Assignment) {
	key, m, process := s.loop.hostKey(a.Host.Name), a.Machine, s.io.Process
	id := process.NewID()
	b := &v1alpha1.Binding{ID: id, Stage: v1alpha1.StageReserved, Machine: m.Ref.Stored(key.Namespace), Cluster: m.Cluster, EraseSeconds: a.EraseSeconds}
	b.Provisional, b.InPlaceAfter = a.Provisional, (&binding.HostFacts{Key: key.NamespacedName}).StoredTenant(a.InPlaceAfter)
	// A host that claims has no open attempt, and the last one is history.
	step, patch, change := binding.Step{Action: binding.ReserveHost, Binding: b}, s.loop.patchAsOwner, func(h *v1alpha1.Host) { h.Spec.Binding, h.Spec.Fencing = b, nil }
	if a.Wake { // it asks as an operator would, and the host then claims like any other
		req := &v1alpha1.Request{ID: "wake-" + id, Action: v1alpha1.ActionPowerOn, RequestedAt: metav1.NewTime(process.Now())}
		step, patch, change, id = binding.Step{Action: binding.WakeHost}, s.io.Hosts.Patch, func(h *v1alpha1.Host) { h.Spec.Request = req }, ""
	}
	intended := a.Host.DeepCopy()
	change(intended)
	s.mu.Lock()
	s.writing[key.Name] = intended
	s.touched.Insert(key)
	s.mu.Unlock()
	process.Go(ctx, func(bounded context.Context) {
		err := bulkhead.Run(func() error {
			_, err := patch(bounded, a.Host, change)
			return err
		})
		if err == nil {
			if process.Record(key, id, step); a.Wake {
				process.Announce(a.Host, binding.Event{Reason: "Waking", Message: "Machine " + m.Known().Name + " waits for a host"})
			}
			s.io.Queue.Add(key)
		} else if !Outdated(err) && ctx.Err() == nil {
			process.Complain(ctx, "give Host "+key.Name+" to a Machine", err)
			process.Announce(a.Host, binding.Event{Warning: true, Reason: "WriteFailed", Message: "Other Hosts are taken first, since this one could not be written: " + err.Error()})
			_, _ = s.io.Hosts.Read(bounded, key.Name) // in case only the answer was lost; the watch tells that too
		}
		s.wrote(a, err)
	})
}

// wrote has the Host looked at again: at once if there is news of it, else after a pause.
func (s *scheduler) wrote(a scheduling.Assignment, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := a.Host
	if delete(s.writing, before.Name); err != nil {
		s.unwritten = append(s.unwritten, a)
	}
	if delete(s.refused, before.Name); err != nil && !Outdated(err) {
		s.refused[before.Name] = s.io.Process.Now()
	}
	s.touched.Insert(s.loop.hostKey(before.Name))
	if now := s.io.Hosts.Get(before.Name); now == nil || now.ResourceVersion != before.ResourceVersion {
		s.io.Process.WakeScheduler(0)
	} else {
		s.io.Process.WakeScheduler(rewritePause)
	}
}

func (s *scheduler) post(waits map[binding.MachineRef]scheduling.Wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.io.Process.Now()
	maps.DeleteFunc(s.rewrites, func(ref binding.MachineRef, at time.Time) bool {
		return !at.After(now) || waits[ref] == scheduling.Wait{}
	})
	pending := sets.New[string]()
	for ref := range s.rewrites {
		pending.Insert(ref.Namespace)
	}
	maps.DeleteFunc(s.lastRewrite, func(namespace string, _ time.Time) bool { return !pending.Has(namespace) })
	for ref, why := range waits {
		switch before, known := s.waits[ref]; {
		case !known:
			s.io.Queue.Add(ref.Key)
		case before != why && s.rewrites[ref].IsZero():
			at := now.Add(countsDelay)
			if last, behind := s.lastRewrite[ref.Namespace]; behind {
				at = last.Add(countsGap * time.Duration(len(s.lastRewrite)))
			}
			s.rewrites[ref], s.lastRewrite[ref.Namespace] = at, at
			s.io.Queue.AddAfter(ref.Key, at.Sub(now))
		}
	}
	s.waits = waits
}
