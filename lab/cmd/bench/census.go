package main

import (
	"math"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

// patience bounds a wait that comes no nearer to its end.
const patience = 3 * time.Minute

// census counts the objects of one kind, in one namespace or in all, by their state. It
// follows a watch at a constant cost per event, so that measuring adds little load.
type census[S comparable] struct {
	t       lab.T
	changed chan struct{}

	mu           sync.Mutex
	now, entered map[S]int
	total        int
}

func newCensus[P client.Object, S comparable](t lab.T, l *lab.Lab, namespace string, kind P, stateOf func(P) S) *census[S] {
	c := &census[S]{t: t, changed: make(chan struct{}, 1), now: map[S]int{}, entered: map[S]int{}}
	count := func(event any, by int) {
		if missed, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
			event = missed.Obj
		}
		if o, ok := event.(P); ok && (namespace == metav1.NamespaceAll || o.GetNamespace() == namespace) {
			c.total += by
			c.now[stateOf(o)] += by
			c.entered[stateOf(o)] += max(by, 0)
		}
	}
	change := func(before, after any) {
		c.mu.Lock()
		defer c.mu.Unlock()
		count(before, -1)
		count(after, +1)
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	informer, err := l.Cluster.Cache.GetInformer(t.Context(), kind)
	l.Must(err)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { change(nil, o) }, UpdateFunc: change, DeleteFunc: func(o any) { change(o, nil) },
	})
	l.Must(err)
	return c
}

// count returns how many objects are in the state now.
func (c *census[S]) count(state S) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now[state]
}

// writes returns how many changes have left an object in the state.
func (c *census[S]) writes(state S) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entered[state]
}

func (c *census[S]) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *census[S]) waitCount(state S, n int) { c.wait(func() int { return c.count(state) - n }) }
func (c *census[S]) waitSize(n int)           { c.wait(func() int { return c.size() - n }) }

// wait returns once the gap is zero.
func (c *census[S]) wait(gap func() int) {
	timeout, least := time.NewTimer(patience), math.MaxInt
	for now := gap(); now != 0; now = gap() {
		if distance := max(now, -now); distance < least {
			least = distance
			timeout.Reset(patience)
		}
		select {
		case <-c.changed:
		case <-timeout.C:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.t.Fatalf("after %s without progress the fleet stands at %v", patience, c.now)
		case <-c.t.Context().Done():
			c.t.Fatalf("stopped")
		}
	}
}
