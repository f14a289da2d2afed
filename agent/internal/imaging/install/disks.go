package install

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
	"github.com/hostlease/hostlease/lease"
)

const byID = "/dev/disk/by-id/"

// disk is as the kernel alone describes it.
type disk struct {
	lease.Disk
	block sysfs.Device
	// ids are the names that udev will give it in byID, the surest first.
	ids []string
	// link is the path of the first that no other disk has. Only choose sets it.
	link string
	// hasSystem and unreadable say that it may hold a tenant's files.
	hasSystem, unreadable bool
}

func (d disk) node() string { return d.block.Node() }

// same sees through two paths to one disk. Some models give every drive the same WWN.
func (d disk) same(other disk) bool {
	return d.Name == other.Name || d.WWN != "" && d.WWN == other.WWN && d.Serial == other.Serial
}

type disks []disk

func (ds disks) nodes() (all []string) {
	for _, d := range ds {
		all = append(all, d.node())
	}
	return all
}

func (ds disks) described() (all []lease.Disk) {
	for _, d := range ds {
		all = append(all, d.Disk)
	}
	return all
}

// noDisk matches optical and floppy drives, and an eMMC's special areas.
var noDisk = regexp.MustCompile(`^((sr|fd)\d+|mmcblk\d+(boot\d+|rpmb))$`)

// listDisks leaves out boot media, and what is no hardware.
func listDisks(root string) (all disks) {
	for _, b := range sysfs.Glob(filepath.Join(root, "sys/block/*")) {
		if _, err := os.Stat(b.Path("device")); err != nil || noDisk.MatchString(b.Name()) || b.Read("hidden") == "1" || b.Number("size") == 0 || isBootMedium(root, b) {
			continue
		}
		d := disk{block: b, Disk: lease.Disk{Name: b.Name(), SizeBytes: b.Number("size") * sysfs.SectorBytes, Rotational: b.Read("queue/rotational") == "1"}}
		d.identify()
		d.inspect(root)
		all = append(all, d)
	}
	return all
}

// isBootMedium finds an ISO that is Hostlease's, or is on something that can be pulled out.
// A built-in disk to which someone once copied another ISO stays a disk.
func isBootMedium(root string, b sysfs.Device) bool {
	const descriptorAt, labelAt, labelEnd = 16 * 2048, 40, 72
	file, err := os.Open(filepath.Join(root, b.Node()))
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, labelEnd)
	if _, err := file.ReadAt(head, descriptorAt); err != nil || !bytes.HasPrefix(head, []byte("\x01CD001")) {
		return false
	}
	return bytes.Contains(bytes.ToUpper(head[labelAt:]), []byte("HOSTLEASE")) || b.Read("removable") == "1" || usbDevice(b) != ""
}

func (d disk) hasConfigDrive(root string) bool {
	file, err := os.Open(filepath.Join(root, d.node()))
	if err != nil {
		return false
	}
	defer file.Close()
	return bootdisk.HasData(file, d.block.Number("queue/logical_block_size"))
}

// usbDevice returns the folder of the USB device that b is part of, if any.
func usbDevice(b sysfs.Device) sysfs.Device {
	for folder := string(b); strings.Contains(folder, "/usb"); folder = filepath.Dir(folder) {
		if device := sysfs.Device(folder); device.Read("idVendor") != "" {
			return device
		}
	}
	return ""
}

// identify follows udev's 60-persistent-storage.rules.
func (d *disk) identify() {
	b := d.block
	d.Model, d.Serial = b.Read("device/model"), cmp.Or(b.Read("serial"), b.Read("device/serial"))
	switch {
	case strings.HasPrefix(d.Name, "vd"):
		d.addID("virtio-", d.Serial)
	case strings.HasPrefix(d.Name, "nvme"):
		d.WWN = b.Read("wwid")
		d.addID("nvme-", d.WWN)
		d.addID("nvme-", d.Model, d.Serial)
		d.addID("nvme-", d.Model, d.Serial, b.Read("nsid"))
	case strings.HasPrefix(d.Name, "mmcblk"):
		d.Model = b.Read("device/name")
		d.addID("mmc-", d.Model, d.Serial)
	default:
		d.identifySCSI()
	}
}

// identifySCSI serves SAS, SATA, RAID volumes and USB.
func (d *disk) identifySCSI() {
	b, vendor := d.block, d.block.Read("device/vendor")
	d.Serial = text(d.page("80"))
	if usb := usbDevice(b); usb != "" { // udev asks the bridge, not the disk
		if d.Serial = usb.Read("serial"); d.Serial != "" {
			address := strings.Split(filepath.Base(filepath.Dir(filepath.Dir(string(b)))), ":") // host, bus, target, LUN
			d.addID("usb-", vendor, d.Model, d.Serial+"-"+strings.Join(address[min(2, len(address)):], ":"))
		}
		return
	}
	if naa, ok := strings.CutPrefix(b.Read("device/wwid"), "naa."); ok {
		d.WWN = "0x" + naa
		d.addID("wwn-", d.WWN)
		d.addID("scsi-3", naa)
	} else if eui, ok := strings.CutPrefix(b.Read("device/wwid"), "eui."); ok {
		d.WWN = "eui." + eui
		d.addID("scsi-2", eui)
	}
	// SCSI cuts an ATA disk's model to 16 characters. This page ends with the disk's own IDENTIFY data.
	const modelAt, modelBytes = 56 + 54, 40
	if ata := d.page("89"); vendor == "ATA" && len(ata) >= modelAt+modelBytes {
		model := ata[modelAt:][:modelBytes]
		for i := 0; i < modelBytes; i += 2 {
			model[i], model[i+1] = model[i+1], model[i]
		}
		d.Model = text(model)
		d.addID("ata-", d.Model, d.Serial)
	} else if d.WWN == "" {
		d.addTextDesignators(vendor)
	}
}

// addTextDesignators names a disk with no WWN as scsi_id does.
func (d *disk) addTextDesignators(vendor string) {
	const header, ascii, vendorSpecific, t10 = 4, 2, 0, 1
	found := map[byte]string{}
	for rest := d.page("83"); len(rest) >= header && len(rest) >= header+int(rest[3]); rest = rest[header+int(rest[3]):] {
		if kind := rest[1] & 0x3f; rest[0]&0x0f == ascii { // a port's designator has higher bits set
			found[kind] = cmp.Or(found[kind], text(rest[header:][:rest[3]]))
		}
	}
	switch {
	case found[t10] != "":
		d.addID("scsi-1", found[t10])
	case found[vendorSpecific] != "":
		// scsi_id joins the two as they are padded.
		d.addID("scsi-0", text(fmt.Appendf(nil, "%-8s%-16s%s", vendor, d.Model, found[vendorSpecific])))
	}
}

// page returns a page of SCSI's vital product data, after its header.
func (d disk) page(number string) []byte {
	data, _ := os.ReadFile(d.block.Path("device/vpd_pg" + number)) // not every disk has it
	return data[min(len(data), 4):]
}

func text(padded []byte) string { return strings.Trim(string(padded), " \x00\n") }

// unsafeInID matches what udev replaces in a name.
var unsafeInID = regexp.MustCompile(`\s+|[^0-9A-Za-z#+\-.:=@_]`)

func asID(text string) string { return unsafeInID.ReplaceAllString(text, "_") }

// addID adds nothing if a part is unknown.
func (d *disk) addID(prefix string, parts ...string) {
	if !slices.Contains(parts, "") {
		d.ids = append(d.ids, prefix+asID(strings.Join(parts, " ")))
	}
}
