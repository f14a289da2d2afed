package controller

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// discoveryInterval is how often a Machine API that is absent is looked for.
const discoveryInterval = 15 * time.Second

// Watch starts following Kubernetes and etcd until ctx ends. It returns once
// Kubernetes is listed and etcd has been tried.
func (c *Controller) Watch(ctx context.Context) error {
	err := c.client.List(ctx, &v1alpha1.HostList{}, client.InNamespace(c.config.Namespace), client.Limit(1))
	if store.Absent(err) {
		return fmt.Errorf("the cluster has no Host CRD; run 'kubectl apply -f packaging/crds/': %w", err)
	}
	if err != nil {
		return fmt.Errorf("list the Hosts in namespace %s: %w; check --kubeconfig and its user's permissions", c.config.Namespace, err)
	}
	if err := c.client.Get(ctx, client.ObjectKey{Name: c.config.Namespace}, &corev1.Namespace{}); err != nil {
		return fmt.Errorf("%w; check --namespace, or create the namespace", err)
	}
	c.own.workloads = c.own.newWorkloads(ctx)
	go c.mirror.Run(ctx)
	var g errgroup.Group
	g.Go(func() error { return c.hosts.Start(ctx, c.hostChanged) })
	g.Go(func() error { return c.own.start(ctx) })
	g.Go(func() error { return c.nodes.Start(ctx, c.ownNodeChanged) })
	for _, s := range c.discovery.services {
		g.Go(func() error { return s.Start(ctx, func(_, _ *corev1.Service) { c.discovery.wake() }) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	if err := c.watchTeams(ctx); err != nil {
		return err
	}
	select {
	case <-c.heardEtcd:
	case <-ctx.Done():
		return ctx.Err()
	}
	close(c.synced)
	return nil
}

// startWatch follows a Machine API's kinds now, or from when the cluster has them.
func (c *Controller) startWatch(ctx context.Context, w machineapi.Watch) error {
	discover := func(context.Context) error {
		for _, kind := range w.Kinds {
			if _, err := c.client.RESTMapper().RESTMapping(kind); err != nil {
				return err
			}
		}
		return nil
	}
	if w.Optional {
		go startLater(ctx, discover, w.Start)
		return nil
	}
	return whenAllowed(ctx, "the Machines of "+w.Kinds[0].Group, discover, w.Start)
}

// whenAllowed starts a watch now, or once the probe finds its kinds and the permissions.
func whenAllowed(ctx context.Context, what string, probe, start func(context.Context) error) error {
	switch err := probe(ctx); {
	case err == nil:
		return start(ctx)
	case store.Absent(err) || apierrors.IsForbidden(err):
		slog.Info("not watching "+what+"; that starts by itself once it can", "cause", err)
		go startLater(ctx, probe, start)
		return nil
	default:
		return err
	}
}

func startLater(ctx context.Context, probe, start func(context.Context) error) {
	started := func(context.Context) (bool, error) { return probe(ctx) == nil && start(ctx) == nil, nil }
	_ = wait.PollUntilContextCancel(ctx, discoveryInterval, true, started) // it fails only when ctx ends
}

func (c *Controller) etcdChanged(err error) {
	if err != nil {
		slog.Warn("etcd is unavailable; nothing is ordered and no host counts as lost until it is back", "error", err)
	} else {
		slog.Info("etcd is writable")
	}
	c.heardEtcdOnce.Do(func() { close(c.heardEtcd) })
	c.loop.EtcdChanged()
}
