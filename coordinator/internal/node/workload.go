package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const (
	probeTimeout = 5 * time.Second
	listTimeout  = time.Minute
)

// Cluster API keeps a cluster's kubeconfig in a Secret that is named after it.
const KubeconfigSuffix, KubeconfigKey = "-kubeconfig", "value"

// ErrNotProbed is a workload cluster's error until it has been tried.
var ErrNotProbed = errors.New("it has not been tried yet")

// Reach is how a workload cluster's API server stands. It is zero for a cluster
// that has no kubeconfig, and so no API server.
type Reach struct {
	// Nodes is nil until the first listing. While Err is set it is stale.
	Nodes *Cluster
	Err   error
	// Since is when Err was first set.
	Since time.Time
}

// Retention is what becomes of a kubeconfig whose Secret is gone.
type Retention uint8

// The retentions.
const (
	Forget Retention = iota
	// Remember is for a Cluster whose deletion may be about to show.
	Remember
	Use
)

// WorkloadConfig is what Workloads need.
type WorkloadConfig struct {
	Strip         []string
	ProbeInterval time.Duration
	// Throttle, if set, is shared by all the clusters.
	Throttle *Throttle
	// Kubeconfig returns a cluster's, or nil.
	Kubeconfig func(cluster string) []byte
	// WithoutKubeconfig says what becomes of the last one that a cluster had.
	WithoutKubeconfig func(cluster string) Retention
	OnNode            func(*corev1.Node)
	OnReach           func(cluster string)
}

// Workloads follows the Nodes of other clusters, each from when it is first
// asked for until its kubeconfig goes.
type Workloads struct {
	ctx    context.Context
	config WorkloadConfig

	mu       sync.Mutex
	clusters map[string]*workload
	// last has each cluster's latest kubeconfig.
	last map[string][]byte
}

type workload struct {
	kubeconfig []byte
	stop       context.CancelFunc
	reach      Reach
}

// NewWorkloads returns Workloads that watch until ctx ends.
func NewWorkloads(ctx context.Context, config WorkloadConfig) *Workloads {
	return &Workloads{ctx: ctx, config: config, clusters: map[string]*workload{}, last: map[string][]byte{}}
}

// Get returns at once with what is known of a cluster.
func (w *Workloads) Get(name string) Reach {
	w.mu.Lock()
	defer w.mu.Unlock()
	kubeconfig, c := w.kubeconfig(name), w.clusters[name]
	if c != nil && bytes.Equal(c.kubeconfig, kubeconfig) {
		return c.reach
	}
	var known *Cluster // a new kubeconfig does not make its Nodes unknown
	if c != nil {
		known = c.reach.Nodes
		c.stop()
		delete(w.clusters, name)
	}
	if len(kubeconfig) == 0 {
		return Reach{}
	}
	ctx, stop := context.WithCancel(w.ctx)
	c = &workload{kubeconfig: kubeconfig, stop: stop, reach: Reach{Nodes: known, Err: ErrNotProbed, Since: time.Now()}}
	w.clusters[name] = c
	go w.follow(ctx, name, c)
	return c.reach
}

func (w *Workloads) kubeconfig(name string) []byte {
	if stored := w.config.Kubeconfig(name); len(stored) > 0 {
		w.last[name] = stored
		return stored
	}
	switch w.config.WithoutKubeconfig(name) {
	case Use:
		return w.last[name]
	case Forget:
		delete(w.last, name)
	}
	return nil
}

// Refresh is Get, but starts following no cluster that was never asked for.
func (w *Workloads) Refresh(name string) {
	w.mu.Lock()
	_, known := w.last[name]
	w.mu.Unlock()
	if known {
		w.Get(name)
	}
}

// Names lists the clusters that are followed.
func (w *Workloads) Names() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.clusters))
}

func (w *Workloads) follow(ctx context.Context, name string, c *workload) {
	var nodes *Cluster
	for {
		var err error
		if nodes == nil {
			nodes, err = w.connect(ctx, c.kubeconfig)
		} else {
			err = nodes.Probe(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		w.mu.Lock()
		flipped := (err == nil) != (c.reach.Err == nil) || errors.Is(c.reach.Err, ErrNotProbed)
		if flipped { // the first cause stays, so that conditions do not change at each try
			c.reach = Reach{Nodes: cmp.Or(nodes, c.reach.Nodes), Err: err, Since: time.Now()}
		}
		w.mu.Unlock()
		if flipped {
			w.config.OnReach(name)
		}
		pause := w.config.ProbeInterval
		if err != nil {
			pause = min(pause, time.Second) // a new control plane's Node is waiting for its providerID
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// connect returns a Cluster only once its Nodes are listed.
func (w *Workloads) connect(ctx context.Context, kubeconfig []byte) (*Cluster, error) {
	config, err := restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kube, err := client.NewWithWatch(config, client.Options{})
	if err != nil {
		return nil, err
	}
	if w.config.Throttle != nil {
		kube = w.config.Throttle.wrap(kube)
	}
	nodes := NewCluster(kube, clientset, w.config.Strip)
	if err := nodes.Probe(ctx); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancelCause(ctx)
	defer time.AfterFunc(listTimeout, func() { stop(errors.New("no answer in time")) }).Stop()
	if err := nodes.Start(watching, store.Both(w.config.OnNode)); err != nil {
		return nil, err
	}
	return nodes, nil
}

// Connect returns a client for one command.
func Connect(kubeconfig []byte) (client.Client, error) {
	config, err := restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = listTimeout
	return client.New(config, client.Options{})
}

// restConfig takes only a kubeconfig that stands alone. Any other would let
// whoever can write a Secret run programs, or read files, as the coordinator.
func restConfig(kubeconfig []byte) (*rest.Config, error) {
	parsed, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("its kubeconfig cannot be parsed") // the cause may quote a key
	}
	for _, cluster := range parsed.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("its kubeconfig names a program or a file; put the CA itself in it, as certificate-authority-data")
		}
	}
	for _, user := range parsed.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientKey+user.ClientCertificate != "" {
			return nil, errors.New("its kubeconfig names a program or a file; put the credentials themselves in it")
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*parsed, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("its kubeconfig is not usable: %w", err)
	}
	config.QPS, config.UserAgent = -1, "hostlease-coordinator"
	return config, nil
}
