package machineapi

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// maxSelectorTerms bounds the time that matching takes, for which all Machines
// wait. It lets a selector name each host of the largest fleet.
const maxSelectorTerms = 10000

// A minimum outside these bounds is a typo, such as a missing or a wrong unit.
const (
	maxCPUs   = 65536
	maxGPUs   = 1024
	minMemory = 16 << 20
	maxMemory = 1 << 50
)

// Requirements checks the fields that say what host a Machine wants. Its errors name the field.
func Requirements(hostSelector *metav1.LabelSelector, minimum *v1alpha1.Minimum, spreadBy string, image *v1alpha1.Image, hostReuse bool) (w binding.Requirements, err error) {
	w.HostReuse = hostReuse
	if w.Image, err = ReadImage(image); err != nil {
		return w, err
	}
	if w.Selector, err = Selector("hostSelector", hostSelector); err != nil {
		return w, err
	}
	if spreadBy != "" && len(validation.IsQualifiedName(spreadBy)) > 0 {
		return w, fmt.Errorf("spreadBy is %.100q, which no label can have as its key; write one key, such as rack or topology.kubernetes.io/zone", spreadBy)
	}
	w.SpreadBy = spreadBy
	w.Minimum, err = readMinimum(minimum)
	return w, err
}

// readMinimum rounds up to whole CPUs and GiB, in which the Hosts' labels count.
func readMinimum(m *v1alpha1.Minimum) (binding.Hardware, error) {
	if m == nil {
		return binding.Hardware{}, nil
	}
	cpu, memory := ptr.Deref(m.CPU, resource.Quantity{}), ptr.Deref(m.Memory, resource.Quantity{})
	var err error
	switch {
	case cpu.Sign() < 0 || cpu.CmpInt64(maxCPUs) > 0:
		err = fmt.Errorf("minimum.cpu is %s; write a number of logical processors from 0 to %d, such as 16", &cpu, maxCPUs)
	case memory.Sign() < 0 || memory.CmpInt64(maxMemory) > 0:
		err = fmt.Errorf("minimum.memory is %s; write an amount from 0 to 1Pi, such as 64Gi", &memory)
	case memory.Sign() > 0 && memory.CmpInt64(minMemory) < 0:
		err = fmt.Errorf("minimum.memory is %s bytes, which every host has; write it with a unit, such as 64Gi", &memory)
	case m.GPUs < 0 || m.GPUs > maxGPUs:
		err = fmt.Errorf("minimum.gpus is %d; write a number from 0 to %d", m.GPUs, maxGPUs)
	default:
		return binding.Hardware{GPUs: int64(m.GPUs), CPUs: cpu.Value(), MemoryGiB: (memory.Value() + 1<<30 - 1) >> 30}, nil
	}
	return binding.Hardware{}, err
}

// Selector checks a selector of Hosts. None matches every Host. Its errors name the field.
func Selector(field string, s *metav1.LabelSelector) (labels.Selector, error) {
	if s == nil {
		return labels.Everything(), nil
	}
	n := 2 * len(s.MatchLabels)
	for _, e := range s.MatchExpressions {
		n += 1 + len(e.Values)
	}
	if n > maxSelectorTerms {
		return labels.Everything(), fmt.Errorf("%s has %d keys and values, and the limit is %d", field, n, maxSelectorTerms)
	}
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %.1000s", field, err.Error())
	}
	return selector, nil
}
