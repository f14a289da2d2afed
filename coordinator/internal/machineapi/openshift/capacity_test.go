package openshift

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

func TestCapacityIsTheLeastAndSparesTheUsersOwn(t *testing.T) {
	host := func(cpus int32, memory, architecture string) *v1alpha1.Host {
		return &v1alpha1.Host{Status: v1alpha1.HostStatus{Inventory: &v1alpha1.Inventory{CPUs: cpus, Memory: resource.MustParse(memory), Architecture: architecture}}}
	}
	capacity, found := machineapi.CapacityOf([]*v1alpha1.Host{host(8, "64Gi", "amd64"), {}, host(32, "16Gi", "arm64")}, binding.Requirements{Selector: labels.Everything()})
	users := map[string]string{autoscalerPrefix + "cpu": "4"}
	got := withCapacity(users, capacity, found)
	if got[autoscalerPrefix+"cpu"] != "4" || got["machine.openshift.io/vCPU"] != "8" || got[autoscalerPrefix+"memory"] != "16384Mi" || got[autoscalerPrefix+"labels"] != "" {
		t.Errorf("got %v", got)
	}
	if diff := cmp.Diff(users, withCapacity(got, capacity, false)); diff != "" {
		t.Errorf("with no Host left: %s", diff)
	}
}

func TestGPUsAndDiskAreAnnotated(t *testing.T) {
	for gpu, older := range map[corev1.ResourceName]string{"nvidia.com/gpu": "8", "amd.com/gpu": ""} {
		got := withCapacity(nil, machineapi.Capacity{Resources: corev1.ResourceList{
			gpu: resource.MustParse("8"), "habana.ai/gaudi": resource.MustParse("1"), corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		}}, true)
		for key, want := range map[string]string{
			autoscalerPrefix + "gpu-type": string(gpu), autoscalerPrefix + "gpu-count": "8", "machine.openshift.io/GPU": older,
			autoscalerPrefix + "ephemeral-disk": "102400Mi",
		} {
			if got[key] != want {
				t.Errorf("%s: %s is %q, want %q", gpu, key, got[key], want)
			}
		}
	}
}
