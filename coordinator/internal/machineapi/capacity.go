package machineapi

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// NvidiaGPU is the resource of Nvidia's device plugin.
const NvidiaGPU corev1.ResourceName = "nvidia.com/gpu"

// devicePlugins name an accelerator's resource, by how its PCI ID starts.
var devicePlugins = []struct {
	idPrefix string
	resource corev1.ResourceName
}{
	{"10de:", NvidiaGPU},
	{"1002:", "amd.com/gpu"},
	{"1da3:", "habana.ai/gaudi"},
	{"8086:56", "gpu.intel.com/i915"},  // Flex, and Arc A
	{"8086:0bd", "gpu.intel.com/i915"}, // Max
	{"8086:e2", "gpu.intel.com/xe"},    // Arc B
}

// Capacity is what any host of a pool has at least, so that the autoscaler never
// counts on more than it may get.
type Capacity struct {
	// Resources always has CPU and memory.
	Resources corev1.ResourceList
	// Architecture is empty if the hosts differ in it.
	Architecture string
}

// GPUs returns the accelerator of which there are most.
func (c Capacity) GPUs() (name corev1.ResourceName, count int64) {
	for _, plugin := range devicePlugins {
		if n := c.Resources[plugin.resource]; n.Value() > count {
			name, count = plugin.resource, n.Value()
		}
	}
	return name, count
}

// CapacityOf returns false if no Host that fits has an inventory.
func CapacityOf(hosts []*v1alpha1.Host, wanted binding.Requirements) (c Capacity, found bool) {
	for _, h := range hosts {
		inv := h.Status.Inventory
		if inv == nil || inv.CPUs <= 0 || inv.Memory.Sign() <= 0 {
			continue
		}
		if !wanted.Selector.Matches(labels.Set(h.Labels)) || !binding.HardwareOf(h).Meets(wanted.Minimum) {
			continue
		}
		has := resourcesOf(inv, wanted.Image != nil)
		if !found {
			c, found = Capacity{has, inv.Architecture}, true
		}
		for name, least := range c.Resources {
			if own := has[name]; own.Sign() <= 0 {
				delete(c.Resources, name)
			} else if own.Cmp(least) < 0 {
				c.Resources[name] = own
			}
		}
		if inv.Architecture != c.Architecture {
			c.Architecture = ""
		}
	}
	return c, found
}

// resourcesOf is what a Node on the host would have.
func resourcesOf(inv *v1alpha1.Inventory, withImage bool) corev1.ResourceList {
	has := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(inv.CPUs), resource.DecimalSI),
		corev1.ResourceMemory: inv.Memory.DeepCopy(),
	}
	switch {
	case withImage && len(inv.Disks) > 0: // the inventory does not say which disk takes the image
		smallest := slices.MinFunc(inv.Disks, func(a, b v1alpha1.Disk) int { return a.Size.Cmp(b.Size) })
		has[corev1.ResourceEphemeralStorage] = smallest.Size.DeepCopy()
	case !withImage && inv.EphemeralStorage != nil:
		has[corev1.ResourceEphemeralStorage] = inv.EphemeralStorage.DeepCopy()
	}
	for _, a := range inv.Accelerators {
		for _, plugin := range devicePlugins {
			if strings.HasPrefix(a.ID, plugin.idPrefix) {
				count := has[plugin.resource]
				has[plugin.resource] = *resource.NewQuantity(count.Value()+1, resource.DecimalSI)
			}
		}
	}
	return has
}
