// Package store keeps a watched copy of one kind of Kubernetes object.
//
// Unlike a plain informer it shows its own writes and uncached reads at once, so
// that the next decision does not repeat the last. It may still be stale: every
// write carries a resourceVersion, and callers use Read where that is not enough.
package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
)

// Object is a pointer to a Kubernetes type.
type Object[T any] interface {
	*T
	client.Object
}

// Index names a way to look objects up.
type Index string

// Config describes a Store.
type Config[P client.Object] struct {
	Client client.WithWatch
	// Namespace is empty for a cluster-wide kind.
	Namespace string
	// Name, if set, narrows the Store to one object.
	Name string
	// List is an empty list of the kind.
	List client.ObjectList
	// Indexes give an object's value in each index, or "" for none.
	Indexes map[Index]func(P) string
	// Trim drops what need not be kept in memory.
	Trim func(P)
}

// Store holds objects of one kind. What it returns is shared: never change it.
type Store[T any, P Object[T]] struct {
	config   Config[P]
	informer cache.SharedIndexInformer
	health   health
	jobs     bulkhead.Jobs

	mu sync.RWMutex
	// seen is the newest resourceVersion that the watch has delivered.
	seen string
	// ahead and gone are what is known to be newer than that.
	ahead map[string]P
	gone  map[string]types.UID
}

// New returns a Store that is empty until it runs.
func New[T any, P Object[T]](config Config[P]) *Store[T, P] {
	s := &Store[T, P]{config: config, ahead: map[string]P{}, gone: map[string]types.UID{}}
	s.health.kind = reflect.TypeFor[T]().String()
	indexers := cache.Indexers{}
	for name, value := range config.Indexes {
		indexers[string(name)] = func(o any) ([]string, error) {
			var values []string
			bulkhead.Do(func() {
				if v := value(o.(P)); v != "" {
					values = []string{v}
				}
			})
			return values, nil
		}
	}
	options := func(o metav1.ListOptions) *client.ListOptions {
		if config.Name != "" {
			o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, config.Name).String()
		}
		return &client.ListOptions{Namespace: config.Namespace, Raw: &o, Limit: o.Limit, Continue: o.Continue}
	}
	newList := func() client.ObjectList { return config.List.DeepCopyObject().(client.ObjectList) }
	s.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			return list, s.health.call(ctx, func() error { return config.Client.List(ctx, list, options(o)) })
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			var w watch.Interface
			err := s.health.call(ctx, func() (err error) {
				w, err = config.Client.Watch(ctx, newList(), options(o))
				return err
			})
			if err != nil {
				return nil, err
			}
			return s.health.follow(ctx, w), nil
		},
	}, P(new(T)), 0, indexers)
	_ = s.informer.SetTransform(func(o any) (any, error) { // fails only once running
		if object, ok := o.(P); ok {
			s.trim(object)
		}
		return o, nil
	})
	return s
}

func (s *Store[T, P]) trim(o P) {
	o.SetManagedFields(nil)
	if s.config.Trim != nil {
		s.config.Trim(o)
	}
}

// Start watches until ctx ends, and returns once the first listing is in.
// onChange gets the object before and after each change; one may be nil.
func (s *Store[T, P]) Start(ctx context.Context, onChange func(before, after P)) error {
	if m, ok := s.config.Client.(*Monitor); ok {
		m.add(P(new(T)), &s.health)
	}
	tell := func(before, after P) { bulkhead.Do(func() { onChange(before, after) }) }
	handler, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { s.observe(o.(P), false); tell(nil, o.(P)) },
		UpdateFunc: func(before, o any) { s.observe(o.(P), false); tell(before.(P), o.(P)) },
		DeleteFunc: func(o any) {
			if missed, ok := o.(cache.DeletedFinalStateUnknown); ok {
				o = missed.Obj
			}
			s.observe(o.(P), true)
			tell(o.(P), nil)
		},
	})
	if err != nil {
		return err
	}
	go s.informer.RunWithContext(ctx)
	if !cache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
		return fmt.Errorf("list %T: %w", new(T), context.Cause(ctx))
	}
	// No event tells of an object that was read before the listing, and was gone by then.
	for _, o := range s.All() {
		if s.Watched(o.GetName()) != nil {
			continue
		}
		err := wait.PollUntilContextCancel(ctx, firstPause, true, func(ctx context.Context) (bool, error) {
			_, err := s.Read(ctx, o.GetName())
			return err == nil, nil
		})
		if err != nil {
			return err
		}
		tell(o, s.Get(o.GetName()))
	}
	return nil
}

// Both turns a func of one object into one for Start, which gets it before and after a change.
func Both[T any](onChange func(*T)) func(before, after *T) {
	return func(before, after *T) {
		for _, o := range []*T{before, after} {
			if o != nil {
				onChange(o)
			}
		}
	}
}

func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return b == "" || err == nil && order > 0
}

func (s *Store[T, P]) observe(o P, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if newer(o.GetResourceVersion(), s.seen) {
		s.seen = o.GetResourceVersion()
	}
	maps.DeleteFunc(s.ahead, func(name string, a P) bool {
		return !newer(a.GetResourceVersion(), s.seen) || deleted && a.GetUID() == o.GetUID()
	})
	if deleted && s.gone[o.GetName()] == o.GetUID() {
		delete(s.gone, o.GetName())
	}
}

func (s *Store[T, P]) remember(o P) {
	s.trim(o)
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.seen
	if a := s.ahead[o.GetName()]; a != nil {
		known = a.GetResourceVersion()
	}
	if newer(o.GetResourceVersion(), known) {
		s.ahead[o.GetName()] = o
	}
}

// forget hides an object that is gone until the watch says so too.
func (s *Store[T, P]) forget(o P) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.ahead[o.GetName()]; a != nil && a.GetUID() == o.GetUID() {
		delete(s.ahead, o.GetName())
	}
	if w := s.Watched(o.GetName()); w != nil && w.GetUID() == o.GetUID() {
		s.gone[o.GetName()] = o.GetUID()
	}
}

// Watched is Get, but only from the watch: all that came before it is known too.
func (s *Store[T, P]) Watched(name string) P {
	o, _, _ := s.informer.GetStore().GetByKey(cache.NewObjectName(s.config.Namespace, name).String()) // an in-memory store has no errors
	object, _ := o.(P)
	return object
}

// Get returns the named object, or nil.
func (s *Store[T, P]) Get(name string) P {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.newest(name, s.Watched(name))
}

func (s *Store[T, P]) newest(name string, watched P) P {
	if a := s.ahead[name]; a != nil && (watched == nil || newer(a.GetResourceVersion(), watched.GetResourceVersion())) {
		return a
	}
	if watched == nil || s.gone[name] == watched.GetUID() {
		return nil
	}
	return watched
}

// All returns every object, in no order.
func (s *Store[T, P]) All() []P {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.merge(s.informer.GetStore().List(), func(P) bool { return true })
}

// Each does some work for every object, so that none holds up another. Work that
// is slow goes on after the call, which then fails: ctx must outlast it.
func (s *Store[T, P]) Each(ctx context.Context, work func(context.Context, P) error) error {
	jobs := map[string]func(context.Context) error{}
	for _, o := range s.All() {
		jobs[reflect.TypeFor[T]().Name()+" "+o.GetName()] = func(ctx context.Context) error { return work(ctx, o) }
	}
	return s.jobs.RunAll(ctx, jobs)
}

// Values lists those that the watched objects have in an index.
func (s *Store[T, P]) Values(index Index) []string {
	return s.informer.GetIndexer().ListIndexFuncValues(string(index))
}

// Find returns the objects with the given value in an index, by name.
func (s *Store[T, P]) Find(index Index, value string) []P {
	s.mu.RLock()
	defer s.mu.RUnlock()
	watched, _ := s.informer.GetIndexer().ByIndex(string(index), value) // fails only for an unknown index
	found := s.merge(watched, func(o P) bool { return value != "" && s.config.Indexes[index](o) == value })
	slices.SortFunc(found, func(a, b P) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}

func (s *Store[T, P]) merge(watched []any, keep func(P) bool) []P {
	var out []P
	for _, w := range watched {
		o := w.(P)
		if s.ahead[o.GetName()] == nil && s.gone[o.GetName()] != o.GetUID() {
			out = append(out, o)
		}
	}
	for name := range s.ahead {
		if o := s.newest(name, s.Watched(name)); o != nil && keep(o) {
			out = append(out, o)
		}
	}
	return out
}

// Absent says that an error means "there is no such object", also because its
// CRD is gone.
func Absent(err error) bool {
	return err != nil && (client.IgnoreNotFound(err) == nil || meta.IsNoMatchError(err))
}
