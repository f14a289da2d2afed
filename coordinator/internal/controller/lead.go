package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
)

// Lead acts on what Watch sees, until ctx ends.
func (c *Controller) Lead(ctx context.Context) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.clientset.CoreV1().Events("")})
	c.events = broadcaster.NewRecorder(c.client.Scheme(), corev1.EventSource{Component: "hostlease-coordinator"})
	c.leading = ctx
	c.metrics.leader.Set(1)
	if c.config.Keeper != nil && c.config.LeadsAlone {
		c.config.Keeper.EnforceURLs()
	}
	slog.Info("serving", "namespace", c.config.Namespace)

	var running sync.WaitGroup
	schedule := func(ctx context.Context) error { c.loop.Schedule(ctx); return nil }
	publish := func(ctx context.Context) error { return c.publisher.each(ctx, c.publish) }
	running.Go(func() { c.runRounds(ctx, c.scheduler, "reserve a Host", schedule) })
	running.Go(func() { c.runRounds(ctx, c.publisher.wakeable, "publish capacity or failure domains", publish) })
	running.Go(func() { c.runRounds(ctx, c.usage.wakeable, "show the use of HostGrants", c.showUsage) })
	running.Go(func() { c.timeSilences(ctx) })
	running.Go(func() { c.logs.Run(ctx) })
	for range reconcile.Workers {
		running.Go(func() {
			for c.work(ctx) {
			}
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
}

func (c *Controller) work(ctx context.Context) bool {
	k, shutdown := c.queue.Get()
	if shutdown || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(k)
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	err := c.loop.Reconcile(bounded, k)
	if err == nil {
		c.queue.Forget(k)
		return true
	}
	if !reconcile.Outdated(err) && ctx.Err() == nil {
		c.metrics.errors.Inc()
		slog.Error("will try again", "object", logged(k), "error", err)
	}
	c.queue.AddRateLimited(k)
	return true
}

func (c *Controller) timeSilences(ctx context.Context) {
	length := min(c.config.LostHostTimeout/10, 5*time.Second)
	for ticks := time.Tick(length); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if c.loop.Counting() && c.mirror.Err() == nil && c.nodes.Probe(ctx) == nil {
			c.loop.Tick(length)
		}
	}
}
