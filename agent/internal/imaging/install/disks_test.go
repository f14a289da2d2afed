package install

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

// rack has a disk of each kind, and some things that are none.
func rack(t *testing.T) string {
	root := t.TempDir()
	identify := strings.Repeat("\x00", 4+56+54) + "aSsmnu gSS D68 0VE OT1 B" + strings.Repeat(" ", 16)
	iso := func(label string) string { return fmt.Sprintf("%32768s\x01CD001%34s%-32s", "", "", label) }
	const usb = "0000:00:14.0/usb1/1-1/"
	for folder, files := range map[string]map[string]string{
		"0000:00:05.0/virtio2/block/vda": {"serial": "system", "device/vendor": "0x1af4"},
		"0000:00:06.0/virtio3/block/vdb": {"device/vendor": "0x1af4"},
		"0000:01:00.0/nvme/nvme0n1":      {"wwid": "eui.0025388b", "device/model": "Dell Ent NVMe  v2   ", "device/serial": "S61D  "},
		"0000:01:00.0/nvme/nvme0c0n1":    {"hidden": "1", "device/model": "Dell"},
		"0000:00:17.0/ata1/block/sda":    {"device/vendor": "ATA     ", "device/vpd_pg80": "\x00\x80\x00\x08  S3Z9NB", "device/vpd_pg89": identify},
		"0000:02:00.0/host1/block/sdb":   {"device/wwid": "naa.5000c500a1", "device/vpd_pg80": "\x00\x80\x00\x03ZC1", "queue/rotational": "1"},
		"0000:02:00.0/host1/block/sdc":   {"device/vendor": "QEMU", "device/model": "QEMU HARDDISK", "device/vpd_pg83": "\x00\x83\x00\x08\x02\x00\x00\x04hd-0"},
		usb + "6:0:0:0/block/sdd":        {"device/vendor": "DELL", "device/model": "IDSDM", "../../../idVendor": "413c", "../../../serial": "0123"},
		usb + "6:0:0:1/block/sde":        {"device/model": "Stick"},
		"0000:00:07.0/virtio4/block/vdc": {"device/vendor": "0x1af4"},
		"0000:00:17.0/ata2/block/sr0":    {"device/model": "Virtual CD"},
		"virtual/block/loop0":            {},
	} {
		folder = filepath.Join(root, "sys/devices", folder)
		files["size"] = "2097152"
		write(t, folder, files)
		if err := os.MkdirAll(root+"/sys/block", 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(folder, filepath.Join(root, "sys/block", filepath.Base(folder))); err != nil {
			t.Fatal(err)
		}
	}
	write(t, root, map[string]string{"dev/sde": iso("ANY"), "dev/vdc": iso("HOSTLEASE"), "dev/sda": iso("DEBIAN")})
	return root
}

func TestOnlyDisksAreListed(t *testing.T) {
	var names []string
	for _, d := range listDisks(rack(t)) {
		names = append(names, d.Name)
	}
	if want := []string{"nvme0n1", "sda", "sdb", "sdc", "sdd", "vda", "vdb"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestChoose(t *testing.T) {
	type hint = lease.DiskHint
	all := listDisks(rack(t))
	for name, tc := range map[string]struct {
		hint       hint
		data, want string // want is the link, or part of the refusal
	}{
		"virtio":                   {hint{DeviceName: "/dev/vda"}, "", byID + "virtio-system"},
		"NVMe, by udev's spelling": {hint{Model: "Dell_Ent_NVMe_v2"}, "", byID + "nvme-eui.0025388b"},
		"SATA":                     {hint{SerialNumber: "S3Z9NB"}, "", byID + "ata-Samsung_SSD_860_EVO_1TB_S3Z9NB"},
		"SAS":                      {hint{WWN: "5000C500A1"}, "", byID + "wwn-0x5000c500a1"},
		"a part of the model":      {hint{Model: "860 EVO"}, "", byID + "ata-Samsung_SSD_860_EVO_1TB_S3Z9NB"},
		"a platter":                {hint{Rotational: new(true)}, "", byID + "wwn-0x5000c500a1"},
		"SCSI with no WWN":         {hint{DeviceName: "sdc"}, "", byID + "scsi-0QEMU_QEMU_HARDDISK_hd-0"},
		"USB":                      {hint{DeviceName: byID + "usb-DELL_IDSDM_0123-0:0"}, "", byID + "usb-DELL_IDSDM_0123-0:0"},
		"no lasting name":          {hint{DeviceName: "vdb"}, "", "has no serial number"},
		"every field counts":       {hint{DeviceName: "vda", MinBytes: 2 << 30}, "", "matches no disk"},
		"no part of a serial":      {hint{SerialNumber: "sys"}, "", "matches no disk"},
		"the medium":               {hint{DeviceName: "sde"}, "", "matches no disk"},

		"data by another name":       {hint{SerialNumber: "ZC1"}, byID + "scsi-35000c500a1", "is the data disk"},
		"data by a distribution's":   {hint{SerialNumber: "ZC1"}, byID + "scsi-SSEAGATE_ST4000_ZC1", "is the data disk"},
		"data in a partition":        {hint{SerialNumber: "system"}, byID + "virtio-system-part2", "is the data disk"},
		"data by its namespace":      {hint{SerialNumber: "S61D"}, byID + "nvme-Dell_Ent_NVMe_v2_S61D_1", "is the data disk"},
		"data by its slot":           {hint{SerialNumber: "S61D"}, "/dev/disk/by-path/pci-0000:01:00.0-nvme-1", "is the data disk"},
		"data on its controller":     {hint{DeviceName: "sdb"}, "/dev/disk/by-path/pci-0000:02:00.0-sas-phy1-lun-0", "may be the data disk"},
		"data on another controller": {hint{DeviceName: "vda"}, "/dev/disk/by-path/pci-0000:02:00.0-sas-phy1-lun-0", byID + "virtio-system"},
		"unknown data":               {hint{DeviceName: "vda"}, "/dev/disk/by-label/ceph", "may be the data disk"},
		"a dead data disk":           {hint{SerialNumber: "system"}, byID + "wwn-0x5000dead", byID + "virtio-system"},
	} {
		d, err := all.choose(tc.hint, strings.Fields(tc.data))
		if d.link != tc.want && (err == nil || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%s: got %q, %v; want %q", name, d.link, err, tc.want)
		}
	}
}

func TestAnyProductDataGivesPlainNames(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	page := func() string {
		data := make([]byte, random.IntN(200))
		for i := range data {
			data[i] = "\x00\x01\x02\x02\x05 /a\n\xff"[random.IntN(10)]
		}
		return string(data)
	}
	for i := range 300 {
		write(t, root+"/sys/block/sda", map[string]string{
			"size": "1", "device/vendor": []string{"ATA", "HP"}[i%2], "device/vpd_pg80": page(), "device/vpd_pg83": page(), "device/vpd_pg89": page(),
		})
		for _, id := range listDisks(root)[0].ids {
			if unsafeInID.MatchString(id) {
				t.Fatalf("a disk is named %q", id)
			}
		}
	}
}

func TestMultipathIsNamed(t *testing.T) {
	root := rack(t)
	write(t, root, map[string]string{"sys/block/sdc/device/wwid": "naa.5000c500a1", "sys/block/sdc/device/vpd_pg80": "\x00\x80\x00\x03ZC1"})
	for _, hint := range []lease.DiskHint{{WWN: "0x5000c500a1"}, {DeviceName: "sdc"}} {
		if _, err := listDisks(root).choose(hint, nil); !strings.Contains(fmt.Sprint(err), "leave that disk one path") {
			t.Errorf("%+v: got %v", hint, err)
		}
	}
}
