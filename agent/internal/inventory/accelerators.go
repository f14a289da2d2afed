package inventory

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/lease"
)

// PCI base classes and vendors.
const (
	displayClass     = "03"
	acceleratorClass = "12"

	intel         = "8086"
	amdGraphics   = "1002"
	amdProcessors = "1022"
)

// consoles are the vendors and devices whose display controllers only show a screen.
var consoles = []string{
	// BMCs: ASPEED, Matrox, XGI, Silicon Motion, Huawei's iBMC, and ATI's ES1000, Rage XL and Radeon 7000.
	"1a03", "102b", "18ca", "126f", "19e5:1711", "1002:515e", "1002:4752", "1002:5159",
	// Virtual machines: QEMU, Cirrus, QXL, virtio, VMware, Hyper-V, VirtualBox, Parallels, Amazon and Google.
	"1234", "1013", "1b36", "1af4", "15ad", "1414", "80ee", "1ab8", "1d0f", "1ae0",
}

// pciFunction is a folder in /sys/bus/pci/devices.
type pciFunction string

func (f pciFunction) read(attribute string) string {
	text, _ := os.ReadFile(filepath.Join(string(f), attribute)) // the device has gone
	return strings.TrimPrefix(strings.TrimSpace(string(text)), "0x")
}

func (f pciFunction) address() string { return filepath.Base(string(f)) }

func (f pciFunction) id() string { return f.read("vendor") + ":" + f.read("device") }

// slot is the address without the function's number.
func (f pciFunction) slot() string {
	slot, _, _ := strings.Cut(f.address(), ".")
	return slot
}

func (f pciFunction) virtual() bool {
	_, err := os.Lstat(filepath.Join(string(f), "physfn"))
	return err == nil
}

func (f pciFunction) console() bool {
	return slices.Contains(consoles, f.read("vendor")) || slices.Contains(consoles, f.id())
}

// integrated goes by where processors put their graphics and NPUs, since sysfs does not say.
func (f pciFunction) integrated(all []pciFunction) bool {
	switch f.read("vendor") {
	case intel:
		return f.slot() == "0000:00:02" || f.slot() == "0000:00:0b"
	case amdGraphics:
		return f.slot() == "0000:00:01" || slices.ContainsFunc(all, func(other pciFunction) bool {
			return other.slot() == f.slot() && other.read("vendor") == amdProcessors
		})
	}
	return false
}

func (f pciFunction) accelerates(all []pciFunction) bool {
	class := f.read("class")
	gpu := strings.HasPrefix(class, displayClass) && !f.console()
	return (gpu || strings.HasPrefix(class, acceleratorClass)) && !f.virtual() && !f.integrated(all)
}

// accelerators lists a card with several functions once.
func accelerators(root string) (found []lease.Accelerator) {
	folder := filepath.Join(root, "sys/bus/pci/devices")
	entries, _ := os.ReadDir(folder) // not every machine has PCI
	var all []pciFunction
	for _, entry := range entries {
		all = append(all, pciFunction(filepath.Join(folder, entry.Name())))
	}
	var lastSlot string
	models := map[string]string{}
	for _, f := range all {
		if len(found) == maxDevices || f.slot() == lastSlot || !f.accelerates(all) {
			continue
		}
		id := f.id()
		if models[id] == "" {
			models[id] = cmp.Or(deviceName(filepath.Join(root, "usr/share/hwdata/pci.ids"), id), deviceName(filepath.Join(root, "usr/share/misc/pci.ids"), id), id)
		}
		found, lastSlot = append(found, lease.Accelerator{Address: f.address(), ID: id, Model: models[id]}), f.slot()
	}
	return found
}

// deviceName scans a pci.ids file. ghw would load all of it into memory.
func deviceName(database, id string) string {
	file, err := os.Open(database)
	if err != nil {
		return ""
	}
	defer file.Close()
	vendor, device, _ := strings.Cut(id, ":")
	lines, ofVendor := bufio.NewScanner(file), false
	for lines.Scan() {
		switch line := lines.Bytes(); {
		case len(line) == 0 || line[0] == '#':
		case line[0] != '\t':
			ofVendor = strings.HasPrefix(string(line), vendor+" ")
		case ofVendor:
			if name, ok := strings.CutPrefix(string(line), "\t"+device+" "); ok {
				return strings.TrimSpace(name)
			}
		}
	}
	return ""
}
