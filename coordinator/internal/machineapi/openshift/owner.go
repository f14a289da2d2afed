package openshift

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
)

// setRef returns the reference to o's MachineSet, or nil.
func setRef(o *machinev1.Machine) *metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(o); ref != nil && ref.Kind == "MachineSet" {
		return ref
	}
	return nil
}

func setName(o *machinev1.Machine) string { return ptr.Deref(setRef(o), metav1.OwnerReference{}).Name }

// poolOf makes a Machine that has no MachineSet a pool of its own.
func poolOf(o *machinev1.Machine) binding.Pool {
	if set := setName(o); set != "" {
		return binding.Pool{Namespace: o.Namespace, Kind: binding.MachineSetPool, Name: set}
	}
	return binding.Pool{Namespace: o.Namespace, Kind: binding.SingleMachinePool, Name: o.Name}
}

// complete is view, with what other objects add.
func (a *Adapter) complete(o *machinev1.Machine) *binding.Machine {
	m := a.placed(o)
	if m != nil {
		m.Origin = machineapi.OriginOf(o, setRef(o), a.sets.Get(setName(o)))
		if m.HealthChecks = a.healthChecks(o); setRef(o) != nil {
			m.PoolCRDs = []string{"machinesets." + machinev1.GroupName}
		}
	}
	return m
}
