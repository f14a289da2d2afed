package clusterapi

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

// maxFailureDomains is Cluster API's limit.
const maxFailureDomains = 100

// Publish writes the status of HostleaseClusters and HostleaseMachineTemplates.
func (a *Adapter) Publish(ctx context.Context, hosts []*v1alpha1.Host) error {
	var errs []error
	for _, c := range a.infraClusters.All() {
		owner := a.clusters.Get(ownerName(c, "Cluster"))
		if owner == nil || metav1.HasAnnotation(c.ObjectMeta, clusterv1.ManagedByAnnotation) {
			continue
		}
		_, err := a.infraClusters.PatchStatus(ctx, c, func(c *infra.HostleaseCluster) {
			setClusterStatus(c, summarize(owner).paused || binding.Paused(c), hosts)
		})
		errs = append(errs, err)
	}
	for _, t := range a.templates.All() {
		if binding.Paused(t) || summarize(a.clusters.Get(ownerName(t, "Cluster"))).paused {
			continue
		}
		_, err := a.templates.PatchStatus(ctx, t, func(t *infra.HostleaseMachineTemplate) { t.Status = templateStatus(t.Spec.Template.Spec, hosts) })
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func setClusterStatus(c *infra.HostleaseCluster, paused bool, hosts []*v1alpha1.Host) {
	if setCondition(&c.Status.Conditions, c.Generation, pausedCondition(paused)); paused {
		return
	}
	c.Status.Initialization.Provisioned = true
	setCondition(&c.Status.Conditions, c.Generation, binding.Condition{Type: clusterv1.ReadyCondition, True: true, Reason: clusterv1.ReadyReason})

	domains := sets.New[string]()
	for _, h := range hosts {
		domains.Insert(h.Labels[c.Spec.FailureDomainLabel])
	}
	names := sets.List(domains.Delete(""))
	c.Status.FailureDomains = nil
	for _, name := range names[:min(len(names), maxFailureDomains)] {
		c.Status.FailureDomains = append(c.Status.FailureDomains, infra.FailureDomain{Name: name, ControlPlane: true})
	}
}

func templateStatus(spec infra.HostleaseMachineSpec, hosts []*v1alpha1.Host) (s infra.HostleaseMachineTemplateStatus) {
	wishes, err := machineapi.Wishes(spec.HostSelector, spec.Image, spec.HostReuse)
	if err != nil {
		return s // its Machines say why
	}
	if c, found := machineapi.CapacityOf(hosts, wishes.Selector); found {
		s.Capacity = corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(c.CPUs), resource.DecimalSI), corev1.ResourceMemory: c.Memory}
		s.NodeInfo = infra.NodeInfo{Architecture: c.Architecture, OperatingSystem: string(corev1.Linux)}
	}
	return s
}
