// Package cluster runs a Kubernetes control plane with the Machine APIs on
// loopback. Every part is upstream's own program.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/go-logr/logr"
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/lenient"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

// Cluster is a running control plane. Many labs can share one.
type Cluster struct {
	Dir        string        // logs and data; every process under it ends with the cluster
	Kubeconfig string        // an administrator's
	Config     *rest.Config  // the same identity
	Client     client.Client // reads from the API server, never from Cache
	Cache      cache.Cache   // shared watches
	Address    netip.Addr    // where other hosts reach it; set only by StartForKubeadm

	apis        []MachineAPI
	complete    bool           // from StartComplete
	audited     bool           // from StartAudited
	released    bool           // from StartReleased
	guard       *process.Guard // nil for a cluster from StartAnother
	stopCache   context.CancelFunc
	controllers []*process.Process
	restarted   atomic.Bool
}

// MachineAPI is an API through which a cluster asks for Machines.
type MachineAPI string

// The Machine APIs.
const (
	OpenShift  MachineAPI = "OpenShift"
	ClusterAPI MachineAPI = "ClusterAPI" // needs a network namespace, as from package isolate
	// ClusterAPIKinds is Cluster API's CRDs alone, for a caller that plays its controllers.
	ClusterAPIKinds MachineAPI = "ClusterAPIKinds"
)

// Fetch downloads and builds all that a cluster with every Machine API needs.
func Fetch(ctx context.Context) error {
	for _, tool := range []tools.Tool{
		tools.Etcd, tools.APIServer, tools.ControllerManager, tools.Scheduler, tools.Kubectl,
		tools.MachineSet, tools.NodeLink, tools.MachineHealthCheck,
		tools.ClusterAPICore, tools.KubeadmBootstrap, tools.KubeadmControlPlane, tools.Clusterctl,
	} {
		if _, err := tool.Path(ctx); err != nil {
			return err
		}
	}
	if _, err := machineAPICRDs(); err != nil {
		return err
	}
	_, err := tools.ClusterAPISource()
	return err
}

// Start brings a cluster up in a new temporary folder. Call it once per process.
func Start(ctx context.Context, apis ...MachineAPI) (*Cluster, error) {
	return (&Cluster{apis: apis}).startFirst(ctx)
}

func (c *Cluster) startFirst(ctx context.Context) (*Cluster, error) {
	ctrllog.SetLogger(logr.Discard())
	reaper, err := tools.Reaper.Path()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hostlease-lab-")
	if err != nil {
		return nil, err
	}
	guard, err := process.StartGuard(reaper, dir)
	if err != nil {
		return nil, err
	}
	c.Dir, c.guard = dir, guard
	return c.start(ctx)
}

// StartAnother brings up a cluster that shares nothing with c, in a folder
// below c's. With no Machine API it has no CRDs at all, like a workload cluster.
func (c *Cluster) StartAnother(ctx context.Context, apis ...MachineAPI) (*Cluster, error) {
	dir, err := os.MkdirTemp(c.Dir, "cluster-")
	if err != nil {
		return nil, err
	}
	return (&Cluster{Dir: dir, apis: apis}).start(ctx)
}

func (c *Cluster) start(ctx context.Context) (*Cluster, error) {
	c.Kubeconfig, c.stopCache = filepath.Join(c.Dir, "kubeconfig"), func() {}
	steps := []func(context.Context) error{c.startAPIServer, c.connect}
	if c.Serves(OpenShift) {
		steps = append(steps, c.startMachineAPI)
	}
	if c.Serves(ClusterAPI) || c.Serves(ClusterAPIKinds) {
		steps = append(steps, c.installClusterAPICRDs)
	}
	if c.Serves(ClusterAPI) {
		steps = append(steps, c.startClusterAPI)
	}
	// Last, since the garbage collector is slow to notice a new CRD.
	for _, step := range append(steps, c.startControllerManager) {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the cluster: %w; its logs are in %s", err, c.Dir), c.Stop())
		}
	}
	return c, nil
}

// Serves reports whether the cluster was started with the Machine API.
func (c *Cluster) Serves(api MachineAPI) bool { return slices.Contains(c.apis, api) }

func (c *Cluster) connect(ctx context.Context) error {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, machinev1.Install, configv1.Install,
		clusterv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme, v1alpha1.AddToScheme, infrav1.AddToScheme)
	err := kinds.AddToScheme(scheme)
	if err != nil {
		return err
	}
	config := lenient.Config(c.Config, scheme) // or one test's odd object would stop the watches of all
	if c.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Cache, err = cache.New(config, cache.Options{Scheme: scheme}); err != nil {
		return err
	}
	ctx, c.stopCache = context.WithCancel(context.WithoutCancel(ctx))
	go c.Cache.Start(ctx) //nolint:errcheck // it fails only when started twice
	return nil
}

// Stop ends every process of the cluster and of its labs. It leaves Dir.
func (c *Cluster) Stop() error {
	c.stopCache()
	if c.guard == nil {
		return errors.Join(process.KillUnder(c.Dir), c.SignalAPIServer(syscall.SIGKILL))
	}
	return c.guard.Close()
}

// run starts an upstream controller as the administrator.
func (c *Cluster) run(ctx context.Context, tool tools.Tool, args ...string) (*process.Process, error) {
	path, err := tool.Path(ctx)
	if err != nil {
		return nil, err
	}
	controller, err := process.Start(process.Spec{
		Name: string(tool), Dir: c.Dir, Path: path, Args: args, Env: []string{"KUBECONFIG=" + c.Kubeconfig},
	})
	if err == nil {
		c.controllers = append(c.controllers, controller)
	}
	return controller, err
}
