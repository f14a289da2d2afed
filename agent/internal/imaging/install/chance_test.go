package install

import (
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestNoDiskIsChosenByChance(t *testing.T) {
	type hint = lease.DiskHint
	root := rack(t)
	write(t, root, map[string]string{
		"dev/sdb": "XFSB", "dev/sdc": strings.Repeat("\x00", 1<<20), "dev/vda": "XFSB", "dev/nvme0n1": "XFSB", "sys/block/sdd/size": "4194304",
	})
	for _, d := range listDisks(root) {
		write(t, string(d.block), map[string]string{"queue/logical_block_size": "512"})
	}
	for name, tc := range map[string]struct {
		hint hint
		want string // the disk, or words of the refusal
	}{
		"a used disk by a name that swaps": {hint{DeviceName: "/dev/sdb"}, "may be another disk at each boot"},
		"one that the rest singles out":    {hint{DeviceName: "/dev/sdb", Rotational: new(true)}, "sdb"},
		"a blank one":                      {hint{DeviceName: "/dev/sdc"}, "sdc"},
		"the only one of its kind":         {hint{DeviceName: "/dev/nvme0n1"}, "nvme0n1"},
		"a name that follows the slot":     {hint{DeviceName: "/dev/vda"}, "vda"},
		"a lasting name":                   {hint{DeviceName: byID + "wwn-0x5000c500a1"}, "sdb"},
		"USB by its size":                  {hint{MinBytes: 2 << 30}, "is on USB"},
		"USB by the kernel's name":         {hint{DeviceName: "/dev/sdd"}, "is on USB"},
		"USB by its model":                 {hint{Model: "IDSDM"}, "sdd"},
		"USB by its serial number":         {hint{SerialNumber: "0123"}, "sdd"},
	} {
		written, err := (&installation{root: root}).chooseDisks(lease.InstallJob{SystemDisk: tc.hint})
		d := append(written, disk{})[0]
		if d.Name != tc.want && (err == nil || !strings.Contains(err.Error(), " "+tc.want+",")) {
			t.Errorf("%s: got %q, %v; want %q", name, d.Name, err, tc.want)
		}
	}
}

func TestNamespacesOfOneDriveAreToldApart(t *testing.T) {
	root := t.TempDir()
	for id, size := range map[string]string{"1": "2097152", "2": "4194304"} {
		write(t, root+"/sys/block/nvme0n"+id, map[string]string{"nsid": id, "size": size, "wwid": "eui.0" + id, "device/model": "PM", "device/serial": "S1"})
	}
	d, err := listDisks(root).choose(lease.DiskHint{SerialNumber: "S1", MinBytes: 2 << 30}, []string{byID + "nvme-PM_S1_2"})
	if err == nil || !strings.Contains(err.Error(), "nvme0n2 is the data disk") {
		t.Errorf("got %q, %v", d.Name, err)
	}
}
