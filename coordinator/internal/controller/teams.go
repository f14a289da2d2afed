package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/kube"
)

var (
	hostResource    = v1alpha1.GroupVersion.WithResource("hosts")
	machineResource = infra.GroupVersion.WithResource("hostleasemachines")
	clusterResource = infra.GroupVersion.WithResource("hostleaseclusters")

	watchedElsewhere = []schema.GroupVersionResource{hostResource, machineResource, clusterResource}
)

const byOurStamp = "ours"

// teams starts and stops following the other namespaces.
type teams struct {
	wakeable
	// elsewhere has the metadata of some kinds in all other namespaces, if the coordinator may list that.
	elsewhere atomic.Pointer[map[schema.GroupVersionResource]cache.Indexer]
	// elections says in which namespaces another coordinator has led. Only syncTeams uses it.
	elections map[string]election

	mu      sync.RWMutex
	running map[string]team
}

type election struct {
	held bool
	seen time.Time
}

type team struct {
	*namespace
	stop    context.CancelFunc
	started chan struct{}
}

// namespacesWith lists those in an index of a kind.
func (t *teams) namespacesWith(resource schema.GroupVersionResource, index string) []string {
	if all := t.elsewhere.Load(); all != nil {
		return (*all)[resource].ListIndexFuncValues(index)
	}
	return nil
}

// hasHosts says that the namespace has a coordinator of its own.
func (t *teams) hasHosts(namespace string) bool {
	return slices.Contains(t.namespacesWith(hostResource, cache.NamespaceIndex), namespace)
}

// follows says that the namespace is listed, or is about to be.
func (t *teams) follows(namespace string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, running := t.running[namespace]
	return running
}

// namespace returns nil for one that is not followed, or not listed yet.
func (c *Controller) namespace(name string) *namespace {
	if name == c.config.Namespace {
		return c.own
	}
	c.teams.mu.RLock()
	defer c.teams.mu.RUnlock()
	if t, running := c.teams.running[name]; running && t.listed.Load() {
		return t.namespace
	}
	return nil
}

// namespaces returns those that are listed, the coordinator's own first.
func (c *Controller) namespaces() []*namespace {
	c.teams.mu.RLock()
	defer c.teams.mu.RUnlock()
	all := append(make([]*namespace, 0, 1+len(c.teams.running)), c.own)
	for _, t := range c.teams.running {
		if t.listed.Load() {
			all = append(all, t.namespace)
		}
	}
	return all
}

// watchTeams returns once the teams that there are now are listed, or have had their time.
func (c *Controller) watchTeams(ctx context.Context) error {
	err := errors.Join(whenAllowed(ctx, "HostGrants", c.probeGrants, c.watchGrants), whenAllowed(ctx, "other namespaces", c.probeElsewhere, c.watchElsewhere))
	if err != nil {
		return err
	}
	c.applyGrants()
	if err := c.syncTeams(ctx); err != nil {
		return err
	}
	c.teams.mu.RLock()
	first, deadline := slices.Collect(maps.Values(c.teams.running)), time.After(watchPatience)
	c.teams.mu.RUnlock()
	go c.runRounds(ctx, c.teams.wakeable, "follow the teams' namespaces", func(ctx context.Context) error { c.applyGrants(); return c.syncTeams(ctx) })
	for _, t := range first {
		select {
		case <-t.started:
		case <-deadline:
			return nil
		}
	}
	return nil
}

func (c *Controller) otherNamespaces() string {
	return fields.OneTermNotEqualSelector("metadata.namespace", c.config.Namespace).String()
}

func (c *Controller) probeElsewhere(ctx context.Context) error {
	for _, resource := range watchedElsewhere {
		if _, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{FieldSelector: c.otherNamespaces(), Limit: 1}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controller) watchElsewhere(ctx context.Context) error {
	ourStamp := func(o any) ([]string, error) {
		if m := o.(metav1.Object); m.GetAnnotations()[v1alpha1.HostNamespaceAnnotation] == c.config.Namespace {
			return []string{m.GetNamespace()}, nil
		}
		return nil, nil
	}
	narrow := func(o *metav1.ListOptions) { o.FieldSelector = c.otherNamespaces() }
	indexers := map[schema.GroupVersionResource]cache.Indexer{}
	for _, resource := range watchedElsewhere {
		indexes := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, byOurStamp: ourStamp}
		informer := metadatainformer.NewFilteredMetadataInformer(c.metadata, resource, metav1.NamespaceAll, 0, indexes, narrow).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { c.teams.wake() }, DeleteFunc: func(any) { c.teams.wake() }})
		if err := errors.Join(err, informer.SetTransform(keepStamp)); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return ctx.Err()
		}
		indexers[resource] = informer.GetIndexer()
	}
	c.teams.elsewhere.Store(&indexers)
	c.teams.wake()
	c.fleetChanged()
	return nil
}

func keepStamp(o any) (any, error) {
	if m, ok := o.(*metav1.PartialObjectMetadata); ok {
		m.Labels, m.OwnerReferences, m.ManagedFields = nil, nil, nil
		maps.DeleteFunc(m.Annotations, func(key, _ string) bool { return key != v1alpha1.HostNamespaceAnnotation })
	}
	return o, nil
}

// wantedTeams are those with a grant or with something of ours, and those that are to be told that they lack a grant.
func (c *Controller) wantedTeams(ctx context.Context) (sets.Set[string], error) {
	t := &c.teams
	if t.elsewhere.Load() == nil { // it could not tell which have a coordinator of their own
		return nil, nil
	}
	wanted := sets.KeySet(c.loop.Grants()).Insert(t.namespacesWith(machineResource, byOurStamp)...).Insert(c.hosts.Values(byTenant)...)
	asking := sets.New(t.namespacesWith(machineResource, cache.NamespaceIndex)...).Insert(t.namespacesWith(clusterResource, cache.NamespaceIndex)...)
	maps.DeleteFunc(t.elections, func(name string, e election) bool {
		return !asking.Has(name) || !e.held && time.Since(e.seen) > discoveryInterval
	})
	var errs error
	for name := range asking.Difference(wanted).Delete(t.namespacesWith(hostResource, cache.NamespaceIndex)...) {
		if _, known := t.elections[name]; !known {
			_, err := c.clientset.CoordinationV1().Leases(name).Get(ctx, kube.ElectionLease, metav1.GetOptions{})
			if client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
				errs = errors.Join(errs, err)
				continue
			}
			t.elections[name] = election{err == nil, time.Now()}
		}
		if !t.elections[name].held {
			wanted.Insert(name)
		}
	}
	maps.DeleteFunc(wanted, func(name string, _ sets.Empty) bool {
		return name == c.config.Namespace || len(validation.IsDNS1123Label(name)) > 0
	})
	return wanted, errs
}

func (c *Controller) syncTeams(ctx context.Context) error {
	wanted, err := c.wantedTeams(ctx)
	c.teams.mu.Lock()
	defer c.teams.mu.Unlock()
	for name, t := range c.teams.running {
		if !wanted.Has(name) {
			t.stop()
			delete(c.teams.running, name)
			t.wakeStored()
		}
	}
	for name := range wanted.Difference(sets.KeySet(c.teams.running)) {
		ctx, stop := context.WithCancel(ctx)
		t := team{c.newNamespace(name), stop, make(chan struct{})}
		t.workloads, c.teams.running[name] = t.newWorkloads(ctx), t
		go func() {
			defer close(t.started)
			if err := t.start(ctx); err != nil && ctx.Err() == nil {
				processIO{c}.Complain(ctx, "follow namespace "+name, err)
				c.dropTeam(t)
			}
		}()
	}
	return err
}

// dropTeam has a team that could not start tried anew.
func (c *Controller) dropTeam(t team) {
	t.stop()
	c.teams.mu.Lock()
	defer c.teams.mu.Unlock()
	if c.teams.running[t.name].namespace == t.namespace {
		delete(c.teams.running, t.name)
	}
	time.AfterFunc(slowestRetry, c.teams.wake)
}
