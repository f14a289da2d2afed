package machineapi

import (
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

func TestCapacityIsWhatEveryHostThatFitsHas(t *testing.T) {
	host := func(cpus int32, gpus int, id string) *v1alpha1.Host {
		h := &v1alpha1.Host{Status: v1alpha1.HostStatus{Inventory: &v1alpha1.Inventory{
			CPUs: cpus, Memory: resource.MustParse("64Gi"), EphemeralStorage: new(resource.MustParse("100Gi")),
			Disks:        []v1alpha1.Disk{{Size: resource.MustParse("4Ti")}, {Size: resource.MustParse("400Gi")}},
			Accelerators: slices.Repeat([]v1alpha1.Accelerator{{ID: id}}, gpus),
		}}}
		h.Labels = map[string]string{v1alpha1.GPUsLabel: strconv.Itoa(gpus)}
		return h
	}
	small, four, eight, amd := host(8, 0, ""), host(64, 4, "10de:2330"), host(32, 8, "10de:20b2"), host(32, 2, "1002:740f")
	older := host(8, 0, "")
	older.Status.Inventory.EphemeralStorage = nil
	type resources = map[corev1.ResourceName]string
	for name, tc := range map[string]struct {
		hosts  []*v1alpha1.Host
		wanted binding.Requirements
		want   resources
	}{
		"one has no GPU": {hosts: []*v1alpha1.Host{four, small}, want: resources{"cpu": "8", "memory": "64Gi", "ephemeral-storage": "100Gi"}},
		"the minimum leaves it out": {
			[]*v1alpha1.Host{eight, small, four}, binding.Requirements{Minimum: binding.Hardware{GPUs: 1}},
			resources{"cpu": "32", "memory": "64Gi", "ephemeral-storage": "100Gi", "nvidia.com/gpu": "4"},
		},
		"none meets the minimum": {[]*v1alpha1.Host{four}, binding.Requirements{Minimum: binding.Hardware{GPUs: 5}}, resources{}},
		"two vendors":            {hosts: []*v1alpha1.Host{amd, four}, want: resources{"cpu": "32", "memory": "64Gi", "ephemeral-storage": "100Gi"}},
		"an older agent":         {hosts: []*v1alpha1.Host{small, older}, want: resources{"cpu": "8", "memory": "64Gi"}},
		"an image": {
			[]*v1alpha1.Host{amd}, binding.Requirements{Image: &binding.Image{}},
			resources{"cpu": "32", "memory": "64Gi", "ephemeral-storage": "400Gi", "amd.com/gpu": "2"},
		},
	} {
		tc.wanted.Selector = labels.Everything()
		c, found := CapacityOf(tc.hosts, tc.wanted)
		got := resources{}
		for name, quantity := range c.Resources {
			got[name] = quantity.String()
		}
		if diff := cmp.Diff(tc.want, got); diff != "" || found != (len(tc.want) > 0) {
			t.Errorf("%s: found %t (-want +got)\n%s", name, found, diff)
		}
	}
}
