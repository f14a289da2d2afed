package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// inspect looks for an earlier system.
func (d *disk) inspect(root string) {
	file, err := os.Open(filepath.Join(root, d.node()))
	if err == nil {
		defer file.Close()
		_, err = file.Read(make([]byte, sysfs.SectorBytes))
	}
	d.unreadable = err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF)
	d.hasSystem = err == nil && bootdisk.HasSystem(file, cmp.Or(d.block.Number("queue/logical_block_size"), sysfs.SectorBytes))
}

// toErase returns the other disks that the operator has named, each by its serial number or WWN.
func (ds disks) toErase(names []string, chosen disk, dataDisks []string) (erased disks, _ error) {
	for _, name := range names {
		found := ds.having(func(d disk) bool {
			return name != "" && (d.Serial != "" && asID(name) == asID(d.Serial) || d.WWN != "" && bareWWN(name) == bareWWN(d.WWN))
		})
		if len(found) != 1 {
			return nil, fmt.Errorf("--erase-disk %q matches %d disks; give the serial number or WWN of one of these: %s", name, len(found), ds)
		}
		switch d := found[0]; {
		case ds.isData(d, dataDisks):
			return nil, fmt.Errorf("--erase-disk %q is a data disk of clean.wipeDisks; leave it out, and run 'host clean' after the install", name)
		case d.same(chosen), slices.ContainsFunc(erased, d.same):
		case d.unreadable:
			return nil, fmt.Errorf("--erase-disk %q cannot be read, so its erase would fail; mend that disk, or take it out", name)
		default:
			erased = append(erased, d)
		}
	}
	return erased, nil
}

// checkNoSystemStays refuses to leave an earlier system beside the new one. The host would count
// as clean with a tenant's files and keys on it, and the firmware might boot them.
// A data disk may hold any system, since the Host knows whose that is.
func (ds disks) checkNoSystemStays(root string, written disks, dataDisks []string) error {
	for _, d := range ds {
		// A standby path cannot be read, and the other path speaks for it.
		readable := slices.ContainsFunc(ds, func(path disk) bool { return path.same(d) && !path.unreadable })
		isData, remedy := ds.isData(d, dataDisks), "install on that disk, erase it with --erase-disk, or take it out"
		if isData {
			remedy = "take that data disk out for the install"
		}
		switch {
		case slices.ContainsFunc(written, func(w disk) bool { return w.Name == d.Name }):
		case d.hasConfigDrive(root):
			return fmt.Errorf("%s has an earlier system's first-boot data, which the new one could take for its own; %s", disks{d}, remedy)
		case isData:
		case d.hasSystem:
			return fmt.Errorf("%s holds an earlier system, whose files and keys would stay on the host; %s", disks{d}, remedy)
		case !readable:
			return fmt.Errorf("%s cannot be read, so it may hold an earlier system; mend that disk, or take it out", disks{d})
		}
	}
	return nil
}

// isData says that one of the paths can only mean d.
func (ds disks) isData(d disk, dataDisks []string) bool {
	return slices.ContainsFunc(dataDisks, func(link string) bool { return ds.meantBy(link).allAre(d) })
}

func (ds disks) allAre(d disk) bool { return len(ds) > 0 && len(ds.having(d.same)) == len(ds) }
