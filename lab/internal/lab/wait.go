package lab

import (
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// patience bounds every wait. Only a failing test uses it up.
var patience = 90 * time.Second

// eventBatch lets a burst of events cost a test one look at the API server, and
// not one each. Benchmarks look at once.
const eventBatch = 50 * time.Millisecond

// Wait returns once done does, and asks again after each event: a change to a
// Host, Node, Pod, disruption budget, Event or object of the Machine API, a step
// run on a host, a call through a proxy, or the end of a program.
func (l *Lab) Wait(what string, done func() bool) {
	l.t.Helper()
	timeout := time.After(patience)
	for {
		changed := l.changes.next()
		l.restartKilled()
		if done() {
			return
		}
		if l.crashed.Load() {
			l.t.Fatalf("a program crashed while waiting for %s", what)
		}
		select {
		case <-changed:
			if testing.Testing() {
				time.Sleep(eventBatch)
			}
		case <-timeout:
			l.t.Fatalf("waited %s for %s", patience, what)
		case <-l.t.Context().Done():
			l.t.Fatalf("stopped while waiting for %s", what)
		}
	}
}

// changes wakes all who wait.
type changes struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (c *changes) next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *changes) notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (l *Lab) watchObjects() {
	l.t.Helper()
	l.watch(append(l.api.kinds(), &corev1.Node{}, &corev1.Pod{}, &policyv1.PodDisruptionBudget{}, &corev1.Event{})...)
}

// WatchHosts is for a lab from StartEmpty, once its cluster has the CRDs.
func (l *Lab) WatchHosts() {
	l.t.Helper()
	l.watch(&v1alpha1.Host{}, &infrav1.HostleaseRemediation{})
	if l.settings.serveTeams {
		l.watch(&v1alpha1.HostGrant{})
	}
}

// watch feeds the lab's share of the cluster's events to its history and its waits.
func (l *Lab) watch(kinds ...client.Object) {
	l.t.Helper()
	observe := func(event any, deleted bool) {
		if tombstone, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
			event = tombstone.Obj
		}
		if object := event.(client.Object); l.owns(object) {
			l.history.record(object, deleted)
			l.changes.notify()
		}
	}
	for _, kind := range kinds {
		informer, err := l.home(kind).Cache.GetInformer(l.t.Context(), kind)
		l.Must(err)
		handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { observe(object, false) },
			UpdateFunc: func(_, object any) { observe(object, false) },
			DeleteFunc: func(object any) { observe(object, true) },
		})
		l.Must(err)
		l.t.Cleanup(func() { l.Must(informer.RemoveEventHandler(handler)) })
	}
}

func (l *Lab) owns(object client.Object) bool {
	if _, isNode := object.(*corev1.Node); isNode {
		host, _, _ := strings.Cut(object.GetName(), ".") // an adopted Node may have a domain
		return l.Host(host) != nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return object.GetNamespace() == l.Namespace || l.teams[object.GetNamespace()] != nil
}
