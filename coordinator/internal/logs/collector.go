package logs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/bulkhead"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

const (
	workers     = 16
	passTimeout = 30 * time.Second
	// gatherTime is how long a pass asks for further output before it stores what it has.
	gatherTime     = 2 * time.Second
	followInterval = 600 * time.Millisecond
	// A host gets few passes on its own word, so that none can keep the API server busy.
	unaskedEvery, unaskedBurst = 10 * time.Second, 30
)

// Collector moves logs from agents to Secrets. It has workers of its own, so that no Machine waits for it.
type Collector struct {
	// fleet is the Hosts' namespace.
	fleet  string
	client client.Client
	hosts  *store.Store[v1alpha1.Host, *v1alpha1.Host]
	mirror *lease.Mirror
	grants func() binding.Grants

	requests workqueue.TypedRateLimitingInterface[client.ObjectKey]
	due      workqueue.TypedRateLimitingInterface[string]

	mu     sync.Mutex
	demand map[string]*demand
}

// demand is who wants one host's logs.
type demand struct {
	waiting     map[client.ObjectKey]*corev1.Secret
	followUntil time.Time
	unasked     *rate.Limiter
}

// NewCollector returns one that gathers work until it runs.
func NewCollector(fleet string, c client.Client, hosts *store.Store[v1alpha1.Host, *v1alpha1.Host], mirror *lease.Mirror, grants func() binding.Grants) *Collector {
	return &Collector{
		fleet: fleet, client: c, hosts: hosts, mirror: mirror, grants: grants,
		requests: newQueue[client.ObjectKey](), due: newQueue[string](), demand: map[string]*demand{},
	}
}

func newQueue[K comparable]() workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](200*time.Millisecond, 5*time.Minute))
}

// RequestChanged is for those in a namespace that the coordinator serves.
func (c *Collector) RequestChanged(key client.ObjectKey) { c.requests.Add(key) }

// AgentChanged is for each change to a host's records.
func (c *Collector) AgentChanged(host string) {
	if c.unstored(host) != "" {
		c.due.Add(host)
	}
}

func (c *Collector) unstored(host string) lease.StepID {
	if r := c.mirror.Agent(host).Report; r != nil && r.Logs != nil {
		return r.Logs.Unstored
	}
	return ""
}

// Run works until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { work(ctx, c.requests, c.takeRequest) })
	for range workers {
		running.Go(func() { work(ctx, c.due, c.serve) })
	}
	<-ctx.Done()
	c.requests.ShutDown()
	c.due.ShutDown()
	running.Wait()
}

func work[K comparable](ctx context.Context, queue workqueue.TypedRateLimitingInterface[K], do func(context.Context, K) error) {
	for {
		key, shutdown := queue.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		if err := bulkhead.Run(func() error { return do(bounded, key) }); err == nil {
			queue.Forget(key)
		} else if ctx.Err() == nil {
			slog.Warn("cannot collect logs; will try again", "for", key, "error", err)
			queue.AddRateLimited(key)
		}
		cancel()
		queue.Done(key)
	}
}

func (c *Collector) withDemand(host string, change func(*demand)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.demand[host] == nil {
		c.demand[host] = &demand{waiting: map[client.ObjectKey]*corev1.Secret{}, unasked: rate.NewLimiter(rate.Every(unaskedEvery), unaskedBurst)}
	}
	change(c.demand[host])
}

func (c *Collector) takeRequest(ctx context.Context, key client.ObjectKey) error {
	s := &corev1.Secret{}
	if err := c.client.Get(ctx, key, s); err != nil {
		return client.IgnoreNotFound(err)
	}
	r, ok := readRequest(s)
	if !ok || r.Answer != nil || r.Fleet != "" && r.Fleet != c.fleet {
		return nil
	}
	// A team is not told whether another's Host exists.
	if h := c.hosts.Get(r.Host); h == nil || key.Namespace != h.Namespace && key.Namespace != servedTenant(h, c.grants()) {
		return c.answer(ctx, s, Answer{Problem: "the host's present or last Machine is not in namespace " + key.Namespace, Lasting: true})
	}
	c.withDemand(r.Host, func(d *demand) {
		if d.waiting[key] = s; r.Follow {
			d.followUntil = time.Now().Add(2 * RenewEvery)
		}
	})
	c.due.Add(r.Host)
	return nil
}

func (c *Collector) answer(ctx context.Context, s *corev1.Secret, a Answer) error {
	r, _ := readRequest(s)
	next := s.DeepCopy()
	r.Answer = &a
	next.Data = r.data()
	err := c.client.Patch(ctx, next, client.MergeFromWithOptions(s, client.MergeFromWithOptimisticLock{}))
	return client.IgnoreNotFound(err)
}

// serve is one pass for a host.
func (c *Collector) serve(ctx context.Context, host string) error {
	var waiting map[client.ObjectKey]*corev1.Secret
	var followed, allowed bool
	unstored := c.unstored(host)
	c.withDemand(host, func(d *demand) {
		waiting, d.waiting = d.waiting, map[client.ObjectKey]*corev1.Secret{}
		followed = time.Now().Before(d.followUntil)
		allowed = followed || len(waiting) > 0 || unstored != "" && d.unasked.Allow()
	})
	h := c.hosts.Get(host)
	if h == nil || !allowed {
		if h != nil && unstored != "" {
			c.due.AddAfter(host, unaskedEvery)
		}
		return nil
	}
	var a Answer
	var running bool
	var err error
	switch r := c.mirror.Agent(host).Report; {
	case r == nil:
		a.Problem, running = "the host's agent is not connected", true
	case r.Logs == nil:
		a = Answer{Problem: "the host's agent is of an earlier release, which sends no logs. Upgrade it; it then finds those of a present Machine", Lasting: true}
	default:
		if running, err = c.collect(ctx, h, r, unstored); err != nil {
			a.Problem = binding.Quote(err.Error())
		}
	}
	for _, s := range waiting {
		err = errors.Join(err, c.answer(ctx, s, a))
	}
	if followed && running {
		c.due.AddAfter(host, followInterval)
	}
	return err
}

// collect stores what the agent has for the Host's tenant. It says whether there may soon be more.
func (c *Collector) collect(ctx context.Context, h *v1alpha1.Host, r *lease.Report, unstored lease.StepID) (running bool, _ error) {
	namespace, q := queryFor(h, r, c.grants())
	s, err := readShelf(ctx, c.client, namespace, h.Name)
	if err != nil {
		return false, err
	}
	var news []lease.Log
	incomplete := true
	for until := time.Now().Add(gatherTime); incomplete && (news == nil || time.Now().Before(until)); {
		q.Have = s.positions()
		if news, err = c.mirror.Logs(ctx, h.Name, q); err == nil {
			news, err = s.take(news)
		}
		if err != nil {
			return false, err
		}
		incomplete = slices.ContainsFunc(news, func(l lease.Log) bool { return l.Incomplete })
	}
	if len(news) > 0 {
		err = c.noteNamespace(ctx, h, namespace)
	}
	for _, log := range news {
		err = errors.Join(err, s.of(log).save(ctx, c.client, h))
	}
	if errors.Is(err, errNamespaceDeleted) { // nobody is left to read it, so the agent need not wait
		err, incomplete = nil, false
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("store the logs in namespace %s: %w", namespace, err)
	case unstored != "" && incomplete:
		c.due.Add(h.Name)
	case unstored != "":
		q.Have, q.Stored = s.positions(), unstored
		_, err = c.mirror.Logs(ctx, h.Name, q)
	}
	unstarted := q.Binding != "" && (len(news) == 0 || news[len(news)-1].Binding != q.Binding)
	return unstarted || incomplete || len(news) > 0 && news[len(news)-1].Running != "", err
}

// servedTenant is where the Host's logs may be written. A free Host has its last
// tenant from its agent, so that counts only while a grant gives it this Host.
func servedTenant(h *v1alpha1.Host, grants binding.Grants) string {
	if tenant := TenantOf(h); h.Spec.Binding != nil || grants.Offered(tenant, h) {
		return tenant
	}
	return h.Namespace
}

func queryFor(h *v1alpha1.Host, r *lease.Report, grants binding.Grants) (namespace string, q lease.LogQuery) {
	namespace = servedTenant(h, grants)
	if b := h.Spec.Binding; b != nil {
		q.Binding = lease.BindingID(b.ID)
	} else if r.Binding == "" && (r.State == lease.Deprovisioning || r.State == lease.CleaningFailed) {
		namespace = h.Namespace // an operator cleans a free host
	}
	if namespace != h.Namespace {
		q.Tenant.Namespace = namespace
	}
	return namespace, q
}

// noteNamespace lets an operator find a team's log once the host has gone to another.
func (c *Collector) noteNamespace(ctx context.Context, h *v1alpha1.Host, namespace string) error {
	teams := strings.Fields(h.Annotations[teamsAnnotation])
	if namespace == h.Namespace || binding.Paused(h) || len(teams) > 0 && teams[0] == namespace {
		return nil
	}
	teams = slices.Insert(teams, 0, namespace)
	return c.hosts.Annotate(ctx, h, map[string]string{teamsAnnotation: strings.Join(teams[:min(len(teams), lease.KeptLogs)], " ")})
}
