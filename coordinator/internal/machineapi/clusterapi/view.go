package clusterapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

// clusterSummary is all that matters of a Cluster.
type clusterSummary struct {
	paused, deleting, provisioned, initialized bool
	infraName                                  string
	unread                                     binding.Unread
}

func summarize(c *clusterv1.Cluster) clusterSummary {
	if c == nil {
		return clusterSummary{deleting: true}
	}
	s := clusterSummary{
		paused: ptr.Deref(c.Spec.Paused, false) || binding.Paused(c), deleting: c.DeletionTimestamp != nil,
		provisioned: ptr.Deref(c.Status.Initialization.InfrastructureProvisioned, false),
		// Without a control plane provider there is only the condition.
		initialized: ptr.Deref(c.Status.Initialization.ControlPlaneInitialized, false) ||
			meta.IsStatusConditionTrue(c.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
	}
	s.unread = binding.UnreadOf("Cluster."+clusterv1.GroupVersion.Group, c)
	if c.Spec.InfrastructureRef.Kind == "HostleaseCluster" {
		s.infraName = c.Spec.InfrastructureRef.Name
	}
	return s
}

func ownerRef(o metav1.Object, kind string) *metav1.OwnerReference {
	for _, ref := range o.GetOwnerReferences() {
		if ref.Kind == kind && strings.HasPrefix(ref.APIVersion, clusterv1.GroupVersion.Group+"/") {
			return &ref
		}
	}
	return nil
}

func ownerName(o metav1.Object, kind string) string {
	return ptr.Deref(ownerRef(o, kind), metav1.OwnerReference{}).Name
}

func clusterName(o *infra.HostleaseMachine, owner *clusterv1.Machine) string {
	if owner != nil {
		return owner.Spec.ClusterName
	}
	return o.Labels[clusterv1.ClusterNameLabel]
}

func secretOf(owner *clusterv1.Machine) string {
	return ptr.Deref(owner.Spec.Bootstrap.DataSecretName, "")
}

// poolOf goes by the labels, which outlast the MachineSets of a rolling update.
func poolOf(owner *clusterv1.Machine) binding.Pool {
	p := binding.Pool{Namespace: owner.Namespace, Cluster: owner.Spec.ClusterName, Kind: binding.SingleMachinePool, Name: owner.Name}
	switch l := owner.Labels; {
	case metav1.HasLabel(owner.ObjectMeta, clusterv1.MachineControlPlaneLabel):
		p.Kind, p.Name = binding.ControlPlanePool, ""
	case l[clusterv1.MachineDeploymentNameLabel] != "":
		p.Kind, p.Name = binding.MachineDeploymentPool, l[clusterv1.MachineDeploymentNameLabel]
	case l[clusterv1.MachineSetNameLabel] != "":
		p.Kind, p.Name = binding.MachineSetPool, l[clusterv1.MachineSetNameLabel]
	}
	return p
}

// domainLabel is the label of Hosts that gives a cluster's failure domains.
func (a *Adapter) domainLabel(cluster string) string {
	if c := a.infraClusters.Get(summarize(a.clusters.Get(cluster)).infraName); c != nil {
		return c.Spec.FailureDomainLabel
	}
	return ""
}

func (a *Adapter) view(o *infra.HostleaseMachine) *binding.Machine {
	if o == nil || !a.serves(o) {
		return nil
	}
	m := machineapi.Identify(v1alpha1.ClusterAPIMachine, o)
	m.Owner = a.ownerOf(o, m.Host)
	owner := a.owners.Get(m.Owner)
	m.Cluster = clusterName(o, owner)
	cluster := summarize(a.clusters.Get(m.Cluster))

	m.ClusterUnknown, m.Hostname = !a.Expected(m.Cluster), machineapi.Hostname(o.Status.Addresses)
	m.Finalized = controllerutil.ContainsFinalizer(o, infra.MachineFinalizer)
	m.ProviderID, m.Failure, m.HasAddresses = o.Spec.ProviderID, failure(o), len(o.Status.Addresses) > 0
	m.Paused = cluster.paused || binding.Paused(o) || owner != nil && binding.Paused(owner)
	a.describeOwner(m, owner)

	var err error
	if m.Requirements, err = machineapi.Requirements(o.Spec.HostSelector, o.Spec.Minimum, o.Spec.SpreadBy, o.Spec.Image, o.Spec.HostReuse); err != nil {
		m.Invalid = fmt.Sprintf("spec: %v. Mend it in the template, if there is one, and delete this Machine", err)
	}
	m.SpreadBy = cmp.Or(m.SpreadBy, a.domainLabel(m.Cluster))
	if owner == nil {
		m.Pool = poolOf(&clusterv1.Machine{ObjectMeta: o.ObjectMeta, Spec: clusterv1.MachineSpec{ClusterName: m.Cluster}}) // core copies the labels
		m.Bootstrap.Missing = "Waiting for Cluster API to give this HostleaseMachine its Machine"
		a.describeDrain(m, nil)
		return m
	}
	m.KubernetesVersion, m.OwnerDeleting = owner.Spec.Version, owner.DeletionTimestamp != nil
	m.Pool = poolOf(owner)
	m.Unread = m.Unread.Or(binding.UnreadOf("Machine."+clusterv1.GroupVersion.Group, owner)).Or(cluster.unread)
	if m.OwnerDeleting {
		m.DeletedAt = owner.DeletionTimestamp.Time
	}
	a.describeDrain(m, owner)
	m.PreDrainHooks = slices.DeleteFunc(m.PreDrainHooks, func(hook string) bool { return hook == guardHook })
	switch {
	case !cluster.provisioned:
		m.Bootstrap.Missing = "Waiting for the infrastructure of Cluster " + m.Cluster + " to be provisioned"
	case secretOf(owner) == "":
		m.Bootstrap.Missing = "Waiting for the bootstrap provider to set spec.bootstrap.dataSecretName on Machine " + m.Owner
	default:
		m.Secret = secretOf(owner)
	}
	if domain := owner.Spec.FailureDomain; domain != "" && m.Invalid == "" {
		inDomain, err := labels.NewRequirement(cmp.Or(a.domainLabel(m.Cluster), corev1.LabelTopologyZone), selection.Equals, []string{domain})
		if err != nil {
			m.Invalid = fmt.Sprintf("spec.failureDomain of Machine %s cannot be a label's value: %v", m.Owner, err)
		} else {
			m.Selector = m.Selector.Add(*inDomain)
		}
	}
	return m
}
