package install

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/lease"
)

var errNoDisk = errors.New("spec.systemDisk matches no disk")

// choose returns the one disk that the hint matches, unless it may be among the data disks.
func (ds disks) choose(hint lease.DiskHint, dataDisks []string) (disk, error) {
	matching := ds.having(func(d disk) bool { return d.matches(hint) })
	switch {
	case len(ds) == 0:
		return disk{}, fmt.Errorf("%w, since the server shows none; make a volume on its RAID controller, or use a fencer whose kernel has the driver", errNoDisk)
	case len(matching) == 0:
		return disk{}, fmt.Errorf("%w; name one of these: %s", errNoDisk, ds)
	case matching.allAre(matching[0]) && len(ds.having(matching[0].same)) > 1:
		return disk{}, fmt.Errorf("%s is one of several paths to a disk, and no system is installed on multipath; leave that disk one path, or name another of these: %s", matching[0].Name, ds)
	case len(matching) > 1:
		return disk{}, fmt.Errorf("spec.systemDisk matches %d disks; name one of these: %s", len(matching), matching)
	}
	d := matching[0]
	for _, data := range dataDisks {
		meant := ds.meantBy(data)
		isIt := len(meant.having(func(other disk) bool { return other.Name == d.Name })) > 0
		if isIt && len(meant) == 1 {
			return disk{}, fmt.Errorf("%s is the data disk %s of clean.wipeDisks; name another of these: %s", d.Name, data, ds)
		}
		if (isIt || len(meant) == 0) && hint.SerialNumber == "" && hint.WWN == "" {
			return disk{}, fmt.Errorf("%s may be the data disk %s of clean.wipeDisks; name the system disk by its serial number or WWN: %s", d.Name, data, ds)
		}
	}
	for _, id := range d.ids {
		if len(ds.named(id)) == 1 {
			d.link = byID + id
			return d, nil
		}
	}
	return disk{}, fmt.Errorf("%s has no serial number or WWN of its own, by which the new system could find it; give it one, or name another of these: %s", d.Name, ds)
}

func (ds disks) having(test func(disk) bool) disks {
	return slices.DeleteFunc(slices.Clone(ds), func(d disk) bool { return !test(d) })
}

func (ds disks) named(id string) disks {
	return ds.having(func(d disk) bool { return slices.Contains(d.ids, id) })
}

var (
	partitionSuffix = regexp.MustCompile(`-part\d+$`)
	pciAddress      = regexp.MustCompile(`^/dev/disk/by-path/(?:virtio-)?pci-([0-9a-f:.]+)`)
)

// meantBy returns the disks to which udev may point a path. Distributions add names of their own.
func (ds disks) meantBy(link string) disks {
	link = partitionSuffix.ReplaceAllString(path.Clean(link), "")
	if controller := pciAddress.FindStringSubmatch(link); controller != nil {
		return ds.having(func(d disk) bool { return strings.Contains(string(d.block), "/"+controller[1]+"/") })
	}
	id, ok := strings.CutPrefix(link, byID)
	if exact := ds.named(id); !ok || len(exact) > 0 {
		return exact
	}
	return ds.having(func(d disk) bool {
		return d.WWN != "" && strings.Contains(id, bareWWN(d.WWN)) || d.Serial != "" && strings.Contains(id+"_", "_"+asID(d.Serial)+"_")
	})
}

// matches takes a model or a serial number as the disk spells it, and as udev does. A part of the model is enough.
func (d disk) matches(h lease.DiskHint) bool {
	id, isID := strings.CutPrefix(h.DeviceName, byID)
	return (slices.Contains([]string{"", d.Name, d.node()}, h.DeviceName) || isID && slices.Contains(d.ids, id)) &&
		(h.SerialNumber == "" || asID(h.SerialNumber) == asID(d.Serial)) &&
		(h.WWN == "" || d.WWN != "" && bareWWN(h.WWN) == bareWWN(d.WWN)) &&
		strings.Contains(asID(d.Model), asID(h.Model)) &&
		d.SizeBytes >= h.MinBytes && (h.Rotational == nil || *h.Rotational == d.Rotational)
}

var wwnPrefix = regexp.MustCompile(`^(0x|naa\.|eui\.)`)

func bareWWN(wwn string) string { return wwnPrefix.ReplaceAllString(strings.ToLower(wwn), "") }

func (ds disks) String() string {
	var all []string
	for _, d := range ds {
		facts := []string{fmt.Sprintf("%.1f GiB", float64(d.SizeBytes)/(1<<30))}
		for _, fact := range [][2]string{{"model", d.Model}, {"serialNumber", d.Serial}, {"wwn", d.WWN}} {
			if fact[1] != "" {
				facts = append(facts, fmt.Sprintf("%s %q", fact[0], fact[1]))
			}
		}
		all = append(all, fmt.Sprintf("%s (%s)", d.node(), strings.Join(facts, ", ")))
	}
	return strings.Join(all, ", ")
}
