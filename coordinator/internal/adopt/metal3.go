package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const detachedAnnotation = "baremetalhost.metal3.io/detached"

// restingStates are those in which Metal3 heeds the annotation.
var restingStates = []string{"", "provisioned", "externally provisioned", "available", "ready", "unmanaged"}

// bareMetalHost has the fields of Metal3's kind that tie it to a server.
type bareMetalHost struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		BootMACAddress string `json:"bootMACAddress"`
	} `json:"spec"`
	Status struct {
		OperationalStatus string `json:"operationalStatus"`
		Provisioning      struct {
			State string `json:"state"`
		} `json:"provisioning"`
		Hardware struct {
			Hostname     string `json:"hostname"`
			SystemVendor struct {
				SerialNumber string `json:"serialNumber"`
			} `json:"systemVendor"`
		} `json:"hardware"`
	} `json:"status"`
}

func (p *Plan) checkBareMetalHosts(ctx context.Context) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHostList"})
	if err := p.client.List(ctx, &list); err != nil && !store.Absent(err) {
		return fmt.Errorf("look for Metal3's BareMetalHosts: %w; use a kubeconfig that may list them in all namespaces", err)
	}
	var owners []error
	for _, item := range list.Items {
		var h bareMetalHost
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &h); err != nil {
			return fmt.Errorf("read BareMetalHost %s/%s: %w", item.GetNamespace(), item.GetName(), err)
		}
		switch state := h.Status.Provisioning.State; {
		case !p.isServerOf(h):
		case !metav1.HasAnnotation(h.ObjectMeta, detachedAnnotation):
			owners = append(owners, fmt.Errorf("BareMetalHost %s/%s still owns Node %s, and may power or erase it. To detach it, run:\n  %s", h.Namespace, h.Name, p.Node.Name,
				kubectl(h.Namespace, "annotate", "baremetalhosts.metal3.io", h.Name, detachedAnnotation+"=")))
		case h.Status.OperationalStatus != "detached" && !slices.Contains(restingStates, state):
			owners = append(owners, fmt.Errorf("BareMetalHost %s/%s is %s, and is not detached before that ends; wait for it", h.Namespace, h.Name, state))
		}
	}
	return errors.Join(owners...)
}

// isServerOf takes any sign, since a needless refusal costs only an annotation.
func (p *Plan) isServerOf(h bareMetalHost) bool {
	id, hardware := p.Node.Spec.ProviderID, h.Status.Hardware
	// Its providers have written scheme://namespace/name/… and scheme://UID.
	if strings.Contains(id+"/", "/"+h.Namespace+"/"+h.Name+"/") || strings.HasSuffix(id, "/"+string(h.UID)) || p.Node.Labels["metal3.io/uuid"] == string(h.UID) {
		return true
	}
	var nics []v1alpha1.NIC
	if inventory := p.Host.Status.Inventory; inventory != nil {
		nics = inventory.NICs
	}
	same := func(a, b string) bool { return a != "" && strings.EqualFold(a, b) }
	return h.Name == p.Node.Name || same(hardware.Hostname, p.Node.Name) || same(hardware.SystemVendor.SerialNumber, p.Host.Status.Identity.Serial) ||
		slices.ContainsFunc(nics, func(n v1alpha1.NIC) bool { return same(n.MAC, h.Spec.BootMACAddress) })
}
