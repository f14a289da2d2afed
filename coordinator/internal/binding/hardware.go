package binding

import (
	"cmp"
	"strconv"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Hardware is what a host has, or what a Machine needs at least.
type Hardware struct{ GPUs, CPUs, MemoryGiB int64 }

// HardwareOf goes by the Host's labels, which outlast a restore. What is not known is zero.
func HardwareOf(h *v1alpha1.Host) Hardware {
	number := func(label string) (n int64) {
		if text := h.Labels[label]; text != "" {
			n, _ = strconv.ParseInt(text, 10, 32)
		}
		return n
	}
	return Hardware{number(v1alpha1.GPUsLabel), number(v1alpha1.CPUsLabel), number(v1alpha1.MemoryGiBLabel)}
}

// Meets says that h has all of the minimum.
func (h Hardware) Meets(minimum Hardware) bool {
	return h.GPUs >= minimum.GPUs && h.CPUs >= minimum.CPUs && h.MemoryGiB >= minimum.MemoryGiB
}

// Compare puts the less capable first: GPUs count most, then CPUs, then memory.
func (h Hardware) Compare(other Hardware) int {
	return cmp.Or(cmp.Compare(h.GPUs, other.GPUs), cmp.Compare(h.CPUs, other.CPUs), cmp.Compare(h.MemoryGiB, other.MemoryGiB))
}
