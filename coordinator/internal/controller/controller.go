// Package controller runs package reconcile against Kubernetes and etcd: it has the
// watches, the workers and the real side of the loop's I/O.
package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/kube"
	"github.com/hostlease/hostlease/coordinator/internal/logs"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

const (
	// passTimeout frees a worker from an API server that never answers.
	passTimeout = time.Minute
	// watchPatience outlasts an API server's restart: agents lose their way to a
	// coordinator that is not ready.
	watchPatience = 30 * time.Second
)

// Config is what a Controller needs.
type Config struct {
	reconcile.Config
	REST *rest.Config
	Etcd *clientv3.Client
	// Keeper is nil without a gate. OnHost, if set, hears of each change to a Host.
	Keeper *pki.Keeper
	OnHost func(name string)
	// GateServices name the Services that lead to the gate. They need a Keeper.
	GateServices []string
	// LeadsAlone says that no other coordinator leads while this one does.
	LeadsAlone bool

	StripNodeFinalizers []string
}

// Controller serves the Hosts of one namespace, and Machines in any.
type Controller struct {
	config    Config
	client    *store.Monitor
	clientset kubernetes.Interface
	metadata  metadata.Interface
	events    record.EventRecorder
	metrics   *metrics

	hosts  *store.Store[v1alpha1.Host, *v1alpha1.Host]
	grants *grantStore
	// grantVersions tell whether the grants have changed.
	grantVersions map[string]string
	own           *namespace
	teams         teams
	nodes         *node.Cluster
	mirror        *lease.Mirror
	discovery     *discovery
	logs          *logs.Collector

	loop             *reconcile.Loop
	queue            workqueue.TypedRateLimitingInterface[binding.Key]
	scheduler        wakeable
	publisher, usage *backlog
	// gathering is set while fleetChanged waits for more news.
	gathering atomic.Bool
	// writeSlots bounds the writes that run beside the workers.
	writeSlots      chan struct{}
	nodeSubscribers node.Subscribers
	drains          *node.Drains
	// leading is for drains, which outlast the pass that starts them.
	leading context.Context

	heardEtcd     chan struct{}
	heardEtcdOnce sync.Once
	synced        chan struct{}
}

// New returns a Controller. It makes no request.
func New(config Config) (*Controller, error) {
	plain, err := kube.NewClient(config.REST)
	if err != nil {
		return nil, err
	}
	watched := &store.Monitor{WithWatch: plain, GracePeriod: min(watchPatience, config.LostHostTimeout)}
	clientset, err := kubernetes.NewForConfig(config.REST)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config.REST)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		config: config, client: watched, clientset: clientset, metadata: metadataClient,
		hosts:     newHostStore(watched, config.Namespace),
		grants:    newGrantStore(plain, config.Namespace),
		discovery: newDiscovery(watched, config.Namespace, config.GateServices),
		nodes:     node.NewCluster(watched, clientset, config.StripNodeFinalizers),
		scheduler: newWakeable(), publisher: newBacklog(), usage: newBacklog(), writeSlots: make(chan struct{}, reconcile.Workers),
		heardEtcd: make(chan struct{}), synced: make(chan struct{}),
	}
	c.queue = c.newQueue()
	c.teams.wakeable, c.teams.running, c.teams.elections = newWakeable(), map[string]team{}, map[string]election{}
	c.own, c.drains = c.newNamespace(config.Namespace), node.NewDrains(c.queue.Add)
	c.mirror = lease.NewMirror(config.Etcd, lease.MirrorConfig{
		ProbeInterval: min(5*time.Second, config.LostHostTimeout/4),
		OnChange:      func(host string) { c.loop.AgentChanged(host); c.logs.AgentChanged(host) },
		OnHealth:      c.etcdChanged,
	})
	c.logs = logs.NewCollector(config.Namespace, plain, c.hosts, c.mirror, func() binding.Grants { return c.loop.Grants() })
	c.loop = reconcile.New(config.Config, reconcile.IO{
		Hosts: hostsIO{c.hosts}, Machines: machinesIO{c}, Clusters: clustersIO{c}, Drains: drainsIO{c.drains, c}, Remediations: remediationsIO{c},
		Agents: c.mirror, Entries: entriesIO{c.mirror, c.own.secrets}, Gate: gateIO{c}, Queue: c.queue, Process: processIO{c},
	})
	c.metrics = newMetrics(c)
	return c, nil
}

// Ready says why the Controller cannot serve, or returns nil.
func (c *Controller) Ready() error {
	if err := c.client.Err(c.optionalKinds()); err != nil {
		return err
	}
	select {
	case <-c.synced:
		if c.config.Keeper != nil && !c.config.Keeper.Ran() {
			return errors.New("the gate's addresses have not been stored yet")
		}
		return c.mirror.Err()
	default:
		return errors.New("the API server has not been listed yet")
	}
}

// optionalKinds are those without which Machines are served all the same.
func (c *Controller) optionalKinds() (kinds []schema.GroupKind) {
	for _, w := range c.own.watches() {
		if w.Optional {
			kinds = append(kinds, w.Kinds...)
		}
	}
	return kinds
}

// Synced is closed when Watch has succeeded.
func (c *Controller) Synced() <-chan struct{} { return c.synced }
