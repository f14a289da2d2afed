package status

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// HardwareLabels returns a Host's labels under [v1alpha1.HardwareLabelPrefix].
// Their values are valid whatever the agent reports. What is unknown has none.
func HardwareLabels(in lease.Inventory) map[string]string {
	labels := map[string]string{
		v1alpha1.ArchLabel:         labelValue(in.Architecture),
		v1alpha1.ManufacturerLabel: labelValue(in.Manufacturer),
		v1alpha1.ModelLabel:        labelValue(in.Model),
		v1alpha1.GPUModelLabel:     labelValue(commonestModel(in.Accelerators)),
	}
	if in.CPUs > 0 {
		labels[v1alpha1.CPUsLabel] = strconv.Itoa(int(in.CPUs))
	}
	if in.MemoryBytes >= 1<<20 {
		labels[v1alpha1.MemoryGiBLabel] = strconv.FormatInt(installedGiB(in.MemoryBytes), 10)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	if len(labels) > 0 { // an empty inventory does not say that there are none
		labels[v1alpha1.GPUsLabel] = strconv.Itoa(len(in.Accelerators))
	}
	return labels
}

// installedGiB is what a server is sold with. Its firmware and kernel keep up to
// a twentieth and 512 MiB, so this is the roundest number that far above what is usable.
func installedGiB(usableBytes int64) int64 {
	usable := usableBytes >> 20
	least, most := (usable+1023)>>10, (usable+usable/20+512)>>10
	for most&(most-1) >= least {
		most &= most - 1 // drops the lowest bit
	}
	return max(least, most)
}

// commonestModel passes over a lone display card among a server's GPUs.
func commonestModel(accelerators []lease.Accelerator) (model string) {
	counts := map[string]int{}
	for _, a := range accelerators {
		if counts[a.Model]++; counts[a.Model] > counts[model] {
			model = a.Model
		}
	}
	return model
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// labelValue makes "Dell Inc." into "Dell-Inc".
func labelValue(text string) string {
	text = strings.TrimLeft(notInLabel.ReplaceAllString(text, "-"), "-_.")
	return strings.TrimRight(text[:min(len(text), validation.LabelValueMaxLength)], "-_.")
}
