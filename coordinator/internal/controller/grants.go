package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/grants"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// usageInterval keeps a grant's status from being written for each Machine of many.
const usageInterval = time.Second

type grantStore = store.Store[v1alpha1.HostGrant, *v1alpha1.HostGrant]

func newGrantStore(c client.WithWatch, namespace string) *grantStore {
	return store.New(store.Config[*v1alpha1.HostGrant]{Client: c, Namespace: namespace, List: &v1alpha1.HostGrantList{}})
}

func (c *Controller) probeGrants(ctx context.Context) error {
	return c.client.List(ctx, &v1alpha1.HostGrantList{}, client.InNamespace(c.config.Namespace), client.Limit(1))
}

func (c *Controller) watchGrants(ctx context.Context) error {
	return c.grants.Start(ctx, store.Both(func(o *v1alpha1.HostGrant) {
		c.teams.wake()
		c.usage.add(o.Spec.Namespace)
	}))
}

// applyGrants gives the loop those in force, if they have changed. A namespace with Hosts of its own gets none.
func (c *Controller) applyGrants() {
	all, versions := c.grants.All(), map[string]string{}
	for _, o := range all {
		versions[o.Name] = fmt.Sprint(o.UID, o.Generation, o.DeletionTimestamp, c.teams.hasHosts(o.Spec.Namespace))
	}
	if maps.Equal(versions, c.grantVersions) {
		return
	}
	inForce, _ := grants.Read(all) // showUsage tells of the others
	for _, o := range all {
		if c.teams.hasHosts(o.Spec.Namespace) {
			// What they reserve stays reserved.
			inForce[grants.Nobody] = append(inForce[grants.Nobody], inForce[o.Spec.Namespace]...)
			delete(inForce, o.Spec.Namespace)
		}
	}
	before := c.loop.Grants()
	c.grantVersions = versions
	c.loop.SetGrants(inForce)
	c.fleetChanged()
	for _, ns := range c.namespaces() {
		if (len(before[ns.name]) > 0) != (len(inForce[ns.name]) > 0) {
			go ns.wakeAll() // it may have Secrets to read
		}
	}
}

// showUsage writes the status of the HostGrants for the namespaces with news.
func (c *Controller) showUsage(ctx context.Context) error {
	due, hosts := c.usage.take(), c.hosts.All()
	outdated := slices.DeleteFunc(c.grants.All(), func(o *v1alpha1.HostGrant) bool { return !due.Has(o.Spec.Namespace) })
	inForce, problems := grants.Read(outdated)
	err := c.grants.Each(ctx, func(ctx context.Context, o *v1alpha1.HostGrant) error {
		if !slices.Contains(outdated, o) { // a newer version has its own round
			return nil
		}
		_, err := c.grants.PatchStatus(ctx, o, func(o *v1alpha1.HostGrant) {
			accepted := metav1.Condition{Type: string(v1alpha1.Accepted), Status: metav1.ConditionFalse, ObservedGeneration: o.Generation}
			switch {
			case problems[o.Name] != nil:
				accepted.Reason, accepted.Message = string(v1alpha1.ReasonInvalidConfiguration), problems[o.Name].Error()
			case c.teams.elsewhere.Load() == nil && o.Spec.Namespace != o.Namespace:
				accepted.Reason = string(v1alpha1.ReasonRetrying)
				accepted.Message = "The coordinator cannot watch other namespaces. Apply this release's crds.yaml, and coordinator.yaml with its ClusterRoleBinding hostlease-coordinator-teams"
			case c.teams.hasHosts(o.Spec.Namespace):
				accepted.Reason = string(v1alpha1.ReasonServedElsewhere)
				accepted.Message = "Namespace " + o.Spec.Namespace + " has Hosts, so it is left to a coordinator of its own. This grant counts once they are gone"
			default:
				accepted.Status, accepted.Reason = metav1.ConditionTrue, string(v1alpha1.ReasonAccepted)
			}
			meta.SetStatusCondition(&o.Status.Conditions, accepted)
			o.Status.UsedHosts, o.Status.SelectedHosts = nil, nil
			for _, g := range inForce[o.Spec.Namespace] {
				if g.Name == o.Name {
					used, selected := grants.Usage(inForce, g, hosts)
					o.Status.UsedHosts, o.Status.SelectedHosts = new(int32(used)), new(int32(selected))
				}
			}
		})
		return err
	})
	if err != nil {
		c.usage.keep(due.UnsortedList()...)
	}
	select {
	case <-ctx.Done():
	case <-time.After(usageInterval):
	}
	return err
}
