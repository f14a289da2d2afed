package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/address"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// discovery follows the Services that lead to the gate.
type discovery struct {
	// services are watched one by one, so that a Role can name them.
	services []*store.Store[corev1.Service, *corev1.Service]
	wakeable
}

func newDiscovery(c client.WithWatch, namespace string, services []string) *discovery {
	d := &discovery{wakeable: newWakeable()}
	for _, name := range services {
		d.services = append(d.services, store.New(store.Config[*corev1.Service]{Client: c, Namespace: namespace, Name: name, List: &corev1.ServiceList{}}))
	}
	return d
}

func (c *Controller) discover(context.Context) error {
	var services []*corev1.Service
	for _, s := range c.discovery.services {
		services = append(services, s.All()...)
	}
	c.config.Keeper.Discovered(address.Discover(services, c.nodes.All()))
	return nil
}

// ownNodeChanged is for the Nodes of the coordinator's own cluster.
func (c *Controller) ownNodeChanged(before, after *corev1.Node) {
	store.Both(c.own.nodeChanged)(before, after)
	if address.Differ(before, after) {
		c.discovery.wake()
	}
}

// KeepAuthority runs the Keeper until ctx ends, and calls changed with its news. Call it once Synced.
func (c *Controller) KeepAuthority(ctx context.Context, changed func()) {
	if len(c.discovery.services) > 0 {
		_ = c.discover(ctx) // it never fails
		go c.runRounds(ctx, c.discovery.wakeable, "find the gate's addresses", c.discover)
	}
	told := c.config.Keeper.Trust().GateURLs
	c.config.Keeper.Run(ctx, c.hosts.All, func() {
		changed()
		urls := c.config.Keeper.Trust().GateURLs
		news := !slices.Equal(urls, told)
		for _, h := range c.hosts.All() {
			if news || c.mirror.Agent(h.Name).Report == nil {
				c.loop.WakeHost(h.Name)
			}
		}
		told = urls
	})
}
