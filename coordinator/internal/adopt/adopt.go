// Package adopt gives a running Node a Machine.
//
// Prepare only reads. Apply makes the Machine and then binds the Host, and each
// of its writes finds that of an earlier run, so it can be repeated.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/node"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

// Request names what to adopt.
type Request struct {
	// Name is the Host's, and will be the Machine's.
	Namespace, Name, Node string
	// Cluster is Cluster API's. If it is empty and there is just one, it is that.
	Cluster      string
	ControlPlane bool
}

// Plan is an adoption that nothing stands against.
type Plan struct {
	Host    *v1alpha1.Host
	Node    *corev1.Node
	Binding *v1alpha1.Binding
	// Create lists the objects that are still to be made, in order.
	Create []client.Object

	client client.Client
}

// Prepare returns the Plan, or why the adoption is refused.
func Prepare(ctx context.Context, c client.Client, r Request) (*Plan, error) {
	p := &Plan{Host: &v1alpha1.Host{}, Node: &corev1.Node{}, client: c}
	if err := c.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, p.Host); store.Absent(err) {
		return nil, fmt.Errorf("there is no Host %s in namespace %s; pass --namespace, or run 'hostlease-coordinator enroll %[1]s --out DIR' and install its agent", r.Name, r.Namespace)
	} else if err != nil {
		return nil, err
	}
	api, err := chooseAPI(ctx, c, r)
	if err != nil {
		return nil, err
	}
	if err := api.nodes.Get(ctx, client.ObjectKey{Name: r.Node}, p.Node); store.Absent(err) {
		return nil, fmt.Errorf("there is no Node %s%s; see 'kubectl get nodes', and name it with --node", r.Node, api.where())
	} else if err != nil {
		return nil, fmt.Errorf("read Node %s%s: %w", r.Node, api.where(), err)
	}
	p.Binding = &v1alpha1.Binding{
		// A host that Hostlease provisioned before keeps its binding, and so needs no order.
		ID: cmp.Or(p.Host.Status.UnknownBindingID, uuid.NewString()), Stage: v1alpha1.StageBound, Cluster: api.cluster, KeepFor: p.Host.Status.KeptFor,
		Machine: v1alpha1.MachineReference{Kind: api.kind, Name: r.Name, ID: uuid.Must(uuid.NewV7()).String()},
		Node:    &v1alpha1.AdoptedNode{Name: p.Node.Name, ProviderID: p.Node.Spec.ProviderID},
	}
	if err := p.resume(ctx, api); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkHost(p.Host, p.Binding), checkSameServer(p.Host, p.Node)); err != nil {
		return nil, err
	}
	if node.IsControlPlane(p.Node) && !r.ControlPlane {
		return nil, fmt.Errorf("Node %s is of the control plane, and deleting its Machine would erase its etcd member's data; to adopt it all the same, pass --control-plane", p.Node.Name)
	}
	return p, errors.Join(p.checkBareMetalHosts(ctx), p.checkMachines(ctx))
}

// resume takes over the IDs of an earlier run, and lists what that left undone.
func (p *Plan) resume(ctx context.Context, api machineAPI) error {
	made := map[int]bool{}
	for i, o := range api.objects(p) {
		err := p.client.Get(ctx, client.ObjectKeyFromObject(o), o)
		if store.Absent(err) {
			continue
		} else if err != nil {
			return err
		}
		a := o.GetAnnotations()
		switch {
		case a[v1alpha1.NodeAnnotation] != p.Node.Name || a[v1alpha1.HostAnnotation] != p.Host.Name:
			return fmt.Errorf("namespace %s has a Machine called %s already, which is not for this Node; remove it, or enrol the host under another name", o.GetNamespace(), o.GetName())
		case o.GetDeletionTimestamp() != nil:
			return fmt.Errorf("Machine %s is being deleted; wait until it is gone", o.GetName())
		case i == 0: // it holds the binding
			p.Binding.ID, p.Binding.Machine.ID, p.Binding.Node.ProviderID = a[v1alpha1.BindingAnnotation], a[v1alpha1.MachineIDAnnotation], a[v1alpha1.NodeProviderIDAnnotation]
		}
		made[i] = true
	}
	for i, o := range api.objects(p) {
		if !made[i] {
			p.Create = append(p.Create, o)
		}
	}
	return nil
}

// Apply returns the Host as it has the binding.
func (p *Plan) Apply(ctx context.Context) (*v1alpha1.Host, error) {
	for _, o := range p.Create {
		if err := p.client.Create(ctx, o); err != nil {
			return nil, err
		}
	}
	return store.Edit(ctx, p.client, retry.DefaultRetry, client.ObjectKeyFromObject(p.Host), &v1alpha1.Host{}, func(host *v1alpha1.Host) error {
		if err := checkHost(host, p.Binding); err != nil || host.Spec.Binding != nil {
			return err
		}
		host.Spec.Binding = p.Binding
		host.Spec.Revise()
		controllerutil.AddFinalizer(host, v1alpha1.HostFinalizer)
		return nil
	})
}
