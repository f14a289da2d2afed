package status

import (
	"cmp"
	"slices"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// maxFirmware is as many as an agent lists.
const maxFirmware = 64

// keepFirmware fills in what a restarted agent has yet to hear from its BMC. shown may be nil.
func keepFirmware(in, shown *v1alpha1.Inventory) {
	if shown == nil {
		return
	}
	in.SecureBoot = cmp.Or(in.SecureBoot, shown.SecureBoot)
	reported := in.Firmware
	for _, old := range shown.Firmware {
		if len(in.Firmware) < maxFirmware && !slices.ContainsFunc(reported, func(f v1alpha1.Firmware) bool { return f.Name == old.Name }) {
			in.Firmware = append(in.Firmware, old)
		}
	}
}
