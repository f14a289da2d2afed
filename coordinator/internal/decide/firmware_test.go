package decide

import (
	"fmt"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestFirmwareOutlastsAnAgentsRestart(t *testing.T) {
	bios, flashed, card := lease.Firmware{Name: "BIOS", Version: "1"}, lease.Firmware{Name: "BIOS", Version: "2"}, lease.Firmware{Name: "Card", Version: "4"}
	for name, tc := range map[string]struct {
		reported lease.Inventory
		want     string
	}{
		"an unread BMC changes nothing": {lease.Inventory{FirmwarePartial: true}, "[{BIOS 1} {Card 4}] Enabled"},
		"the host's own word is news":   {lease.Inventory{FirmwarePartial: true, Firmware: []lease.Firmware{flashed}, SecureBoot: "Disabled"}, "[{BIOS 2} {Card 4}] Disabled"},
		"a whole list drops a part":     {lease.Inventory{Firmware: []lease.Firmware{bios}}, "[{BIOS 1}] "},
	} {
		f := given(func(f *Facts) {
			f.Agent.Report.Inventory = lease.Inventory{Firmware: []lease.Firmware{bios, card}, SecureBoot: "Enabled"}
		})
		f.Host.Status = hostStatus(f, nil)
		f.Agent.Report.Inventory = tc.reported
		if in := hostStatus(f, nil).Inventory; fmt.Sprint(in.Firmware, " ", in.SecureBoot) != tc.want {
			t.Errorf("%s: got %v and %q, want %s", name, in.Firmware, in.SecureBoot, tc.want)
		}
	}
}
