package openshift

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

func TestCapacityIsTheLeastAndSparesTheUsersOwn(t *testing.T) {
	host := func(cpus int32, memory, architecture string) *v1alpha1.Host {
		return &v1alpha1.Host{Status: v1alpha1.HostStatus{Inventory: &v1alpha1.Inventory{CPUs: cpus, Memory: resource.MustParse(memory), Architecture: architecture}}}
	}
	capacity, found := machineapi.CapacityOf([]*v1alpha1.Host{host(8, "64Gi", "amd64"), {}, host(32, "16Gi", "arm64")}, labels.Everything())
	users := map[string]string{autoscalerPrefix + "cpu": "4"}
	got := withCapacity(users, capacity, found)
	if got[autoscalerPrefix+"cpu"] != "4" || got["machine.openshift.io/vCPU"] != "8" || got[autoscalerPrefix+"memory"] != "16384Mi" || got[autoscalerPrefix+"labels"] != "" {
		t.Errorf("got %v", got)
	}
	if diff := cmp.Diff(users, withCapacity(got, capacity, false)); diff != "" {
		t.Errorf("with no Host left: %s", diff)
	}
}
