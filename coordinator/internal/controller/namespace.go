package controller

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/grants"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi/clusterapi"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi/openshift"
	"github.com/hostlease/hostlease/coordinator/internal/node"
)

// namespace follows the Machines of one namespace, and all that they refer to. No
// name in one leads into another.
type namespace struct {
	*Controller
	name string

	adapters     []machineapi.Adapter
	clusterAPI   *clusterapi.Adapter
	remediations *remediationStore
	secrets      secrets
	workloads    *node.Workloads
	// listed is set once its watches have delivered their first listings.
	listed atomic.Bool
}

func (c *Controller) newNamespace(name string) *namespace {
	ns := &namespace{Controller: c, name: name}
	// A team's trouble must not make the coordinator unready.
	api := c.client.WithWatch
	if name == c.config.Namespace {
		api = c.client
		ns.adapters, ns.secrets = []machineapi.Adapter{openshift.New(api, name)}, newOwnSecrets(api, name)
	} else {
		ns.secrets = newTeamSecrets(api, name, ns.needs)
	}
	ns.clusterAPI, ns.remediations = clusterapi.New(api, name), newRemediationStore(api, name)
	ns.clusterAPI.OnCluster, ns.clusterAPI.HostNamespace, ns.clusterAPI.Serves = ns.clusterChanged, c.config.Namespace, ns.serves
	ns.clusterAPI.Granted = ns.granted
	ns.adapters = append(ns.adapters, ns.clusterAPI)
	return ns
}

func (c *namespace) isOwn() bool { return c.name == c.config.Namespace }

// granted says that its waiting Machines may get hosts.
func (c *namespace) granted() bool { return c.loop.Granted(c.name) }

// entitled says that the coordinator may read its Secrets and dial its clusters. Any namespace can write our annotations.
func (c *namespace) entitled() bool { return c.granted() || len(c.loop.HeldBy(c.name)) > 0 }

// serves says that a HostleaseMachine is this coordinator's, if it has no other's stamp.
func (c *namespace) serves(o metav1.Object) bool {
	a := o.GetAnnotations()
	if a[v1alpha1.HostNamespaceAnnotation] != "" || c.isOwn() {
		return true
	}
	// With no stamp, an ID or a host that is not ours is from a coordinator in that namespace, whose Hosts may be in mid-restore.
	if host := a[v1alpha1.HostAnnotation]; host != "" {
		ours := c.hosts.Get(host)
		bound := binding.MachineOf(ours)
		return ours != nil && c.granted() || bound.Namespace == c.name && bound.Name == o.GetName()
	}
	return a[v1alpha1.MachineIDAnnotation] == "" && !c.teams.hasHosts(c.name)
}

func (c *namespace) watches() []machineapi.Watch {
	watches := []machineapi.Watch{c.remediationWatch()}
	for _, a := range c.adapters {
		watches = append(watches, a.Watches(c.machineChanged, c.republish)...)
	}
	return watches
}

// start watches until ctx ends, and returns once the first listings are in.
func (c *namespace) start(ctx context.Context) error {
	// First the Secrets, or a kubeconfig would look missing.
	if err := c.secrets.start(ctx, c.secretChanged); err != nil {
		return err
	}
	var g errgroup.Group
	for _, w := range c.watches() {
		g.Go(func() error { return c.startWatch(ctx, w) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	c.listed.Store(true)
	c.wakeAll()
	return nil
}

// wakeAll is for when the namespace is first known, and when its grants change.
func (c *namespace) wakeAll() {
	for _, a := range c.adapters {
		for _, m := range a.All() {
			c.machineChanged(m)
		}
	}
	c.wakeStored()
	for _, h := range c.hosts.All() {
		if binding.Holder(h) == c.name || h.Spec.Binding == nil && c.concerns(h.Name) {
			c.loop.WakeHost(h.Name)
		}
	}
	c.republish()
}

// wakeStored includes the Machines that are no longer this coordinator's, so that the scheduler forgets them.
func (c *namespace) wakeStored() {
	for _, o := range c.clusterAPI.Store.All() {
		c.loop.Changed(binding.Key{Kind: c.clusterAPI.Kind(), NamespacedName: client.ObjectKeyFromObject(o)})
	}
}

// concerns says that its Machines and Nodes count if they name the host. A team
// can write any host's name, and must not have the others' looked at.
func (c *namespace) concerns(host string) bool {
	if c.isOwn() {
		return true
	}
	var f lifecycle.Facts
	f.Key.Namespace, f.Host, f.Agent = c.config.Namespace, c.hosts.Get(host), c.mirror.Agent(host)
	return f.Host != nil && slices.Contains(f.Namespaces(), c.name)
}

func (c *namespace) machineChanged(m *binding.Machine) {
	if c.secrets.load(m.Secret, c.wantsBootstrap(m)); m.Cluster != "" {
		c.secrets.load(m.Cluster+node.KubeconfigSuffix, c.entitled())
		c.workloads.Get(m.Cluster) // so that its Nodes are known before a host is chosen
	}
	if m.Host != "" && !c.concerns(m.Host) {
		m = &binding.Machine{Ref: m.Ref}
	}
	c.loop.MachineChanged(m)
}

func (c *namespace) republish() { c.publisher.add(c.name) }

// publish tells a namespace's pools and clusters of the Hosts that they may get.
func (c *Controller) publish(ctx context.Context, namespace string) error {
	ns := c.namespace(namespace)
	if ns == nil || c.teams.hasHosts(namespace) {
		return nil
	}
	hosts := grants.Offered(c.loop.Grants(), namespace, c.hosts.All())
	var errs []error
	if ns.entitled() {
		errs = append(errs, ns.answerUnmatchedRemediations(ctx))
	}
	for _, a := range ns.adapters {
		errs = append(errs, a.Publish(ctx, hosts))
	}
	return errors.Join(errs...)
}
