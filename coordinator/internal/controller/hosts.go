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

const byTeam store.Index = "team"

// teamOf is the namespace of the Host's Machine, unless that is its own. h may be nil.
func teamOf(h *v1alpha1.Host) string {
	if h == nil || h.Spec.Binding == nil {
		return ""
	}
	return h.Spec.Binding.Machine.Namespace
}

func newHostStore(c client.WithWatch, namespace string) *store.Store[v1alpha1.Host, *v1alpha1.Host] {
	indexes := map[store.Index]func(*v1alpha1.Host) string{byTeam: teamOf}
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
	if teamOf(before) != teamOf(after) {
		c.teams.wake()
		// A Host that gets its binding back may be all that entitles its team.
		if ns := c.namespace(teamOf(after)); ns != nil && !ns.granted() {
			go ns.wakeAll()
		}
	}
	if before == nil || after == nil || binding.Holder(before) != binding.Holder(after) || !maps.Equal(before.Labels, after.Labels) {
		c.usage.wake()
	}
	if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Status.Inventory, after.Status.Inventory) {
		c.publisher.wake()
	}
}
