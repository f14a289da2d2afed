package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/cluster"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// capacity is what the autoscaler learns of a pool that has no Machines.
type capacity struct {
	cpus, mebibytes int64
	architecture    string
}

func capacityOf(l *lab.Lab, api cluster.MachineAPI, pool *lab.Pool) capacity {
	if api == cluster.ClusterAPI {
		s := lab.Get[infrav1.HostleaseMachineTemplate](l, pool.Name).Status
		return capacity{s.Capacity.Cpu().Value(), s.Capacity.Memory().Value() >> 20, s.NodeInfo.Architecture}
	}
	const prefix = "capacity.cluster-autoscaler.kubernetes.io/"
	annotations := lab.Get[machinev1.MachineSet](l, pool.Name).Annotations
	// What is missing or malformed comes out as zero.
	cpus, _ := resource.ParseQuantity(annotations[prefix+"cpu"])
	memory, _ := resource.ParseQuantity(annotations[prefix+"memory"])
	architecture, _ := strings.CutPrefix(annotations[prefix+"labels"], "kubernetes.io/arch=")
	return capacity{cpus.Value(), memory.Value() >> 20, architecture}
}

func TestEmptyPoolPublishesCapacity(t *testing.T) { lab.UnderEachAPI(t, emptyPoolPublishesCapacity) }

func emptyPoolPublishesCapacity(t *testing.T, api cluster.MachineAPI) {
	l := lab.Start(t, lab.Under(api))
	rack := map[string]string{"rack": "r1"}
	pool := l.CreatePool("workers", 0, lab.Selecting(rack))
	waitCapacity := func(want capacity) {
		l.Wait(fmt.Sprintf("capacity %+v", want), func() bool { return capacityOf(l, api, pool) == want })
	}

	l.AddHost("elsewhere")
	h := l.AddHost("matching", lab.Labels(rack))
	inventory := h.Object().Status.Inventory
	if inventory.CPUs == 0 || inventory.Memory.IsZero() {
		t.Fatalf("the Host's inventory is %+v", inventory)
	}
	waitCapacity(capacity{int64(inventory.CPUs), inventory.Memory.Value() >> 20, runtime.GOARCH})

	l.DeleteHost(h) // the other Host does not count
	waitCapacity(capacity{})
}
