package controller

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/reconcile"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// hostsIO implements [reconcile.Hosts].
type hostsIO struct {
	*store.Store[v1alpha1.Host, *v1alpha1.Host]
}

func (s hostsIO) Find(index reconcile.HostIndex, value string) []*v1alpha1.Host {
	return s.Store.Find(store.Index(index), value)
}

const byTenant store.Index = "tenant"

// tenantOf is the namespace of the Host's Machine, or "". h may be nil.
func tenantOf(h *v1alpha1.Host) string { return binding.MachineOf(h).Namespace }

func newHostStore(c client.WithWatch, namespace string) *store.Store[v1alpha1.Host, *v1alpha1.Host] {
	indexes := map[store.Index]func(*v1alpha1.Host) string{byTenant: tenantOf}
	for name, value := range reconcile.HostIndexes {
		indexes[store.Index(name)] = value
	}
	return store.New(store.Config[*v1alpha1.Host]{Client: c, Namespace: namespace, List: &v1alpha1.HostList{}, Indexes: indexes})
}

func (c *Controller) hostChanged(before, after *v1alpha1.Host) {
	if c.config.OnHost != nil {
		c.config.OnHost(cmp.Or(after, before).Name)
	}
	c.loop.HostChanged(before, after)
	if tenantOf(before) != tenantOf(after) {
		c.teams.wake()
		// A Host that gets its binding back may be all that entitles its team.
		if ns := c.namespace(tenantOf(after)); ns != nil && !ns.granted() {
			go ns.wakeAll()
		}
	}
	if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Status.Inventory, after.Status.Inventory) {
		c.fleetChanged()
	} else if was, is := binding.Holder(before), binding.Holder(after); was != is {
		c.usage.add(was, is)
	}
}
