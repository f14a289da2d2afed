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

// checkNoSystemStays refuses to leave an earlier system beside the new one. The host would count
// as clean with a tenant's files and keys on it, and the firmware might boot them.
// A data disk may hold anything, since the Host knows whose that is.
func (ds disks) checkNoSystemStays(chosen disk, dataDisks []string) error {
	for _, d := range ds {
		// A standby path cannot be read, and the other path speaks for it.
		readable := slices.ContainsFunc(ds, func(path disk) bool { return path.same(d) && !path.unreadable })
		switch {
		case d.Name == chosen.Name, ds.isData(d, dataDisks):
		case d.hasSystem:
			return fmt.Errorf("%s holds an earlier system, whose files and keys would stay on the host; install on that disk, or take it out", disks{d})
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
