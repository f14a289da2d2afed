package machineapi

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Addresses are a Machine's, from its host's.
func Addresses(s binding.MachineStatus) []corev1.NodeAddress {
	var out []corev1.NodeAddress
	for _, ip := range s.IPs {
		out = append(out, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	return append(out,
		corev1.NodeAddress{Type: corev1.NodeHostName, Address: s.Hostname},
		corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: s.Hostname})
}

// Capacity is what any host of a pool has at least, so that the autoscaler never
// counts on more than it may get.
type Capacity struct {
	CPUs   int32
	Memory resource.Quantity
	// Architecture is empty if the hosts differ in it.
	Architecture string
}

// CapacityOf returns false if no matching Host has an inventory.
func CapacityOf(hosts []*v1alpha1.Host, selector labels.Selector) (c Capacity, found bool) {
	for _, h := range hosts {
		inv := h.Status.Inventory
		if inv == nil || inv.CPUs == 0 || inv.Memory.IsZero() || !selector.Matches(labels.Set(h.Labels)) {
			continue
		}
		if !found {
			c, found = Capacity{inv.CPUs, inv.Memory.DeepCopy(), inv.Architecture}, true
		}
		c.CPUs = min(c.CPUs, inv.CPUs)
		if memory := inv.Memory.DeepCopy(); memory.Cmp(c.Memory) < 0 {
			c.Memory = memory
		}
		if inv.Architecture != c.Architecture {
			c.Architecture = ""
		}
	}
	return c, found
}
