package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// checkMachines looks in every namespace, since other providers have their own.
func (p *Plan) checkMachines(ctx context.Context) error {
	var (
		openShift machinev1.MachineList
		core      clusterv1.MachineList
		owners    []error
	)
	for _, list := range []client.ObjectList{&openShift, &core} {
		if err := p.client.List(ctx, list); err != nil && !store.Absent(err) {
			return fmt.Errorf("look for other Machines of the Node: %w; use a kubeconfig that may list them in all namespaces", err)
		}
	}
	owns := func(m metav1.Object, providerID string, linked bool) bool {
		ours := m.GetNamespace() == p.Host.Namespace && m.GetAnnotations()[v1alpha1.HostAnnotation] == p.Host.Name
		made := ours && m.GetName() == p.Binding.Machine.Name && m.GetAnnotations()[v1alpha1.NodeAnnotation] == p.Node.Name
		return !made && (ours || linked || providerID != "" && providerID == p.Node.Spec.ProviderID)
	}
	for _, m := range openShift.Items {
		ref := m.Status.NodeRef
		linked := ref != nil && ref.Name == p.Node.Name && (p.Binding.Cluster == "" || ref.UID == p.Node.UID) ||
			p.Node.Annotations["machine.openshift.io/machine"] == m.Namespace+"/"+m.Name
		if owns(&m, ptr.Deref(m.Spec.ProviderID, ""), linked) {
			owners = append(owners, p.ownedBy(&m, forgetOpenShift(&m)))
		}
	}
	for _, m := range core.Items {
		a := p.Node.Annotations
		linked := m.Status.NodeRef.Name == p.Node.Name && m.Spec.ClusterName == p.Binding.Cluster ||
			a[clusterv1.MachineAnnotation] == m.Name && a[clusterv1.ClusterNamespaceAnnotation] == m.Namespace
		if owns(&m, m.Spec.ProviderID, linked) {
			owners = append(owners, p.ownedBy(&m, forgetClusterAPI(&m)))
		}
	}
	return errors.Join(owners...)
}

func (p *Plan) ownedBy(m metav1.Object, commands []string) error {
	var pool string
	if ref := metav1.GetControllerOf(m); ref != nil {
		pool = fmt.Sprintf(" Its %s %s will then make a new Machine, until you scale it down by one.", ref.Kind, ref.Name)
	}
	return fmt.Errorf("Machine %s/%s still owns Node %s, and a plain deletion would drain and erase it.%s To remove the object alone, run:\n  %s",
		m.GetNamespace(), m.GetName(), p.Node.Name, pool, strings.Join(commands, " &&\n  "))
}

func kubectl(namespace, verb, resource, name string, args ...string) string {
	return strings.Join(slices.Concat([]string{"kubectl -n", namespace, verb, resource, name}, args), " ")
}

const mergePatch, noFinalizers = "--type=merge -p", `'{"metadata":{"finalizers":null}}'`

// forgetOpenShift holds the Machine's controller with hooks, since that API has no pause.
func forgetOpenShift(m *machinev1.Machine) []string {
	const resource, hook = "machines.machine.openshift.io", `[{"name":"Adoption","owner":"hostlease"}]`
	return []string{
		kubectl(m.Namespace, "patch", resource, m.Name, mergePatch, `'{"spec":{"lifecycleHooks":{"preDrain":`+hook+`,"preTerminate":`+hook+`}}}'`),
		kubectl(m.Namespace, "delete", resource, m.Name, "--wait=false"),
		kubectl(m.Namespace, "patch", resource, m.Name, mergePatch, noFinalizers),
	}
}

// forgetClusterAPI cuts the provider's object loose, or the garbage collector would delete that too.
func forgetClusterAPI(m *clusterv1.Machine) []string {
	const resource, paused = "machines.cluster.x-k8s.io", `"annotations":{"` + clusterv1.PausedAnnotation + `":""}`
	ref := m.Spec.InfrastructureRef
	return []string{
		kubectl(m.Namespace, "patch", resource, m.Name, mergePatch, `'{"metadata":{`+paused+`}}'`),
		kubectl(m.Namespace, "patch", strings.ToLower(ref.Kind)+"."+ref.APIGroup, ref.Name, mergePatch, `'{"metadata":{`+paused+`,"ownerReferences":null}}'`),
		kubectl(m.Namespace, "delete", resource, m.Name, "--wait=false"),
		kubectl(m.Namespace, "patch", resource, m.Name, mergePatch, noFinalizers),
	}
}
