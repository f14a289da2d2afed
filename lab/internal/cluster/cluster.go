// Package cluster runs a Kubernetes control plane with OpenShift's Machine
// API on loopback. Every part is upstream's own program.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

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

	guard     *process.Guard
	stopCache context.CancelFunc
}

// Start brings a cluster up in a new temporary folder. Call it once per process.
func Start(ctx context.Context) (*Cluster, error) {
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
	c := &Cluster{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), guard: guard, stopCache: func() {}}
	for _, step := range []func(context.Context) error{c.startAPIServer, c.connect, c.startControllerManager, c.startMachineAPI} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the cluster: %w; its logs are in %s", err, dir), c.Stop())
		}
	}
	return c, nil
}

func (c *Cluster) connect(ctx context.Context) error {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, machinev1.Install, configv1.Install, v1alpha1.AddToScheme)
	err := kinds.AddToScheme(scheme)
	if err != nil {
		return err
	}
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Cache, err = cache.New(c.Config, cache.Options{Scheme: scheme}); err != nil {
		return err
	}
	ctx, c.stopCache = context.WithCancel(context.WithoutCancel(ctx))
	go c.Cache.Start(ctx) //nolint:errcheck // it fails only when started twice
	return nil
}

// Stop ends every process of the cluster and of its labs. It leaves Dir.
func (c *Cluster) Stop() error {
	c.stopCache()
	return c.guard.Close()
}

// run starts an upstream controller as the administrator.
func (c *Cluster) run(ctx context.Context, tool tools.Tool, args ...string) (*process.Process, error) {
	path, err := tool.Path(ctx)
	if err != nil {
		return nil, err
	}
	return process.Start(process.Spec{
		Name: string(tool), Dir: c.Dir, Path: path, Args: args, Env: []string{"KUBECONFIG=" + c.Kubeconfig},
	})
}
