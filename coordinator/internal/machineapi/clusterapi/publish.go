package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/lease"
)

// maxFailureDomains is Cluster API's limit.
const maxFailureDomains = 100

// Publish writes the status of HostleaseClusters and HostleaseMachineTemplates.
func (a *Adapter) Publish(ctx context.Context, hosts []*v1alpha1.Host) error {
	return errors.Join(
		a.infraClusters.Each(ctx, func(ctx context.Context, c *infra.HostleaseCluster) error { return a.publishCluster(ctx, c, hosts) }),
		a.templates.Each(ctx, func(ctx context.Context, t *infra.HostleaseMachineTemplate) error {
			return a.publishTemplate(ctx, t, hosts)
		}),
	)
}

func (a *Adapter) publishCluster(ctx context.Context, c *infra.HostleaseCluster, hosts []*v1alpha1.Host) error {
	owner := a.clusters.Get(ownerName(c, "Cluster"))
	if owner == nil || metav1.HasAnnotation(c.ObjectMeta, clusterv1.ManagedByAnnotation) {
		return nil
	}
	_, err := a.infraClusters.PatchStatus(ctx, c, func(c *infra.HostleaseCluster) {
		// One that runs stays ready, and another fleet may serve it.
		if !a.Granted() {
			if meta.FindStatusCondition(c.Status.Conditions, clusterv1.ReadyCondition) == nil && !summarize(owner).paused && !binding.Paused(c) {
				setCondition(&c.Status.Conditions, c.Generation, *binding.NotGranted(clusterv1.ReadyCondition, c.Namespace, a.HostNamespace))
			}
		} else if readable(&c.Status.Conditions, "HostleaseCluster", c) {
			setClusterStatus(c, summarize(owner).paused || binding.Paused(c), hosts)
		}
	})
	return err
}

func (a *Adapter) publishTemplate(ctx context.Context, t *infra.HostleaseMachineTemplate, hosts []*v1alpha1.Host) error {
	if !a.Granted() || binding.Paused(t) || summarize(a.clusters.Get(ownerName(t, "Cluster"))).paused {
		return nil
	}
	_, err := a.templates.PatchStatus(ctx, t, func(t *infra.HostleaseMachineTemplate) {
		if readable(&t.Status.Conditions, "HostleaseMachineTemplate", t) {
			t.Status = templateStatus(t.Spec.Template.Spec, hosts)
		}
	})
	return err
}

// readable says whether o's spec was read whole, and if not has its conditions say so.
func readable(conditions *[]metav1.Condition, kind string, o metav1.Object) bool {
	c := binding.UnreadOf(kind+"."+infra.GroupVersion.Group, o).Condition()
	if c == nil {
		meta.RemoveStatusCondition(conditions, string(v1alpha1.Unreadable))
	} else {
		setCondition(conditions, o.GetGeneration(), *c)
	}
	return c == nil
}

func setClusterStatus(c *infra.HostleaseCluster, paused bool, hosts []*v1alpha1.Host) {
	if setCondition(&c.Status.Conditions, c.Generation, pausedCondition(paused)); paused {
		return
	}
	controlPlane, err := machineapi.Selector("spec.controlPlaneHostSelector", c.Spec.ControlPlaneHostSelector)
	if err = cmp.Or(err, checkEndpoint(c.Spec.ControlPlaneEndpoint.Host)); err != nil {
		invalid := binding.Condition{Type: v1alpha1.SpecValid, Reason: v1alpha1.ReasonInvalidConfiguration,
			Message: err.Error() + ". The failure domains stay as they are until you mend it"}
		setCondition(&c.Status.Conditions, c.Generation, invalid)
		// A running Cluster stays ready, or its health checks would stop.
		if !c.Status.Initialization.Provisioned {
			invalid.Type = clusterv1.ReadyCondition
			setCondition(&c.Status.Conditions, c.Generation, invalid)
		}
		return
	}
	meta.RemoveStatusCondition(&c.Status.Conditions, string(v1alpha1.SpecValid))
	c.Status.Initialization.Provisioned = true
	label := c.Spec.FailureDomainLabel
	c.Status.FailureDomains = failureDomains(hosts, label, controlPlane)
	ready := binding.Condition{Type: clusterv1.ReadyCondition, True: true, Reason: clusterv1.ReadyReason}
	if label != "" && !slices.ContainsFunc(c.Status.FailureDomains, func(d infra.FailureDomain) bool { return d.ControlPlane }) {
		ready.Message = fmt.Sprintf("No Host for the control plane has the label %q, so its Machines are not spread; "+
			"check spec.failureDomainLabel and spec.controlPlaneHostSelector", label)
	}
	setCondition(&c.Status.Conditions, c.Generation, ready)
}

// checkEndpoint refuses what kubeadm would refuse only once it has a host. A control plane provider may fill in an empty one.
func checkEndpoint(host string) error {
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); host == "" || err == nil || lease.IsHostName(host) {
		return nil
	}
	return fmt.Errorf("spec.controlPlaneEndpoint.host is %q; write an IP address or a DNS name, with no port, scheme or prefix length", host)
}

// failureDomains lists the control plane's first, so that the limit cuts off the others.
func failureDomains(hosts []*v1alpha1.Host, label string, controlPlane labels.Selector) (domains []infra.FailureDomain) {
	all, offered := sets.New[string](), sets.New[string]()
	for _, h := range hosts {
		if name := h.Labels[label]; name != "" {
			all.Insert(name)
			if controlPlane.Matches(labels.Set(h.Labels)) {
				offered.Insert(name)
			}
		}
	}
	names := append(sets.List(offered), sets.List(all.Difference(offered))...)
	for _, name := range names[:min(len(names), maxFailureDomains)] {
		domains = append(domains, infra.FailureDomain{Name: name, ControlPlane: offered.Has(name)})
	}
	return domains
}

func templateStatus(spec infra.HostleaseMachineSpec, hosts []*v1alpha1.Host) (s infra.HostleaseMachineTemplateStatus) {
	wanted, err := machineapi.Requirements(spec.HostSelector, spec.Minimum, spec.SpreadBy, spec.Image, spec.HostReuse)
	if err != nil {
		return s // its Machines say why
	}
	if c, found := machineapi.CapacityOf(hosts, wanted); found {
		s.Capacity = c.Resources
		s.NodeInfo = infra.NodeInfo{Architecture: c.Architecture, OperatingSystem: string(corev1.Linux)}
	}
	return s
}
