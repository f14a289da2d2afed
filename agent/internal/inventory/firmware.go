package inventory

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// maxFirmware and the cut of each text keep the list to a small part of a report.
const maxFirmware = 64

// ownFirmware is what the host can tell without a BMC.
func ownFirmware(root string) (firmware []lease.Firmware, secureBoot string) {
	text, _ := os.ReadFile(filepath.Join(root, "sys/class/dmi/id/bios_version")) // what is absent stays empty
	if version := strings.TrimSpace(string(text)); version != "" {
		firmware = []lease.Firmware{{Name: "BIOS", Version: version}}
	}
	// The value follows four bytes of attributes.
	if v, _ := os.ReadFile(filepath.Join(root, "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")); len(v) == 5 {
		secureBoot = map[byte]string{0: "Disabled", 1: "Enabled"}[v[4]]
	}
	return firmware, secureBoot
}

// WithVersions adds what the BMC knows. The host's own word on its BIOS and Secure Boot goes first.
func WithVersions(inv lease.Inventory, v bmc.Versions) lease.Inventory {
	own := inv.Firmware
	inv.Firmware, inv.SecureBoot = slices.Clone(own), cmp.Or(inv.SecureBoot, v.SecureBoot)
	for _, c := range v.Components {
		if len(inv.Firmware) < maxFirmware && !slices.ContainsFunc(own, func(f lease.Firmware) bool { return f.Name == c.Name }) {
			inv.Firmware = append(inv.Firmware, lease.Firmware{Name: fmt.Sprintf("%.80s", c.Name), Version: fmt.Sprintf("%.48s", c.Version)})
		}
	}
	return inv
}
