package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infra "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// machineAPI is where the Machine is made, and where its Node is.
type machineAPI struct {
	kind  v1alpha1.MachineKind
	nodes client.Client
	// cluster is Cluster API's, and clusterID what OpenShift labels its Machines with.
	cluster, clusterID string
}

func (api machineAPI) where() string {
	if api.cluster == "" {
		return ""
	}
	return " in Cluster " + api.cluster
}

func chooseAPI(ctx context.Context, c client.Client, r Request) (machineAPI, error) {
	var clusters clusterv1.ClusterList
	if err := c.List(ctx, &clusters, client.InNamespace(r.Namespace)); err != nil && !store.Absent(err) {
		return machineAPI{}, err
	}
	var names []string
	for _, cluster := range clusters.Items {
		names = append(names, cluster.Name)
	}
	switch {
	case r.Cluster != "" && !slices.Contains(names, r.Cluster):
		return machineAPI{}, fmt.Errorf("there is no Cluster %s in namespace %s; check --cluster and --namespace", r.Cluster, r.Namespace)
	case r.Cluster != "", len(names) == 1:
		return clusterAPI(ctx, c, r.Namespace, cmp.Or(r.Cluster, names[0]))
	case len(names) > 1:
		return machineAPI{}, fmt.Errorf("namespace %s has the Clusters %s; name the Node's with --cluster", r.Namespace, strings.Join(names, ", "))
	}
	if err := c.List(ctx, &machinev1.MachineList{}, client.InNamespace(r.Namespace), client.Limit(1)); store.Absent(err) {
		return machineAPI{}, fmt.Errorf("namespace %s has no Cluster of Cluster API, and OpenShift's Machine API is absent; create the Cluster first", r.Namespace)
	}
	api := machineAPI{kind: v1alpha1.OpenShiftMachine, nodes: c, clusterID: r.Namespace}
	var platform configv1.Infrastructure
	if c.Get(ctx, client.ObjectKey{Name: "cluster"}, &platform) == nil && platform.Status.InfrastructureName != "" {
		api.clusterID = platform.Status.InfrastructureName
	}
	return api, nil
}

func clusterAPI(ctx context.Context, c client.Client, namespace, cluster string) (machineAPI, error) {
	var secret corev1.Secret
	api := machineAPI{kind: v1alpha1.ClusterAPIMachine, cluster: cluster}
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: cluster + node.KubeconfigSuffix}, &secret)
	if err == nil {
		api.nodes, err = node.Connect(secret.Data[node.KubeconfigKey])
	}
	if err != nil {
		return api, errors.Join(fmt.Errorf("the Nodes of Cluster %s are reached through the Secret %[1]s%s; mend that", cluster, node.KubeconfigSuffix), err)
	}
	return api, nil
}

// objects returns what the adoption makes. The first holds the binding. None has
// a providerID yet, so deleting them touches no Node.
func (api machineAPI) objects(p *Plan) []client.Object {
	b := p.Binding
	meta := func(labels map[string]string, holder bool) metav1.ObjectMeta {
		a := map[string]string{v1alpha1.HostAnnotation: p.Host.Name, v1alpha1.NodeAnnotation: b.Node.Name}
		if holder {
			a[v1alpha1.MachineIDAnnotation], a[v1alpha1.BindingAnnotation], a[v1alpha1.NodeProviderIDAnnotation] = b.Machine.ID, b.ID, b.Node.ProviderID
		}
		return metav1.ObjectMeta{Namespace: p.Host.Namespace, Name: b.Machine.Name, Labels: labels, Annotations: a}
	}
	if api.kind == v1alpha1.OpenShiftMachine {
		m := &machinev1.Machine{ObjectMeta: meta(map[string]string{machinev1.MachineClusterIDLabel: api.clusterID}, true)}
		m.SetGroupVersionKind(machinev1.GroupVersion.WithKind("Machine"))
		m.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q}`, v1alpha1.GroupVersion, v1alpha1.ProviderSpecKind)}
		return []client.Object{m}
	}
	ours := &infra.HostleaseMachine{ObjectMeta: meta(map[string]string{clusterv1.ClusterNameLabel: api.cluster}, true)}
	ours.SetGroupVersionKind(infra.GroupVersion.WithKind("HostleaseMachine"))
	m := &clusterv1.Machine{ObjectMeta: meta(map[string]string{clusterv1.ClusterNameLabel: api.cluster}, false), Spec: clusterv1.MachineSpec{
		ClusterName:       api.cluster,
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infra.GroupVersion.Group, Kind: ours.Kind, Name: ours.Name},
		// Cluster API insists on a name, and nothing reads the Secret.
		Bootstrap: clusterv1.Bootstrap{DataSecretName: new("adopted-without-bootstrap")},
	}}
	m.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Machine"))
	return []client.Object{ours, m}
}
