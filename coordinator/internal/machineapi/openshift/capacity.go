package openshift

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

const (
	autoscalerPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	// ownedAnnotation lists the capacity annotations that are ours to change.
	// Any other was set by a user, and stays.
	ownedAnnotation = "hostlease.io/capacity-annotations"
)

// publishCapacity gives our MachineSets what the autoscaler needs to scale them from zero.
func (a *Adapter) publishCapacity(ctx context.Context, hosts []*v1alpha1.Host) error {
	return a.sets.Each(ctx, func(ctx context.Context, set *machinev1.MachineSet) (err error) {
		var m binding.Machine
		spec := set.Spec.Template.Spec
		if paused(set.Status.AuthoritativeAPI) || !ourGroup(spec) || readProviderSpec(spec, set.Namespace, &m) != nil {
			return nil // its Machines say why
		}
		capacity, found := machineapi.CapacityOf(hosts, m.Requirements)
		if next := withCapacity(set.Annotations, capacity, found); !maps.Equal(next, set.Annotations) {
			_, err = a.sets.Patch(ctx, set, func(set *machinev1.MachineSet) { set.Annotations = next })
		}
		return err
	})
}

func withCapacity(annotations map[string]string, c machineapi.Capacity, found bool) map[string]string {
	owned := strings.Split(annotations[ownedAnnotation], ",")
	next := map[string]string{}
	for key, value := range annotations {
		if key != ownedAnnotation && !slices.Contains(owned, key) {
			next[key] = value
		}
	}
	if !found {
		return next
	}
	cpus, mebibytes := strconv.FormatInt(c.Resources.Cpu().Value(), 10), strconv.FormatInt(c.Resources.Memory().Value()>>20, 10)
	wanted := map[string]string{
		autoscalerPrefix + "cpu": cpus, autoscalerPrefix + "memory": mebibytes + "Mi",
		"machine.openshift.io/vCPU": cpus, "machine.openshift.io/memoryMb": mebibytes, // for older autoscalers
	}
	if disk := c.Resources.StorageEphemeral(); !disk.IsZero() {
		wanted[autoscalerPrefix+"ephemeral-disk"] = strconv.FormatInt(disk.Value()>>20, 10) + "Mi"
	}
	if name, count := c.GPUs(); count > 0 {
		gpus := strconv.FormatInt(count, 10)
		wanted[autoscalerPrefix+"gpu-type"], wanted[autoscalerPrefix+"gpu-count"] = string(name), gpus
		if name == machineapi.NvidiaGPU { // older autoscalers know no other
			wanted["machine.openshift.io/GPU"] = gpus
		}
	}
	if c.Architecture != "" {
		wanted[autoscalerPrefix+"labels"] = corev1.LabelArchStable + "=" + c.Architecture
	}
	maps.DeleteFunc(wanted, func(key, _ string) bool { return next[key] != "" })
	if len(wanted) > 0 {
		next[ownedAnnotation] = strings.Join(slices.Sorted(maps.Keys(wanted)), ",")
	}
	maps.Copy(next, wanted)
	return next
}
